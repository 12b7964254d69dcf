"""A metric's values on the slices of one slicing, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Bools, Floats, Ints
from evalreport.engine.tabulator import Findings
from evalreport.metrics.base import Metric
from evalreport.results.tables import TableRow
from evalreport.statistics.census import Population


@dataclass(frozen=True)
class Measured:
    """One metric for one model on one set of rows."""

    row: TableRow
    population: Population
    deviations: Floats | None
    bias: float

    @staticmethod
    def of(row: TableRow, metric: Metric, findings: Findings) -> "Measured":
        key = row["key"]
        return Measured(row, findings.population_of(metric), findings.deviations.get(key), findings.biases.get(key, 0))


@dataclass(frozen=True)
class Values:
    """One metric for one model, with an entry for each slice. NaN stands for undefined."""

    labels: tuple[str | None, ...]
    n: Ints
    value: Floats
    low: Floats
    high: Floats
    error: Floats
    """The standard error."""
    freedom: Floats
    bias: Floats
    small: Bools
    """Whether the slice is too small to judge."""
    notes: tuple[str | None, ...]
    deviations: Floats
    """Replicates by slices: the resampled values minus the value. All slices and models share the resampling."""
    populations: tuple[Population | None, ...]

    @staticmethod
    def of(labels: Sequence[str | None], found: Sequence[Measured | None]) -> "Values":
        """None stands for a slice without rows."""
        rows: list[TableRow] = [
            one.row if one else {"n": 0, "small": True, "note": "undefined: no rows"} for one in found
        ]
        drawn = {place: one.deviations for place, one in enumerate(found) if one and one.deviations is not None}
        deviations = np.full((max(map(len, drawn.values()), default=0), len(found)), np.nan)
        for place, column in drawn.items():
            deviations[:, place] = column

        def numbers(field: str) -> Floats:
            return np.array([row.get(field) for row in rows], dtype=float)

        return Values(
            tuple(labels),
            np.array([row["n"] for row in rows], dtype=np.int64),
            numbers("value"),
            numbers("low"),
            numbers("high"),
            numbers("error"),
            numbers("freedom"),
            np.array([one.bias if one else 0 for one in found], dtype=float),
            np.array([row["small"] for row in rows], dtype=bool),
            tuple(row["note"] for row in rows),
            deviations,
            tuple(one.population if one else None for one in found),
        )
