"""Retrieval and recommenders: a ranked list of items for each query."""
