"""The metrics of predicted amounts and quantiles."""
