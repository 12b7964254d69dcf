"""What the top of the page says, in words for a reader who knows no statistics."""
