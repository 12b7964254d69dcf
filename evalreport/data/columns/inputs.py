"""Adds to a layout the columns and slices that an analysis asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalreport.common.errors import Problems
from evalreport.config.schema import SliceSpec
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.slices import Axis, Slicer


@dataclass(frozen=True)
class Inputs:
    """What an analysis uses besides the truth and the predictions. It is checked before any row is read."""

    columns: Sequence[str] = ()
    """Columns of the dataset, which arrive in `Batch.columns` and are named in `Study.columns`."""
    features: bool = False
    """Whether the dataset's features and slice columns arrive there too, as they are in the file."""
    slices: Sequence[Sequence[SliceSpec]] = ()
    """Ways to divide the rows, which become `Study.slicings`. They add no rows to the report's own tables."""
    metrics: Sequence[Any] = ()
    """Metrics, as the config writes them, that it will give to `Study.metric`."""
    reference: str | None = None
    """A dataset that is evaluated first, and on which `Analysis.learn` is called."""


@dataclass(frozen=True)
class Supplied:
    """Where an analysis finds its inputs in one dataset's batches."""

    columns: tuple[str, ...] = ()
    slicings: tuple[int, ...] = ()


def supply(layout: Layout, inputs: Inputs, read_by_metrics: Sequence[str], where: str) -> tuple[Layout, Supplied]:
    """`where` starts the message about a column that is not there."""
    problems = Problems()

    def find(called: str) -> Column:
        if (name := layout.table.find(called)) is None:
            problems.add(f"{where}: {lacks(layout.table, called)}")
        return Column(name or called, called)

    named = [find(called) for called in inputs.columns]
    if inputs.features:
        sliced = [axis.column for slicer in layout.slicers for axis in slicer.axes]
        named += [*layout.features, *sliced]
    named = list(dict.fromkeys(named))
    carried = {column.called: column for column in (*layout.carried, *named, *map(find, read_by_metrics))}
    slicers, places = list(layout.slicers), []
    for cross in inputs.slices:
        slicer = Slicer(tuple(Axis(find(spec.column), spec, where, layout.spec.read.dates) for spec in cross))
        known = [_division(one) for one in slicers]
        if _division(slicer) not in known:
            slicers.append(slicer)
        places.append([*known, _division(slicer)].index(_division(slicer)))
    problems.refuse_if_any()
    supplied = Supplied(tuple(column.called for column in named), tuple(dict.fromkeys(places)))
    return replace(layout, carried=tuple(carried.values()), slicers=tuple(slicers)), supplied


def _division(slicer: Slicer) -> list[object]:
    return [(axis.column, axis.spec.bins, axis.spec.every) for axis in slicer.axes]
