"""Turns feature columns into a matrix, with text one-hot encoded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.core.task import FEWEST_ROWS
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.slices import MISSING
from evalreport.data.labels.vocabulary import Counts, count_labels
from evalreport.data.reading.source import RowSource
from evalreport.data.spelling import is_fraction, is_number, means_no_value
from evalreport.data.tables import is_flat

MAX_CATEGORIES = 1_000
_MANY_CATEGORIES = 100
_INDEX = re.compile(
    r"(\w*[ _]|(?-i:[A-Z]\w*(?=Id)))?(id|idx|index|no|nr)\.?|row(names|_?num\w*)?|unnamed: \d+|#|", re.I
)


@dataclass(frozen=True)
class Feature:
    column: Column
    categories: tuple[str | None, ...] | None = None
    """The values of a column of text, or None for numbers."""
    width: int | None = None
    """Set when each row holds a list of numbers, such as an embedding."""
    unnamed: frozenset[str | None] = frozenset()
    """The categories that are numbered instead, since feature names are published."""

    @property
    def names(self) -> list[str]:
        if self.width:
            return [f"{self.column.called}[{place}]" for place in range(self.width)]
        if self.categories is None:
            return [self.column.called]
        shown = (f"(rare {at})" if name in self.unnamed else name for at, name in enumerate(self.categories, 1))
        return [f"{self.column.called}={category or MISSING}" for category in shown]

    def values(self, chunk: Chunk) -> Floats | Bools:
        """A matrix of `names` by rows, with NaN for a missing number."""
        if self.width:
            return vectors(chunk, self.column, self.width).T
        if self.categories is None:
            return chunk.numbers(self.column)[None]
        places = {category: place for place, category in enumerate(self.categories)}
        labels = chunk.labels(self.column)
        codes = labels.lookup(np.array([places.get(label, -1) for label in labels.values], np.int16))
        return np.asarray(codes == np.arange(len(places))[:, None])

    def finite_values(self, chunk: Chunk) -> Floats:
        """The values with the column's mean for a missing number, which is good enough to draw."""
        values = np.ascontiguousarray(self.values(chunk), dtype=float)
        if self.width or self.categories is not None or np.isfinite(chunk.extent(self.column)).all():
            return values
        known = np.isfinite(values)
        return np.where(known, values, values[known].mean() if known.any() else 0)


def vectors(chunk: Chunk, column: Column, width: int) -> Floats:
    lists = chunk.cells(column).cast(pl.List(pl.Float64))
    sound = lists.list.len().eq_missing(width).to_numpy()
    if sound.all():
        values = lists.list.to_array(width).to_numpy()
        if (sound := np.isfinite(values).all(axis=1)).all():
            return values
    raise RefusedError(
        f"{chunk.locate(column, int(sound.argmin()))}: the feature '{column.name}' needs a list of {width} "
        "finite numbers in every row. Correct it, or leave the column out of `features`."
    )


def list_width(series: pl.Series) -> int:
    """How many numbers the first row lists, or 0 for any other kind of column."""
    dtype = series.dtype
    is_vector = isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric() and series.count()
    return len(series.drop_nulls()[0]) if is_vector else 0


class Features(tuple[Feature, ...]):
    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for feature in self for name in feature.names)

    @property
    def text(self) -> list[Column]:
        return [feature.column for feature in self if feature.categories is not None]

    @property
    def numeric(self) -> list[Column]:
        return [each.column for each in self if each.categories is None and not each.width]

    @property
    def vectors(self) -> list[Column]:
        return [feature.column for feature in self if feature.width]

    @property
    def indicators(self) -> Bools:
        """Which columns of the matrix stand for a category."""
        return np.array([f.categories is not None for f in self for _ in f.names], bool)

    def matrix(self, chunk: Chunk) -> Floats:
        """Rows by `names`, in column order, with NaN for a missing number."""
        return np.concatenate([feature.values(chunk) for feature in self], dtype=float).T

    def finite_columns(self, chunk: Chunk) -> tuple[Floats, ...]:
        return tuple(column for feature in self for column in feature.finite_values(chunk))


def find_features(layout: Layout, source: RowSource, columns: Sequence[Column], warnings: list[str]) -> Features:
    """Tell numbers from text, find the categories, and leave out what cannot be a feature."""
    sample = source.sample(columns)
    if not layout.spec.features:
        columns = [column for column in columns if not _is_row_index(sample, column, warnings)]
    widths = {column: width for column in columns if (width := list_width(sample.cells(column)))}
    text = [column for column in columns if column not in widths and not sample.typed(column).dtype.is_numeric()]
    for column in text:
        refuse_spoilt_numbers(sample, column)
    flat = [column for column in text if is_flat(sample.cells(column).dtype)]
    totals = count_labels(source, flat, MAX_CATEGORIES) if flat else {}
    categories = {column: _usable(totals.get(column)) for column in text}
    if many := [column.called for column, found in categories.items() if len(found) > _MANY_CATEGORIES]:
        warnings.append(
            f"each of the more than {_MANY_CATEGORIES} values of {listed(many)} becomes a feature of its own. If "
            "these are dates or names, leave them out of `features`."
        )
    features, unusable = [], []
    for column in columns:
        hidden = {} if layout.config.report.shows(column.called) else totals.get(column, Counts())
        rare = frozenset(label for label, rows in hidden.items() if rows < FEWEST_ROWS)
        if categories.get(column, sample.typed(column).count()):
            features.append(Feature(column, categories.get(column), widths.get(column), rare))
        else:
            unusable.append(column.called)
    if unusable:
        warnings.append(
            f"the features leave out {listed(unusable)}: a feature needs numbers, or text with at "
            f"most {MAX_CATEGORIES:,} categories that recur."
        )
    return Features(features)


def _is_row_index(sample: Chunk, column: Column, warnings: list[str]) -> bool:
    """A column of 1, 2, 3 and so on gives away the class in a sorted file. Only its name shows that it is no data."""
    head = sample.numbers(column)[:1000] if sample.typed(column).dtype.is_numeric() else np.zeros(0)
    if len(head) < 20 or not np.all(np.diff(head) == 1):
        return False
    if _INDEX.fullmatch(column.name.strip()):
        warnings.append(f"the features leave out '{column.called}', which just counts the rows.")
        return True
    warnings.append(f"the feature '{column.called}' just counts the rows. Name it as the `id` to leave it out.")
    return False


def _usable(counts: Counts | None) -> tuple[str | None, ...]:
    present = sorted(label for label in counts or () if label is not None)
    if counts is None or all(counts[label] == 1 for label in present):
        return ()
    missing = [None] if None in counts else []
    return (*(["true"] if present == ["false", "true"] else present), *missing)


def refuse_spoilt_numbers(sample: Chunk, column: Column) -> None:
    """One '?' must not turn measurements into categories."""
    if (series := sample.cells(column)).dtype != pl.String:
        return
    distinct = series.drop_nulls().unique(maintain_order=True).head(MAX_CATEGORIES)
    labels = {text: text.replace(",", ".") for text in distinct if not means_no_value(text)}
    numbers = [label for label in labels.values() if is_number(label)]
    words = [text for text, label in labels.items() if not is_number(label.lstrip("0") or "0")]
    if words and len(numbers) >= (3 if any(map(is_fraction, numbers)) else 10) * len(words):
        raise RefusedError(
            f"{sample.locate(column, (series == words[0]).arg_true()[0])}: '{words[0]}' in the feature "
            f"'{column.name}' is not a number, as the other values are. Correct it, list it under "
            "`read.null_values`, or leave the column out of `features`."
        )
