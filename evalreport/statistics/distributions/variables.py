"""The values of a batch whose distributions can be compared, each as a named series."""

from typing import Literal

import numpy as np
import polars as pl

from evalreport.arrays import Ints
from evalreport.batch import Batch
from evalreport.task import FOLD_SLICING, Model

Source = Literal["columns", "outputs", "slices"]
_MOST_LABELS = 30


def variables(batch: Batch, model: Model, source: Source) -> dict[str, pl.Series]:
    if source == "outputs":
        return _outputs(batch, model)
    if source == "columns":
        return {} if batch.columns is None else {column.name: column for column in batch.columns}
    slicings = zip(batch.task.slicings, batch.slices, strict=True)
    return {
        one.name: _named(one.labels, codes)
        for one, codes in slicings
        if one is not batch.task.periods and one.name != FOLD_SLICING
    }


def _outputs(batch: Batch, model: Model) -> dict[str, pl.Series]:
    """What the model gives. The one that says most about it is first."""
    task, given, found = batch.task, batch.predictions[model.name], {}
    if given.values is not None and given.values.ndim == 2:
        found["labels per row"] = pl.Series(given.values.sum(1))
        for name, column in zip(task.classes[:_MOST_LABELS], given.values.T, strict=False):
            found[f"prediction of {name}"] = pl.Series(column.astype(bool))
    elif given.values is not None:
        found["prediction"] = pl.Series(given.values)
    elif given.quantiles:
        found[f"quantile {model.levels[0]:g}"] = pl.Series(given.quantiles[0])
    if len(given.quantiles) > 1:
        found["interval width"] = pl.Series(given.quantiles[-1] - given.quantiles[0])
    if given.scores is not None and given.scores.ndim == 1:
        return {"score": pl.Series(given.scores)}
    if given.labels is not None:
        names = (*model.clusters, "(noise)") if model.is_clusterer else task.label_names
        found["cluster" if model.is_clusterer else "prediction"] = _named(names, given.labels)
    if given.scores is not None:
        found["highest score"] = pl.Series(given.scores.max(1))
    elif given.confidence is not None:
        found["confidence"] = pl.Series(given.confidence)
    return found


def _named(names: tuple[str, ...], codes: Ints) -> pl.Series:
    return pl.Series(names, dtype=pl.Categorical).gather(codes.astype(np.int64))
