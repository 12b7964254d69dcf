"""Evaluate classification and clustering models, and publish the report."""
