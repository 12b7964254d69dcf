"""Searches half of the rows for weak segments, and tests them on the other half."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from evalreport import (
    Analysis,
    Batch,
    ClassMetric,
    ClassShare,
    Floats,
    Gaps,
    Gathered,
    Inputs,
    MeanMetric,
    Metric,
    Model,
    Need,
    RankingMetric,
    RefusedError,
    Selection,
    Slicing,
    SomeNames,
    Study,
    SumsMetric,
    TableRow,
    UndefinedError,
    Units,
    View,
    counted,
    format_value,
)
from evalreport.analyses.segments import Mask, Search, Segment, inside

_MOST_SEARCHED_ROWS = 100_000
_MOST_SEARCHED_CELLS = 4_000_000
_LEAST_ROWS, _LEAST_SHARE = 30, 0.005
_FEWEST_ROWS = 10  # what is said of fewer rows would give those rows away
_HELD_OUT = ("value", "low", "high", "rest")
_HALF = np.uint64(1 << 8)  # the lowest bit of a hash that the resampling does not use


def _is_searched(batch: Batch) -> Mask:
    """A group's rows stay together, or the test would meet the luck that the search picked up."""
    return np.asarray((batch.row_hash if batch.group_hash is None else batch.group_hash) & _HALF == 0)


@dataclass(frozen=True)
class _SearchedRows(Selection):
    def priority(self, batch: Batch, model: Model) -> Floats:
        counts = _is_searched(batch) & (True if batch.weight is None else batch.weight > 0)
        return np.where(counts, batch.row_hash.astype(float), np.inf)


def _divided(model: str, segments: Sequence[Segment], batch: Batch) -> Batch:
    """Gives each segment three slicings, whose slices are the rows inside it, those outside it, and those left out:
    one for all the rows, one for the held-out rows, and one for the held-out rows that no earlier segment has."""
    assert batch.columns is not None
    searched, slices = _is_searched(batch), []
    explained = searched
    for segment in segments:
        outside = (~inside(segment, batch.columns)).astype(np.uint8)
        slices += [outside, np.where(searched, 2, outside), np.where(explained, 2, outside)]
        explained = explained | (outside == 0)
    return replace(batch.only(model), slices=tuple(slices))


class WeakSlices(Analysis):
    """Half of the rows are searched for the segments where a model does worst, and the other half tests them. A
    segment is flagged only if it is also worse there, beyond noise, so that the search cannot confirm its own luck."""

    name = "weak_slices"
    fields: ClassVar = {
        **{"slice": str, "columns": list[str], "metric": str, "n": int, "value": float, "rest": float, "p": float},
        **{"larger": bool, "held_out_n": int, **{f"held_out_{field}": float for field in _HELD_OUT}},
    }

    columns: SomeNames | None = None
    metric: str | dict[str, Any] | None = None
    depth: Literal[1, 2] = 2
    min_rows: Annotated[int, Field(ge=1)] | None = None

    def inputs(self) -> Inputs:
        metrics = [self.metric] if self.metric else []
        return Inputs(columns=self.columns or (), features=not self.columns, metrics=metrics)

    def _sample(self, study: Study) -> _SearchedRows:
        task = study.task
        width = len(study.columns) + len(task.features) + len(task.models) * max(1, len(task.classes) - 1)
        return _SearchedRows(min(_MOST_SEARCHED_ROWS, max(5_000, _MOST_SEARCHED_CELLS // width)))

    def needs(self, study: Study) -> Iterator[Need]:
        if not study.kind.supervised:
            raise UndefinedError(f"in {study.task.kind}, a row is neither right nor wrong")
        if not study.columns:
            raise UndefinedError("the dataset has no features or slice columns to search")
        yield Need(None, self._sample(study))

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        if (selected := gathered.tally(None, self._sample(study))) is None:
            raise UndefinedError("no row has a target")
        sample, rows = selected.rows, study.task.labelled_rows
        assert sample.columns is not None
        least = max(self.min_rows or max(_LEAST_ROWS, round(_LEAST_SHARE * rows)), _FEWEST_ROWS)
        least_searched = max(1, round(least * min(0.5, len(sample) / rows if len(sample) == selected.size else 1)))
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight / sample.weight.max(initial=0)
        search = Search(sample.columns, study.columns, weight, self.depth, least_searched)
        for model in study.models:
            named = study.directed_metric(model, self.metric, map(study.metric, study.kind.error_metrics))
            if named.metric.grows_with_rows:
                raise RefusedError(f"'{named.name}' grows with a segment's size. Choose another `metric`.")
            note, found = named.metric.unavailable(study.task, model), []
            if note is None:
                segments = list(search.segments(_row_losses(named.metric, sample, model)))
                found = [row for row in _tested(study, model, named.metric, segments) if row["n"] >= least]
                note = f"no column divides the rows into a segment of {least:,} or more and a rest as large"
            yield from ({"model": model.name, "metric": named.name, **row} for row in found or [{"note": note}])

    def describe(self, row: TableRow) -> str:
        interval, units = (row["held_out_low"], row["held_out_high"]), row["unit_plural"]
        value, rest = format_value(row["value"], *interval), format_value(row["rest"], *interval)
        return (
            f"The {row['metric_title']} of {row['model']} is {value} where {row['slice']} ({row['n']:,} {units}), "
            f"against {rest} elsewhere{f', and {units} that the search never saw confirm it' * row['flagged']}."
        )

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        if not (judged := [row for row in rows if row["judged"]]):
            return None
        if not (flagged := [row for row in judged if row["flagged"]]):
            return (
                f"No segment is worse than the rest beyond noise. The search found {counted(len(judged), 'candidate')} "
                f"in half of the {rows[0]['unit_plural']}, and the other half confirmed none."
            )
        surest = min(flagged, key=lambda row: row["p"])
        more = f" {counted(len(flagged), 'segment')} are flagged." if flagged[1:] else ""
        return f"{surest['message']}{more}"

    @classmethod
    def clause(cls, row: TableRow) -> str:
        return f"it is clearly weaker where {row['slice']}"

    @classmethod
    def draw(cls, view: View, rows: Sequence[TableRow], options: Mapping[str, Any]) -> Mapping[str, Any]:
        rows = [row | {"held_out": {field: row[f"held_out_{field}"] for field in _HELD_OUT}} for row in rows]
        return super().draw(view, [row for row in rows if row["slice"]], options)


def _tested(study: Study, model: Model, metric: Metric, segments: Sequence[Segment]) -> Iterator[TableRow]:
    """A segment must be worse than the other held-out rows, and not just through its overlap with an earlier one."""
    if not segments:
        return
    parts = ("inside", "outside", "left out")
    slicings = [Slicing(name=str(at), labels=parts, keys=parts, any_classes=True) for at in range(3 * len(segments))]
    task = study.task.model_copy(update={"models": (model,), "slicings": tuple(slicings), "timeline": None})
    scale, power = study.kind.scale_of(metric) or (None, 0)
    divided = study.transformed(task, partial(_divided, model.name, segments))
    gathered = divided.gather(Need(model, what, one) for one in slicings for what in (metric, scale) if what)
    worse = -1 if metric.better == "higher" else 1
    for place, segment in enumerate(segments):
        whole, held_out, alone = (gathered.values(model, metric, one) for one in slicings[3 * place : 3 * place + 3])
        gaps = [Gaps.from_slice(values, 1) for values in (held_out, alone)]
        # Errors in the target's units may be as much larger as the segment's amounts are.
        sizes = gathered.values(model, scale, slicings[3 * place + 1]).value if scale else np.ones(2)
        ratio = np.fmin(sizes[1] / sizes[0], 1) ** power
        # Two-sided, which leaves a margin: a one-sided test would spend all of its 5% on nearly every search.
        p = np.max([one.p(0, ratio)[0] if worse * one.difference[0] > 0 else 1 + 0 * one.p()[0] for one in gaps])
        notes = (note for values in (held_out, alone) for note in values.notes[:2] if note)
        unsure = "there are no intervals with `uncertainty: false`" if study.level is None else "it has no interval"
        yield {
            "slice": " and ".join(map(str, segment)),
            "columns": [condition.column for condition in segment],
            "n": whole.n[0],
            "value": whole.value[0],
            "rest": whole.value[1],
            "p": p,
            "larger": bool(ratio < 1 and held_out.value[1] < held_out.value[0] <= held_out.value[1] / ratio),
            "held_out_n": held_out.n[0],
            "held_out_value": held_out.value[0],
            "held_out_low": held_out.low[0],
            "held_out_high": held_out.high[0],
            "held_out_rest": held_out.value[1],
            "note": f"on the held-out rows, {next(notes, unsure)}" if np.isnan(p) else whole.notes[0],
        }


def _row_losses(metric: Metric, batch: Batch, model: Model) -> Floats:
    """What each row adds to the metric's shortfall, which only steers the search.

    NaN stands for a row that the metric does not look at, such as a negative for recall.
    """
    prediction, positive = batch.predictions[model.name], batch.task.positive
    sign = -1.0 if metric.better == "higher" else 1.0
    if isinstance(metric, MeanMetric):
        return np.multiply(sign, metric.values(batch, model), dtype=float)
    if batch.truth is None and isinstance(metric, SumsMetric) and not isinstance(prediction.values, np.ndarray):
        return sign * metric.influence(Units(batch, model))
    if batch.truth is None:
        assert batch.target is not None
        said = prediction.values if prediction.values is not None else prediction.scores
        assert said is not None
        truth = np.asarray(getattr(batch.target, "has_class", batch.target))
        errors = np.abs(said.reshape(len(batch), -1).astype(float) - truth.reshape(len(batch), -1))
        return np.asarray(errors.mean(1, where=getattr(batch.target, "known", True)))
    if prediction.scores is not None and (prediction.labels is None or "labels" not in metric.needs):
        if positive is None:
            return np.asarray(prediction.scores.max(1) - prediction.scores[np.arange(len(batch)), batch.truth])
        if isinstance(metric, RankingMetric) or model.scores != "probabilities":
            return _share_outranked(prediction.scores, batch.truth == positive)
        return np.asarray(np.square(prediction.scores - (batch.truth == positive)))
    wrong = np.asarray(batch.truth != prediction.labels, dtype=float)
    if not isinstance(metric, ClassMetric) or metric.averaging(batch.task) != "positive":
        return wrong
    actual, predicted = batch.truth == positive, prediction.labels == positive
    cells = {"tp": actual & predicted, "fp": ~actual & predicted, "fn": actual & ~predicted, "tn": ~actual & ~predicted}
    if isinstance(metric, ClassShare):
        return np.where(np.logical_or.reduce([cells[cell] for cell in metric.whole]), sign * cells[metric.part], np.nan)
    return np.where(cells["tn"], np.nan, wrong) if metric.better == "higher" else wrong


def _share_outranked(scores: Floats, is_positive: np.ndarray) -> Floats:
    """For each row, the share of the other class that is on the wrong side of it. Either class's mean is 1 - AUC."""
    losses = np.empty(len(scores))
    for own, signed in ((is_positive, -scores), (~is_positive, scores)):
        other = np.sort(signed[~own])
        losses[own] = (other.searchsorted(signed[own]) + other.searchsorted(signed[own], "right")) / (2 * len(other))
    return losses
