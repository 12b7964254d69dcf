"""What a run found, ranked and in words for a reader who knows no statistics."""
