"""Searches for the segments of one or two columns where a model is worst."""

from evalreport.analyses.weak_slices.analysis import WeakSlices

__all__ = ["WeakSlices"]
