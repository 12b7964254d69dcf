"""Tallies of true and predicted sets of labels."""
