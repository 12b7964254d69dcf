"""The metrics of multi-label tasks."""
