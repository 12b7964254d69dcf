"""Finds the slices that are worse than the rest. Every run does this, for the table `slices`."""

from collections.abc import Iterator

import numpy as np

from evalreport import Analysis, Gaps, Gathered, Metric, Need, Study, TableRow, holm_adjusted


class SliceFlags(Analysis):
    """For each metric, one family of tests holds all the slices of all the models.

    An error in the target's units must be worse by more than the slice's larger amounts explain.
    """

    def _metrics(self, study: Study) -> dict[str, Metric]:
        metrics = {named.name: named.metric for named in study.metrics if study.level}
        return {name: metric for name, metric in metrics.items() if metric.better and not metric.grows_with_rows}

    def needs(self, study: Study) -> Iterator[Need]:
        for metric in self._metrics(study).values():
            for model in study.models:
                yield from (Need(model, metric, slicing, rest=True) for slicing in study.slicings)
            if (scale := study.kind.scale_of(metric)) and study.models:
                yield from (Need(study.models[0], scale[0], slicing, rest=True) for slicing in study.slicings)

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        for name, metric in self._metrics(study).items():
            rows = [
                {"dataset": study.task.dataset, "metric": name, **row} for row in _compared(metric, study, gathered)
            ]
            judged = [row for row in rows if row["p"] is not None]
            worse = -1 if metric.better == "higher" else 1
            for row, p in zip(judged, holm_adjusted(np.array([row["beyond_scale"] for row in judged])), strict=True):
                row["flagged"] = bool(p <= 1 - (study.level or 1) and worse * row["difference"] > 0)
            yield from rows


def _compared(metric: Metric, study: Study, gathered: Gathered) -> Iterator[TableRow]:
    for slicing in study.slicings:
        ratio = None
        if (scale := study.kind.scale_of(metric)) and study.models:
            sizes = gathered.values(study.models[0], scale[0], slicing)
            with np.errstate(all="ignore"):
                ratio = np.fmin(sizes.rest / sizes.value, 1) ** scale[1]
        for model in study.models:
            values = gathered.values(model, metric, slicing)
            gaps = Gaps.from_the_rest(values, gathered.values(model, metric))
            rest, difference, p = (numbers.tolist() for numbers in (gaps.reference, gaps.difference, gaps.p()))
            beyond = p if ratio is None else gaps.p(tolerated_ratio=ratio).tolist()
            for at in np.flatnonzero(np.isfinite(gaps.difference + values.error)).tolist():
                yield {
                    "model": model.name,
                    "slice": values.labels[at],
                    "rest": rest[at],
                    "difference": difference[at],
                    "p": p[at] if gaps.judged[at] else None,
                    "beyond_scale": beyond[at],
                    "flagged": False,
                }
