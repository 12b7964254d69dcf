"""Tidy tables, provenance and the saved format."""

from evalreport.results.results import Results

__all__ = ["Results"]
