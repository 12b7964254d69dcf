"""Checks that a metric keeps the promises that slices, streaming and intervals rely on."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache, wraps
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats
from evalreport.common.errors import Problems
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import BUCKETS, NOISE, Batch, Feed, Held
from evalreport.core.kinds import DEFAULT_KIND
from evalreport.data.columns.sources import ExtraReads
from evalreport.engine.counting.counter import Counter
from evalreport.engine.counting.scopes import EVERYTHING
from evalreport.engine.inference.estimates import Calculator
from evalreport.feeds.building import feeds
from evalreport.feeds.checks import check
from evalreport.feeds.kind import TaskKind, kind_named
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import OVERALL, Estimate, MetricSetup
from evalreport.metrics.selection import Named
from evalreport.statistics.confusion import ConfusionTable

__all__ = ["check_metric"]

_ROWS, _REPLICATES = 240, 53
# A formula may share a slow term among replicates, if that moves them by less than this part of their spread.
_SHARE_OF_SPREAD = 0.2


def check_metric(
    metric: type[Metric] | Metric,
    /,
    *,
    kind: str | None = None,
    classes: Sequence[str] | None = None,
    columns: Mapping[str, Sequence[Any]] | None = None,
    **options: Any,
) -> None:
    """Run a metric through the engine on synthetic rows, and raise AssertionError at its first fault.

    `options` are the metric's, as a config would give them. `classes` replaces the two tasks that are tried, 0 and
    1 and then 0, 1 and 2; of two classes the second is positive. `columns` gives values to draw a column from, where
    positive numbers would not do. `kind` is the kind of task to try, if not the metric's own.
    """
    if isinstance(metric, type):
        metric = metric.configured(options)
    elif options:
        raise TypeError("Give either a metric class with options, or an instance without.")
    of_kind = kind_named(kind or metric.kind or DEFAULT_KIND)
    if (adopted := of_kind.adopt(metric)) is None:
        raise TypeError(f"'{metric.name}' is not a metric of {of_kind.name}.")
    examples = [_example(of_kind, names) for names in ([tuple(classes)] if classes else [("0", "1"), ("0", "1", "2")])]
    tasks, reasons = {example.task.classes: example for example in examples}, []
    for example in tasks.values():
        trial = _Trial(adopted, _with_columns(example, metric, columns or {}))
        if np.isnan(trial.expected.value).all():
            reasons.append(trial.expected.notes.get(OVERALL, metric.undefined_when))
            continue
        trial.check_invariance()
        trial.check_replicates()
        trial.check_extremes()
    if len(reasons) == len(tasks):
        raise AssertionError(f"'{metric.name}' has no value on ordinary rows, so nothing was checked: {reasons[0]}.")


@cache
def _example(kind: TaskKind, classes: tuple[str, ...]) -> Batch:
    example, extra = kind.example(_ROWS, classes), ExtraReads(features=True)
    written = {"datasets": {"d": {"task": kind.name, **example.dataset}}, "models": {"model": example.models["model"]}}
    config, problems = load_config(written)
    Problems(problems).refuse_if_any()
    [feed] = feeds(check(config, extra, {"d": example.table}).layouts[0], Resources(1 << 30))
    return next(feed.partitions())()


class _Trial:
    def __init__(self, metric: Metric, batch: Batch) -> None:
        self.metric, self.batch = metric, batch
        self.expected = self._estimate("ordinary rows", [batch])

    def check_invariance(self) -> None:
        """The value must not depend on the rows' order, on their batches, or on how repeats are written."""
        random, take = np.random.default_rng(0), self.batch.take
        self._compare("row order", self.expected, [take(random.permutation(_ROWS))], "when the rows are shuffled")
        how = "when the rows come in batches. A row's number must not depend on other rows"
        self._compare("batching", self.expected, list(map(take, np.split(np.arange(_ROWS), [1, 8, 100]))), how)
        repeats = random.integers(4, size=_ROWS)
        repeated = self._estimate("weights", [take(np.repeat(np.arange(_ROWS), repeats))])
        how = "when repeated rows become one row with a weight"
        self._compare("weights", repeated, [_weighted(self.batch, repeats.astype(float))], how)

    def check_replicates(self) -> None:
        """Whatever `compute` gives for all the replicates at once, it must give for each of them alone."""
        watched, calls = copy.copy(self.metric), []
        compute: Any = getattr(self.metric, "compute", None)

        def recording(*arguments: Any, **sums: Any) -> Any:
            result = compute(*arguments, **sums)
            if (sums or is_dataclass(arguments[0])) and np.shape(result)[:1] == (_REPLICATES,):
                calls.append((sums or arguments[0], np.asarray(result, dtype=float)))
            return result

        if compute:
            object.__setattr__(watched, "compute", wraps(compute)(recording))
        self._estimate("replicate axis", [self.batch], watched)
        for statistic, together in calls:
            with np.errstate(all="ignore"):
                alone = np.array([_of_one(compute, statistic, index) for index in range(_REPLICATES)], dtype=float)
                slack = _SHARE_OF_SPREAD * np.nan_to_num(alone.std(0), posinf=0)
            if not np.isclose(together, alone, rtol=1e-4, atol=slack + 1e-9, equal_nan=True).all():
                raise self._fault("replicate axis", "one replicate's result depends on the others. Reduce with axis=-1")

    def check_extremes(self) -> None:
        """Nothing may raise in a slice that lacks some kind of row, and the value must keep within its bounds."""
        for lack, batch in _scarce(self.batch):
            self._estimate(f"empty input ({lack})", [batch], self.metric)
        (low, high), values = self.metric.bounds, self.expected.value
        if len(outside := values[(values < low - 1e-9) | (values > high + 1e-9)]):
            raise self._fault("bounds", f"it gives {outside[0]:.12g}, outside {low:g} to {high:g}")

    def _estimate(self, check: str, batches: Sequence[Batch], resampled: Metric | None = None) -> Estimate:
        """With `resampled`, that metric is estimated with replicates."""
        task, named = batches[0].task, Named(self.metric.name, resampled or self.metric)
        calculator = Calculator(MetricSetup(task), [named], _REPLICATES if resampled else 0)
        feed = Feed(task, lambda: map(Held, batches), len(batches))
        counted = Counter(feed, Resources(1 << 30), BUCKETS if resampled else 1).count(calculator.requests(EVERYTHING))
        estimate = calculator.estimate(named, task.models[0], EVERYTHING, counted)
        for failure in calculator.failures.values():
            raise self._fault(check, failure.message)
        return estimate

    def _compare(self, check: str, expected: Estimate, batches: Sequence[Batch], how: str) -> None:
        found = self._estimate(check, batches)
        same_rows = np.array_equal(expected.classes, found.classes)
        if not (same_rows and np.allclose(found.value, expected.value, rtol=1e-9, atol=1e-12, equal_nan=True)):
            raise self._fault(check, f"{expected.value.tolist()} becomes {found.value.tolist()} {how}")

    def _fault(self, check: str, what: str) -> AssertionError:
        classes = f", with {len(self.batch.task.classes)} classes" if self.batch.task.classes else ""
        return AssertionError(f"'{self.metric.name}' fails the check of {check}{classes}: {what}.")


def _of_one(compute: Any, statistic: Any, index: int) -> Any:
    """What a formula gives for one replicate alone."""

    def one(part: Any) -> Any:
        has_axis = isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.shape[:1] == (_REPLICATES,)
        return np.asarray(part[index]) if has_axis else part

    if isinstance(statistic, dict):
        return compute(**{name: sums[index] for name, sums in statistic.items()})
    parts = {field.name: one(getattr(statistic, field.name)) for field in fields(statistic)}
    if isinstance(statistic, ConfusionTable):
        parts["cells"] = lambda: (statistic.truth, statistic.prediction, statistic.count[index])
    return compute(replace(statistic, **parts))


def _weighted(batch: Batch, weight: Floats) -> Batch:
    return replace(batch, task=batch.task.model_copy(update={"weight": "weight"}), weight=weight)


def _scarce(batch: Batch) -> Iterator[tuple[str, Batch]]:
    prediction = batch.predictions["model"]
    yield "no weight", _weighted(batch, np.zeros(_ROWS))
    yield "one row", batch.take(np.arange(1))
    if batch.truth is None:
        if not (isinstance(batch.target, np.ndarray) and np.shape(prediction.values) == batch.target.shape):
            return
        zeros = np.zeros_like(batch.target)
        yield "every truth is 0", replace(batch, target=zeros)
        yield "every prediction is 0", replace(batch, predictions={"model": replace(prediction, values=zeros)})
        yield "no mistake", replace(batch, target=prediction.values)
        return
    truth, labels = np.asarray(batch.truth), np.asarray(prediction.labels)
    kept = {
        "only the first class": truth == 0,
        "no row of the first class": truth != 0,
        "only one predicted label": labels == 0,
        "no mistake": labels == truth,
        "only mistakes": labels != truth,
        "only noise": labels == NOISE,
    }
    yield from ((lack, batch.take(np.flatnonzero(rows))) for lack, rows in kept.items() if rows.any())


def _with_columns(batch: Batch, metric: Metric, columns: Mapping[str, Sequence[Any]]) -> Batch:
    """Adds the columns that the metric reads."""
    random = np.random.default_rng(2)
    own = [
        pl.Series(name, columns[name]).gather(random.integers(len(columns[name]), size=_ROWS))
        if name in columns
        else pl.Series(name, random.uniform(1, 100, _ROWS))
        for name in metric.columns()
    ]
    return replace(batch, columns=pl.DataFrame(own) if own else None)
