"""Which column plays which role, and how the slices and the split column are read."""
