"""The sections about classifiers, one to a file."""
