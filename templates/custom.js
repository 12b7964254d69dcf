// A file of this name in the report.templates folder runs after all other scripts.
