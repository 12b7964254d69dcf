"""Tallies of scores: their order and their calibration."""
