"""Finds the slices that are worse than the rest. Every run does this, for the table `slices`."""

from collections.abc import Iterator

import numpy as np

from evalreport.engine.analysing.gaps import Gaps, holm_adjusted
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.engine.analysing.study import Study
from evalreport.metrics.selection import Named
from evalreport.results.tables import TableRow


def slice_needs(study: Study) -> Iterator[Need]:
    """A metric that is asked for one model is estimated for all."""
    for named in _metrics(study):
        for metric in (named.metric, *(study.kind.scale_of(named.metric) or ())[:1]):
            yield from (Need(study.models[0], metric, slicing, rest=True) for slicing in study.slicings)


def slice_flags(study: Study, gathered: Gathered) -> Iterator[TableRow]:
    """For each metric, one family of tests holds all the slices of all the models."""
    for named in _metrics(study):
        rows = list(_compared(named, study, gathered))
        judged = [row for row in rows if row["p"] is not None]
        worse = -1 if named.metric.better == "higher" else 1
        for row, p in zip(judged, holm_adjusted(np.array([row["beyond_scale"] for row in judged])), strict=True):
            row["flagged"] = bool(p <= 1 - (study.level or 1) and worse * row["difference"] > 0)
        yield from rows


def _metrics(study: Study) -> list[Named]:
    has_tests = study.level and study.models and study.slicings
    return [named for named in study.metrics if has_tests and named.metric.better and not named.metric.grows_with_rows]


def _compared(named: Named, study: Study, gathered: Gathered) -> Iterator[TableRow]:
    """An error in the target's units must be worse by more than the slice's larger amounts explain."""
    for slicing in study.slicings:
        ratio = None
        if scale := study.kind.scale_of(named.metric):
            sizes = gathered.values(study.models[0], scale[0], slicing)
            with np.errstate(all="ignore"):
                ratio = np.fmin(sizes.rest / sizes.value, 1) ** scale[1]
        for model in study.models:
            values = gathered.values(model, named.metric, slicing)
            gaps = Gaps.from_the_rest(values, gathered.values(model, named.metric))
            rest, difference, p = (numbers.tolist() for numbers in (gaps.reference, gaps.difference, gaps.p()))
            beyond = p if ratio is None else gaps.p(tolerated_ratio=ratio).tolist()
            place = {"dataset": study.task.dataset, "model": model.name, "metric": named.name, "flagged": False}
            for at in np.flatnonzero(np.isfinite(gaps.difference + values.error)).tolist():
                yield place | {
                    "slice": values.labels[at],
                    "rest": rest[at],
                    "difference": difference[at],
                    "p": p[at] if gaps.judged[at] else None,
                    "beyond_scale": beyond[at],
                }
