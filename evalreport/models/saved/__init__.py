"""Opens fitted models and feeds rows to them."""
