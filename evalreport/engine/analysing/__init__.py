"""Runs analyses: gives them what they ask for, and corrects their flags for the number of tests."""
