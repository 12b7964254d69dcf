"""Job definitions for schedulers and CI services."""
