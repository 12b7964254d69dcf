"""Reads a target that has a yes or no for each class, and one yes in each row, as a column of classes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.core.kinds import FOR_SEVERAL_LABELS
from evalreport.data.chunks.chunk import Block, Chunk, Column
from evalreport.data.columns.layout import Layout, Outputs, config_key
from evalreport.data.labels.score_columns import sum_to_one
from evalreport.data.spelling import canonical, folded

_SAMPLE_ROWS = 2000
_FEWEST_ROWS = 10


def with_one_hot_classes(layout: Layout, kind: str) -> Layout:
    """The same cells could be labels that are each given by a threshold, so the scores or `task` must tell."""
    spec, models = layout.spec, layout.models.values()
    if spec.task not in (None, kind) or (spec.split and spec.split.train):
        return layout
    if spec.task is None and any(model.threshold_as_given is not None for model in models):
        return layout
    if (target := _joined(layout, layout.target, layout.targets)) is None:
        return layout
    columns = [column for _, column in target.one_hot]
    sample = _sample(layout, columns)
    yeses = np.sum([sample.marks(column) for column in columns], axis=0)
    yeses = yeses[~np.isnan(yeses)]
    if not (spec.task and layout.targets) and yeses.max(initial=0) != 1:
        return layout
    if spec.task or any(_sum_to_one(layout, one, target) for one in layout.outputs.values()):
        outputs = {name: _with_joined_prediction(layout, one) for name, one in layout.outputs.items()}
        return replace(layout, spec=spec.model_copy(update={"task": kind}), truth={"target": target}, outputs=outputs)
    may_score = any((one.scores and not one.prediction_columns) or one.load or one.function for one in models)
    if may_score and len(yeses) >= _FEWEST_ROWS and yeses.all():
        raise RefusedError(
            f"{layout.where('target')}: each of the first {len(yeses):,} rows has exactly one true label. If the "
            "highest score decides between classes, set `task: classification`. If a row gets every label whose "
            f"score reaches a threshold, {FOR_SEVERAL_LABELS}."
        )
    return layout


def _joined(layout: Layout, column: Column | None, columns: Mapping[str, Column]) -> Column | None:
    """One column for the marks of all the classes, which are in several columns or in one of lists or maps."""
    marks = _marks_in_cells(layout, column) if column else columns
    if len(marks) < 2:
        return None
    names = tuple(dict.fromkeys(one.name for one in marks.values()))
    one_hot, first = tuple((canonical(label), one) for label, one in marks.items()), next(iter(marks.values()))
    called = column.called if column else ", ".join(names)
    return Column(first.name, called, first.source, parts=names, one_hot=one_hot)


def _marks_in_cells(layout: Layout, column: Column) -> dict[str, Column]:
    if (sample := layout.target_sample if column == layout.target else layout.sample_of(column)) is None:
        return {}
    cells = sample.cells(column).drop_nulls()
    if cells.dtype.is_nested() or (cells.dtype == pl.String and cells.head(10).str.contains(r"[\]})]$").all()):
        with suppress(RefusedError):  # they are no numbers, or not equally many
            packed, classes = sample.packed(column), layout.spec.classes or ()
            labels = classes if len(classes) == len(packed.keys) and not packed.named else packed.keys
            if np.isin(packed.scores[~np.isnan(packed.scores)], (0, 1)).all():
                return {label: replace(column, item=key) for label, key in zip(labels, packed.keys, strict=True)}
    return {}


def _with_joined_prediction(layout: Layout, outputs: Outputs) -> Outputs:
    joined = _joined(layout, outputs.prediction, outputs.predictions)
    others = {key: column for key, column in outputs.items() if config_key(key) != "prediction"}
    return Outputs({"prediction": joined, **others}) if joined else outputs


def _sum_to_one(layout: Layout, outputs: Outputs, target: Column) -> bool:
    if packed := outputs.packed:
        sample = _sample(layout, [packed])
        return sum_to_one(sample, [replace(packed, item=key) for key in sample.packed(packed).keys])
    classes = {folded(label) for label, _ in target.one_hot}
    columns = [column for label, column in outputs.scores.items() if folded(canonical(label)) in classes]
    columns = columns or list(outputs.scores.values())  # `labels` may rename them
    return len(columns) > 1 and sum_to_one(_sample(layout, columns), columns)


def _sample(layout: Layout, columns: Sequence[Column]) -> Chunk:
    """The first rows of columns that are in one table."""
    table, tables = layout.tables[columns[0].source], columns[0].source + 1
    frames = (read() for read in table.chunks([column.name for column in columns], _SAMPLE_ROWS))
    frame = next((one for one in frames if len(one)), None)
    frame = pl.DataFrame(schema={column.name: pl.String for column in columns}) if frame is None else frame
    return Chunk([Block(table, frame)] * tables, [None] * tables)
