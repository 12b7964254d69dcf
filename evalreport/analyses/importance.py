"""How much a model relies on each feature."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from evalreport import (
    Analysis,
    Batch,
    Conclusion,
    Finding,
    Gathered,
    Inputs,
    Ints,
    Metric,
    Model,
    Need,
    Prediction,
    Study,
    TableRow,
    UndefinedError,
    View,
    assess_difference,
    counted,
    format_estimate,
    format_value,
)

_MOST_BLOCKS, _FEWEST_BLOCKS = 256, 5
_UNITS_IN_A_BLOCK = 4
_MOST_SHOWN = 30


class _Blocks:
    """Random blocks of rows, or of whole groups. Values are only swapped within a block.

    A row's value also moves the loss of the row that receives it. Resampling whole blocks allows for that, where
    resampling rows would give intervals that are too narrow.
    """

    def __init__(self, batch: Batch, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        # Repeated folds hold each row several times, and all its copies get the same value.
        _, self._first, self._row = np.unique(batch.position, return_index=True, return_inverse=True)
        keys = self._first if batch.group_hash is None else batch.group_hash[self._first]
        self._unit = np.unique(keys, return_inverse=True)[1]
        self._units = int(self._unit.max()) + 1
        self.count = min(_MOST_BLOCKS, max(self._units // _UNITS_IN_A_BLOCK, 1))
        self._block = (self._random.permutation(self._units) % self.count)[self._unit]
        self.of_rows = self._block[self._row].astype(np.uint64)

    def donors(self) -> Ints:
        """For each row, the row whose value it gets: the one halfway round its block, in a random order of units."""
        order = np.lexsort((self._random.permutation(self._units)[self._unit], self._block))
        sizes = np.bincount(self._block)
        size, start = np.repeat(sizes, sizes), np.repeat(sizes.cumsum() - sizes, sizes)
        donors = np.empty_like(order)
        donors[order] = order[start + (np.arange(len(order)) - start + size // 2) % size]
        return np.asarray(self._first[donors][self._row])


class Importance(Analysis):
    """How much worse a metric gets when one feature's values are shuffled among the test rows. It shows what a model
    relies on, not what causes the outcome. Features that repeat each other's information may all look unimportant. A
    feature is flagged if the model does better without it, beyond noise."""

    name = "importance"
    title = "Feature importance"
    fields: ClassVar = {"feature": str, "metric": str, **dict.fromkeys(["value", "low", "high", "p"], float)}

    metric: str | dict[str, Any] | None = None
    repeats: Annotated[int, Field(ge=1, le=100)] = 5

    def inputs(self) -> Inputs:
        return Inputs(metrics=[self.metric] if self.metric else ())

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        if not study.kind.supervised:
            raise UndefinedError(f"in {study.task.kind}, a row is neither right nor wrong")
        if not study.task.labelled_rows:
            raise UndefinedError("no row has a target")
        for model in study.models:
            named = study.directed_metric(model, self.metric, (one for one in study.metrics if one.metric.better))
            note = _obstacle(study, model) or named.metric.unavailable(study.task, model)
            rows = [{"note": note}] if note else self._features(study, model, named.metric)
            yield from ({"model": model.name, "metric": named.name, **row} for row in rows)

    def _features(self, study: Study, model: Model, metric: Metric) -> list[TableRow]:
        assert study.feed.reruns is not None
        [batch] = [partition() for partition in study.feed.partitions()]
        rerun = study.feed.reruns[model.name]()
        blocks = _Blocks(batch, study.config.seed)
        shuffles = [blocks.donors() for _ in range(self.repeats)]
        unchanged, rows = rerun(None, shuffles[0]), list[TableRow]()
        for feature in rerun.features:
            try:
                predictions = [unchanged, *(rerun(feature, donors) for donors in shuffles)]
            except Exception as error:  # its message may quote a row
                rows.append({"feature": feature, "note": f"on shuffled rows, it fails with {type(error).__name__}"})
            else:
                rows.append({"feature": feature, **_loss(study, model, metric, predictions, blocks)})
        return sorted(rows, key=lambda row: -np.nan_to_num(row.get("value", np.nan), nan=-np.inf))

    def describe(self, row: TableRow) -> str:
        value = format_value(abs(row["value"]), row["low"], row["high"])
        way = "worse" if row["value"] >= 0 else "better"
        return f"With '{row['feature']}' shuffled, {row['model']} is {way} on {row['metric_title']} by {value}."

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        if not (measured := [row for row in rows if row["value"] is not None]):
            return None
        own = [row for row in measured if row["model"] == measured[0]["model"]]
        top, harmful = own[0], [row["message"] for row in rows if row["flagged"]][:1]
        if top["low"] is None:
            return f"{self.describe(top)} Nothing matters more, but there is no interval to say how sure that is."
        if not (clear := sum(row["low"] is not None and row["low"] > 0 for row in own)):
            return " ".join([f"No single feature matters to {top['model']} beyond noise.", *harmful])
        size = format_estimate(top["value"], top["low"], top["high"])
        harm = f"shuffling it makes {top['metric_title']} worse by {size}"
        lead = f"{top['model']} relies most on '{top['feature']}': {harm}."
        return " ".join([lead, f"The interval is above zero for {clear} of {counted(len(own), 'feature')}.", *harmful])

    @classmethod
    def findings(cls, view: View, conclusion: Conclusion, rows: Sequence[TableRow]) -> Iterable[Finding]:
        """Of the best model that was measured, where the section opens with the first."""
        titled = [row | {"metric_title": view.results.metric_title(row["metric"] or "")} for row in rows]
        said = (cls().summarise([row for row in titled if row["model"] == model.name]) for model in view.models)
        finding = next(filter(None, said), conclusion.finding)
        return super().findings(view, conclusion.model_copy(update={"finding": finding}), rows)

    @classmethod
    def draw(cls, view: View, rows: Sequence[TableRow], options: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**super().draw(view, sorted(rows, key=lambda row: not row["flagged"]), options), "most": _MOST_SHOWN}


def _obstacle(study: Study, model: Model) -> str | None:
    spec = study.config.models.get(model.family or model.name)
    if spec is None or not (model.fitted or spec.load or spec.function):
        return "its predictions are columns, so it cannot be asked about shuffled rows"
    if study.feed.reruns is None:
        return "it needs all the rows in memory. Raise `engine.memory`, and leave out `engine.dask`"
    return None


def _loss(study: Study, model: Model, metric: Metric, predictions: Sequence[Prediction], blocks: _Blocks) -> TableRow:
    """How much worse the later predictions are than the first, on average."""
    copies = tuple(model.model_copy(update={"name": str(place)}) for place in range(len(predictions)))
    task = study.task.model_copy(update={"models": copies, "slicings": (), "group": "block"})
    by_copy = {copy.name: one for copy, one in zip(copies, predictions, strict=True)}
    change = partial(replace, predictions=by_copy, slices=(), group_hash=blocks.of_rows)
    gathered = study.transformed(task, change).gather(Need(copy, metric) for copy in copies)
    own, *shuffled = (gathered.values(copy, metric) for copy in copies)
    worse = -1 if metric.better == "higher" else 1
    value = worse * np.mean([one.value - own.value for one in shuffled], axis=0) + 0.0
    if np.isnan(value[0]):
        return {"note": next(filter(None, (one.notes[0] for one in (own, *shuffled))), "undefined")}
    if study.level is None or blocks.count < _FEWEST_BLOCKS or not all(len(one.deviations) for one in (own, *shuffled)):
        why = "too few rows" if study.level and blocks.count < _FEWEST_BLOCKS else "the metric has no interval here"
        return {"value": value[0], "note": why}
    deviations = worse * np.mean([one.deviations - own.deviations for one in shuffled], axis=0)
    if model.fitted and task.folds > 1:  # folds share their training rows, as in every other interval
        deviations *= np.sqrt(1 + task.folds / (task.folds - 1))
    low, high, p, _ = assess_difference(value, deviations, np.minimum(own.freedom, blocks.count - 1), study.level)
    return {"value": value[0], "low": low[0], "high": high[0], "p": p[0], "flagged": False if value[0] >= 0 else None}
