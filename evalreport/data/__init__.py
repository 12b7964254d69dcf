"""The only code that reads users' tables: columns and their roles, label rules, joins, slices and splits."""

from evalreport.data.layout import Demand

__all__ = ["Demand"]
