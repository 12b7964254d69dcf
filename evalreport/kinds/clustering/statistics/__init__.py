"""The tallies that only clusterers need."""
