"""The sections about clusterers, one to a file."""
