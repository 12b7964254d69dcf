"""The built-in sections, one to a file. Every file here is imported, so there is no list to edit."""
