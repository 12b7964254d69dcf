"""Adds to a layout the columns and slices that an analysis asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalreport.config.schema import SliceSpec
from evalreport.data.columns.finding import Header
from evalreport.data.columns.layout import Layout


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
    header = Header(layout, layout.table)
    named = header.find_all(inputs.columns, where)
    named = list(dict.fromkeys([*named, *layout.features, *layout.sliced] if inputs.features else named))
    carried = {column.called: column for column in (*layout.carried, *named, *header.find_all(read_by_metrics, where))}
    asked = dict.fromkeys(header.slicer(cross, where) for cross in inputs.slices)
    slicers = tuple(dict.fromkeys([*layout.slicers, *asked]))
    header.problems.refuse_if_any()
    supplied = Supplied(tuple(column.called for column in named), tuple(map(slicers.index, asked)))
    return replace(layout, carried=tuple(carried.values()), slicers=slicers), supplied
