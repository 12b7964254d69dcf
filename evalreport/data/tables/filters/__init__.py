"""A dataset's `filter`."""
