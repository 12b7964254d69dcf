"""Finds the slices that are worse than the rest, beyond noise."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evalreport.arrays import Floats
from evalreport.engine.inference.intervals import few_units, holm, standard_error
from evalreport.engine.inference.student import two_sided_p
from evalreport.engine.tabulator import Findings
from evalreport.metrics.choosing import Named
from evalreport.results.tables import TableRow
from evalreport.task import FOLD_SLICING, Task


def flag_slices(task: Task, metrics: Sequence[Named], findings: Sequence[Findings], level: float) -> Iterator[TableRow]:
    """For each metric, one family of tests holds all the slices of all the models."""
    siblings: dict[str, dict[tuple[int, str], list[tuple[Findings, TableRow]]]] = defaultdict(lambda: defaultdict(list))
    for found in findings:
        slicing = found.scope.slicing
        if slicing is not None and task.slicings[slicing].name != FOLD_SLICING:
            for row in found.metrics:
                if row["class"] is None and row["key"] in found.deviations:
                    siblings[row["metric"]][slicing, row["model"]].append((found, row))
    for named in metrics:
        if named.metric.better is None or named.metric.grows_with_rows:
            continue
        rows = [row for slices in siblings[named.name].values() if len(slices) > 1 for row in _against_the_rest(slices)]
        judged = [row for row in rows if row["p"] is not None]
        worse = -1 if named.metric.better == "higher" else 1
        for row, is_real in zip(judged, holm(np.array([row["p"] for row in judged]), 1 - level), strict=True):
            row["flagged"] = bool(is_real and worse * row["difference"] > 0)
        yield from rows


def _against_the_rest(slices: Sequence[tuple[Findings, TableRow]]) -> Iterator[TableRow]:
    """The rest is the mean of the other slices. Pooling them would credit an AUC with the gaps between slices."""
    sizes = np.array([found.population.weight for found, _ in slices])
    deviations = np.array([found.deviations[row["key"]] for found, row in slices], dtype=float).T
    values = np.array([row["value"] for _, row in slices])
    biases = np.array([found.biases[row["key"]] for found, row in slices])

    def minus_rest(own: Floats) -> Floats:
        return np.asarray(own - ((own @ sizes)[..., None] - own * sizes) / (sizes.sum() - sizes))

    difference = minus_rest(values)
    # Small slices look better or worse on a biased metric, so the gap must exceed that too.
    beyond_bias = np.maximum(np.abs(difference) - np.abs(minus_rest(biases)) - 1e-12, 0)
    freedom = np.array([row["freedom"] for _, row in slices])
    error = standard_error(minus_rest(np.nan_to_num(deviations))) * few_units(freedom)
    p = two_sided_p(np.divide(beyond_bias, error, out=np.zeros(len(error)), where=error > 0), freedom)
    for (_, row), gap, chance in zip(slices, difference.tolist(), p.tolist(), strict=True):
        yield {name: row[name] for name in ("dataset", "model", "metric", "slice")} | {
            "rest": row["value"] - gap,
            "difference": gap,
            "p": None if row["small"] else chance,
            "flagged": False,
        }
