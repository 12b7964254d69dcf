"""The pictures of a detector's results."""
