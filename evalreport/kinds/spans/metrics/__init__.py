"""The metrics of whole entities."""
