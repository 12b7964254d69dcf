"""What a run's checks add up to."""

import polars as pl

from evalreport.results.results import Results


def broken_gates(results: Results) -> pl.DataFrame:
    """The checks that did not pass: those that fail the run first, and the clearest harm first among them."""
    broken = results.gates.filter(~pl.col("passed"))
    return broken.sort("severity", "p", "gate", nulls_last=False, maintain_order=True)
