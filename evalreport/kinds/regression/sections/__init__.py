"""The sections about predicted amounts and quantiles."""
