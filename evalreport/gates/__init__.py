"""Holds results to limits: which values a gate covers, whether each passes, and how that is worded."""
