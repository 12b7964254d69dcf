"""The pictures of ranked lists."""
