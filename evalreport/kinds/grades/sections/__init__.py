"""The pictures of grades."""
