"""Some rows of a table, parsed as numbers, labels or keys."""
