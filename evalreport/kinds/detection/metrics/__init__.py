"""The metrics of boxes."""
