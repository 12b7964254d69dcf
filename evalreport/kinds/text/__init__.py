"""Generated text, compared with one or more references."""
