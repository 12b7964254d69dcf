"""Entities and other labelled spans of text."""
