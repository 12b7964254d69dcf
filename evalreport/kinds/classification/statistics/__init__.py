"""The tallies that only classifiers need."""
