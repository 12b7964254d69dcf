"""How labels are counted and turned into classes."""
