"""Turns feature columns into a matrix, with text one-hot encoded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from evalreport.arrays import Bools, Floats
from evalreport.data.census import Counts
from evalreport.data.chunk import Chunk, Column
from evalreport.data.factors import TooManyValuesError
from evalreport.data.labels import is_fraction, is_number, listed, means_no_value
from evalreport.data.slices import MISSING
from evalreport.data.source import Source
from evalreport.errors import RefusedError

MAX_CATEGORIES = 1_000


@dataclass(frozen=True)
class Feature:
    column: Column
    categories: tuple[str | None, ...] | None = None
    """None for a number."""

    @property
    def names(self) -> list[str]:
        if self.categories is None:
            return [self.column.called]
        return [f"{self.column.called}={category or MISSING}" for category in self.categories]


@dataclass(frozen=True)
class Features:
    features: tuple[Feature, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.features)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for feature in self.features for name in feature.names)

    @property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.features]

    @property
    def numeric(self) -> list[Column]:
        return [feature.column for feature in self.features if feature.categories is None]

    @property
    def indicators(self) -> Bools:
        """Which columns of the matrix stand for a category."""
        return np.array([f.categories is not None for f in self.features for _ in f.names], bool)

    def matrix(self, chunk: Chunk) -> Floats:
        """Rows by `names`, in column order, with NaN for a missing number."""
        columns = np.empty((len(self.names), len(chunk)))
        for place, values in enumerate(self._values(chunk)):
            columns[place] = values
        return columns.T

    def finite_matrix(self, chunk: Chunk) -> Floats:
        """With the column's mean for a missing number, which is good enough to draw."""
        matrix = self.matrix(chunk)
        if not all(np.isfinite(chunk.extent(column)).all() for column in self.numeric):
            for values in matrix.T:
                known = np.isfinite(values)
                values[~known] = values[known].mean() if known.any() else 0
        return matrix

    def _values(self, chunk: Chunk) -> Iterator[Floats | Bools]:
        for feature in self.features:
            if feature.categories is None:
                yield chunk.numbers(feature.column)
            else:
                places = {category: place for place, category in enumerate(feature.categories)}
                labels = chunk.labels(feature.column)
                codes = labels.lookup(np.array([places.get(label, -1) for label in labels.values], np.int16))
                yield from (codes == place for place in range(len(places)))


def find_features(source: Source, columns: Sequence[Column], warnings: list[str]) -> Features:
    """Tell numbers from text, find the categories, and leave out what cannot be a feature."""
    if not columns:
        return Features()
    sample = next(source.pieces(columns))()
    text = [column for column in columns if not sample.typed(column).dtype.is_numeric()]
    census: dict[Column, Counts | None] = {column: Counter() for column in text}
    for found in source.map(partial(_categories, text), text) if text else ():
        for column, counts in found.items():
            before = census[column]
            census[column] = None if before is None or counts is None else before + counts
            if len(census[column] or ()) > MAX_CATEGORIES:
                census[column] = None
    features, unusable = [], []
    for column in columns:
        if column not in census:
            usable = sample.typed(column).null_count() < len(sample)
            features.append(Feature(column)) if usable else unusable.append(column.called)
        elif categories := _usable(census[column]):
            features.append(Feature(column, categories))
        else:
            unusable.append(column.called)
    for column in text:
        _refuse_spoilt_numbers(sample, column, warnings)
    if unusable:
        warnings.append(
            f"left {listed(unusable)} out of the features: a feature needs numbers, or text with at most "
            f"{MAX_CATEGORIES:,} categories that recur."
        )
    return Features(tuple(features))


def _categories(columns: Sequence[Column], chunk: Chunk) -> dict[Column, Counts | None]:
    found: dict[Column, Counts | None] = dict.fromkeys(columns)
    for column in columns:
        dtype = chunk.series(column).dtype
        if not dtype.is_nested() and dtype not in (pl.Object, pl.Binary):
            try:
                found[column] = chunk.labels(column, MAX_CATEGORIES).counts
            except TooManyValuesError:
                continue
    return found


def _usable(counts: Counts | None) -> tuple[str | None, ...]:
    present = sorted(label for label in counts or () if label is not None)
    if counts is None or all(counts[label] == 1 for label in present):
        return ()
    missing = [None] if None in counts else []
    return (*(["true"] if present == ["false", "true"] else present), *missing)


def _refuse_spoilt_numbers(sample: Chunk, column: Column, warnings: list[str]) -> None:
    """One '?' must not turn a column of measurements into hundreds of categories."""
    series = sample.series(column)
    if series.dtype != pl.String:
        return
    distinct = series.drop_nulls().unique(maintain_order=True).head(MAX_CATEGORIES)
    labels = [text for text in distinct if not means_no_value(text)]
    numbers = [text.replace(",", ".") for text in labels if is_number(text.replace(",", "."))]
    words = [text for text in labels if not is_number(text.replace(",", "."))]
    if not words or len(numbers) < 3 * len(words):
        return
    if len(numbers) >= 10 * len(words) or any(map(is_fraction, numbers)):
        row = (series == words[0]).arg_true()[0]
        raise RefusedError(
            f"{sample.locate(column, row)}: '{words[0]}' in the feature '{column.name}' is not a number, as the "
            "other values are. Correct it, list it under `read.null_values`, or leave the column out of "
            "`features`."
        )
    warnings.append(
        f"the feature '{column.called}' holds both numbers and text, so each value is a category."
    )
