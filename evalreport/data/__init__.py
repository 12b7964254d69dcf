"""The only code that reads users' tables: columns and their roles, label rules, joins, slices and splits."""
