"""Thresholds that are chosen from the data, and what a comparison owes to them."""
