"""The analyses that only regression has."""
