"""Rows in the forms that other libraries take."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def as_matrix(frame: pl.DataFrame) -> NDArray[Any]:
    """Rows by columns. A column of lists becomes one column for each place."""
    if not any(dtype.is_nested() for dtype in frame.dtypes):
        return frame.to_numpy()
    return np.column_stack([_spread(series) if series.dtype.is_nested() else series.to_numpy() for series in frame])


def _spread(lists: pl.Series) -> NDArray[Any]:
    return lists.list.to_array(len(lists[0])).to_numpy()


def as_column(series: pl.Series) -> NDArray[Any]:
    """One column alone. Missing text is empty, since no vectorizer takes anything else."""
    if series.dtype.is_nested():
        return _spread(series)
    return (series.fill_null("") if series.dtype == pl.String else series).to_numpy()


def as_named(frame: pl.DataFrame, categories: Mapping[str, Any]) -> Any:
    """A pandas frame, since many pipelines work with nothing else, or the polars frame where pandas is not installed.

    The columns in `categories` become categoricals, with those categories or, for None, their own.
    """
    if importlib.util.find_spec("pandas") is None:
        return frame
    import pandas as pd

    rows = pd.DataFrame({series.name: series.to_numpy() for series in frame}).fillna(float("nan"))
    for name, known in categories.items():
        if known is None:
            rows[name] = rows[name].astype("category")
        else:  # a category that the model never saw counts as missing
            index = pd.Index(known)
            kind = object if frame[name].dtype == pl.String else float  # pandas does not match 1 with True
            codes = index.astype(kind).get_indexer(rows[name].astype(kind))
            rows[name] = pd.Categorical.from_codes(codes, index)
    return rows
