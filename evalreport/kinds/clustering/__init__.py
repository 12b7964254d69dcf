"""Models that group similar rows."""
