"""Plans, tallies, merges and resamples. It names no concrete metric."""
