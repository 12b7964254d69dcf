"""Models that give each row one of a few classes."""
