"""Tidy tables, provenance and the saved format."""
