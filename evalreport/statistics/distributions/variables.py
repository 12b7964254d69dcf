"""The values of a batch whose distributions can be compared, each as a named series."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.core.batch import Batch
from evalreport.core.task import FOLD_SLICING, Model

Source = Literal["columns", "outputs", "slices"]
_MOST_LABELS = 30
_OF_LABEL = "prediction of "


def variables(batch: Batch, model: Model, source: Source, wanted: Collection[str] = ()) -> dict[str, pl.Series]:
    """`wanted` names another dataset's variables, which may be about labels that this one never has."""
    if source == "outputs":
        return _outputs(batch, model, wanted)
    if source == "columns":
        return {} if batch.columns is None else {column.name: _as_read(column) for column in batch.columns}
    slicings = zip(batch.task.slicings, batch.slices, strict=True)
    return {
        one.name: _named(one.labels, codes)
        for one, codes in slicings
        if one is not batch.task.periods and one.name != FOLD_SLICING
    }


def _as_read(column: pl.Series) -> pl.Series:
    """A file's categories are text like any other, which is trimmed and may mean that there is no value."""
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _outputs(batch: Batch, model: Model, wanted: Collection[str]) -> dict[str, pl.Series]:
    """What the model gives. The one that says most about it is first."""
    task, given, found = batch.task, batch.predictions[model.name], {}
    if isinstance(given.values, np.ndarray) and given.values.ndim == 2:
        found["labels per row"] = pl.Series(given.values.sum(1))
        columns = {_OF_LABEL + name: column for name, column in zip(task.classes, given.values.T, strict=False)}
        for name in [name for name in wanted if name.startswith(_OF_LABEL)] or list(columns)[:_MOST_LABELS]:
            found[name] = pl.Series(columns[name].astype(bool) if name in columns else np.zeros(len(batch), bool))
    elif isinstance(given.values, np.ndarray):
        found["prediction"] = pl.Series(given.values)
    elif given.quantiles:
        found[f"quantile {model.levels[0]:g}"] = pl.Series(given.quantiles[0])
    if len(given.quantiles) > 1:
        found["interval width"] = pl.Series(given.quantiles[-1] - given.quantiles[0])
    if given.scores is not None and given.scores.ndim == 1:
        found["score"] = pl.Series(given.scores)
        if model.threshold is not None:  # its labels say nothing that the score does not
            return found
    if given.labels is not None:
        names = (*model.clusters, "(noise)") if model.is_clusterer else task.label_names
        found["cluster" if model.is_clusterer else "prediction"] = _named(names, given.labels)
    if given.scores is not None and given.scores.ndim > 1:
        found["highest score"] = pl.Series(given.scores.max(1))
    elif given.scores is None and given.confidence is not None:
        found["confidence"] = pl.Series(given.confidence)
    return found


def _named(names: tuple[str, ...], codes: Ints) -> pl.Series:
    return pl.Series(names, dtype=pl.Categorical).gather(codes.astype(np.int64))
