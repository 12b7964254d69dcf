"""From tallies to estimates, intervals and tests."""
