"""The base classes of metrics, and the registry that finds them by name."""
