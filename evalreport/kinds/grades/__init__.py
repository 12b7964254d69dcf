"""Answers that a test, a judge or a harness has graded already."""
