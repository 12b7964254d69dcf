"""What a cell holds: a number, a date or a nested value."""
