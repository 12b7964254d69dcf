"""Tallies that add up: the same code serves one batch, a stream and a cluster."""
