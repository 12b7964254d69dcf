"""Searches half of the rows for weak segments, and tests them on the other half."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from evalreport import (
    Analysis,
    Batch,
    Floats,
    Gaps,
    Gathered,
    Inputs,
    Metric,
    Model,
    Need,
    RefusedError,
    Selection,
    Slicing,
    SomeNames,
    Study,
    TableRow,
    UndefinedError,
    View,
    counted,
    format_value,
)
from evalreport.analyses.weak_slices.conditions import Binned, Mask
from evalreport.analyses.weak_slices.losses import row_losses
from evalreport.analyses.weak_slices.search import Segment, inside, search

MOST_SEARCHED_ROWS = 100_000
_MOST_SEARCHED_CELLS = 4_000_000
_LEAST_ROWS, _LEAST_SHARE = 30, 0.005
_FEWEST_ROWS = 10  # what is said of fewer rows would give those rows away
_HALF = np.uint64(1 << 8)  # the lowest bit of a hash that the resampling does not use


def _is_searched(batch: Batch) -> Mask:
    """A group's rows stay together, or the test would meet the luck that the search picked up."""
    return np.asarray((batch.row_hash if batch.group_hash is None else batch.group_hash) & _HALF == 0)


@dataclass(frozen=True)
class _SearchedRows(Selection):
    def priority(self, batch: Batch, model: Model) -> Floats:
        counts = _is_searched(batch) & (True if batch.weight is None else batch.weight > 0)
        return np.where(counts, batch.row_hash.astype(float), np.inf)


@dataclass(frozen=True)
class _Divide:
    """Gives each segment three slicings, whose slices are the rows inside it, those outside it, and those left out:
    one for all the rows, one for the held-out rows, and one for the held-out rows that no earlier segment has."""

    model: str
    segments: Sequence[Segment]

    def __call__(self, batch: Batch) -> Batch:
        assert batch.columns is not None
        searched, slices = _is_searched(batch), []
        explained = searched
        for segment in self.segments:
            outside = (~inside(segment, batch.columns)).astype(np.uint8)
            slices += [outside, np.where(searched, 2, outside), np.where(explained, 2, outside)]
            explained = explained | (outside == 0)
        return replace(batch, slices=tuple(slices), predictions={self.model: batch.predictions[self.model]})


class WeakSlices(Analysis):
    """Half of the rows are searched for the segments where a model does worst, and the other half tests them. A
    segment is flagged only if it is also worse there, beyond noise, so that the search cannot confirm its own luck."""

    name = "weak_slices"
    fields: ClassVar = {
        "slice": str,
        "columns": list[str],
        "metric": str,
        "n": int,
        **dict.fromkeys(["value", "rest", "p"], float),
        "larger": bool,
        "held_out_n": int,
        **dict.fromkeys(["held_out_value", "held_out_low", "held_out_high", "held_out_rest"], float),
    }

    columns: SomeNames | None = None
    metric: str | dict[str, Any] | None = None
    depth: Literal[1, 2] = 2
    min_rows: Annotated[int, Field(ge=1)] | None = None

    def inputs(self) -> Inputs:
        return Inputs(
            columns=self.columns or (), features=not self.columns, metrics=[self.metric] if self.metric else ()
        )

    def _sample(self, study: Study) -> _SearchedRows:
        width = (
            len(study.columns) + len(study.task.features) + len(study.task.models) * max(1, len(study.task.classes) - 1)
        )
        return _SearchedRows(min(MOST_SEARCHED_ROWS, max(5_000, _MOST_SEARCHED_CELLS // width)))

    def needs(self, study: Study) -> Iterator[Need]:
        if not study.kind.supervised:
            raise UndefinedError(f"in {study.task.kind}, a row is neither right nor wrong")
        if not study.columns:
            raise UndefinedError("the dataset has no features or slice columns to search")
        yield Need(None, self._sample(study))

    def _metric(self, study: Study, model: Model) -> tuple[str, Metric]:
        found = list(filter(None, map(study.metric, [self.metric] if self.metric else study.kind.error_metrics)))
        if not found:
            raise UndefinedError(f"its `metric` does not apply to {study.task.kind}")
        named = next((one for one in found if not one.metric.unavailable(study.task, model)), found[0])
        if named.metric.better is None or named.metric.grows_with_rows:
            why = "grows with a segment's size" if named.metric.grows_with_rows else "is neither better high nor low"
            raise RefusedError(f"'{named.name}' {why}, so no segment is worst on it. Choose another `metric`.")
        return named.name, named.metric

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        if (selected := gathered.tally(None, self._sample(study))) is None:
            raise UndefinedError("no row has a target")
        sample, rows = selected.rows, study.task.labelled_rows
        assert sample.columns is not None
        least = max(self.min_rows or max(_LEAST_ROWS, round(_LEAST_SHARE * rows)), _FEWEST_ROWS)
        least_searched = max(1, round(least * min(0.5, len(sample) / rows if len(sample) == selected.size else 1)))
        binned = [one for name in study.columns if (one := Binned.of(sample.columns.get_column(name), least_searched))]
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight / sample.weight.max(initial=0)
        for model in study.models:
            name, metric = self._metric(study, model)
            note, found = metric.unavailable(study.task, model), []
            if note is None:
                losses = row_losses(metric, sample, model)
                segments = list(search(sample.columns, binned, losses, weight, self.depth, least_searched))
                found = [row for row in _tested(study, model, metric, segments) if row["n"] >= least]
                note = f"no column divides the rows into a segment of {least:,} or more and a rest as large"
            yield from ({"model": model.name, "metric": name, **row} for row in found or [{"note": note}])

    def describe(self, row: TableRow) -> str:
        value, rest = (
            format_value(row[field], row["held_out_low"], row["held_out_high"]) for field in ("value", "rest")
        )
        units = row["unit_plural"]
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
        by_model: dict[str, list[TableRow]] = {}
        for row in (row for row in rows if row["slice"]):
            held_out = {field: row[f"held_out_{field}"] for field in ("value", "low", "high", "rest")}
            by_model.setdefault(row["model"], []).append({**row, "held_out": held_out})
        return {"entries": view.detailed(by_model)}


def _tested(study: Study, model: Model, metric: Metric, segments: Sequence[Segment]) -> Iterator[TableRow]:
    """A segment must be worse than the other held-out rows, and not just through its overlap with an earlier one."""
    if not segments:
        return
    parts = ("inside", "outside", "left out")
    slicings = [
        Slicing(name=str(place), labels=parts, keys=parts, any_classes=True) for place in range(3 * len(segments))
    ]
    task = study.task.model_copy(update={"models": (model,), "slicings": tuple(slicings), "timeline": None})
    scale, power = study.kind.scale_of(metric) or (None, 0)
    gathered = study.transformed(task, _Divide(model.name, segments)).gather(
        Need(model, what, one) for one in slicings for what in (metric, scale) if what
    )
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
