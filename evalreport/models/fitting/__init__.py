"""Builds estimators from a config and fits them."""
