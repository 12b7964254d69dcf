"""Models that predict an amount, or quantiles of one."""
