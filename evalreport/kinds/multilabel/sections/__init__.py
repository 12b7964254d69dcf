"""The sections of multi-label tasks."""
