"""A column of a table that no config describes yet."""

from functools import cached_property

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints
from evalreport.data.chunks.chunk import MAX_CLASSES
from evalreport.data.spelling import canonical, missing_labels, natural_order, unified
from evalreport.guessing.names import sounds_like_output, truth_hint, words_of

_COMPARED_ROWS = 5000


def key_of(label: str) -> str:
    """A label in a form to compare between columns."""
    return unified(canonical(label)).casefold()


class Field:
    def __init__(self, name: str, values: pl.Series) -> None:
        self.name, self.words, self.values = name, words_of(name), values.alias("cell")
        self.is_named_output, self.truth_hint = sounds_like_output(name), truth_hint(name)

    @cached_property
    def numbers(self) -> pl.Series | None:
        return self.values.cast(pl.Float64).fill_nan(None) if self.values.dtype.is_numeric() else None

    @cached_property
    def distinct(self) -> int:
        return self.values.drop_nulls().n_unique()

    @cached_property
    def is_fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1 != 0).any())

    @cached_property
    def is_share(self) -> bool:
        return self.numbers is not None and self.distinct > 0 and bool(self.numbers.is_between(-1e-4, 1.0001).all())

    @cached_property
    def is_measurement(self) -> bool:
        """Numbers that are probably not codes."""
        return self.is_fractional or (self.numbers is not None and (self.distinct > 20 or self.labels is None))

    @cached_property
    def labels(self) -> pl.Series | None:
        """Each row's label, or None if the values cannot be classes."""
        too_many = self.distinct > MAX_CLASSES or 20 <= len(self.values) < self.distinct / 0.95
        if too_many or not self.distinct or self.values.dtype.is_temporal() or self.is_fractional:
            return None
        text = self.values.cast(pl.String)
        spelling = {value: canonical(value) or None for value in text.drop_nulls().unique()}
        absent = missing_labels(spelling.values())
        names = {value: None if label in absent else label for value, label in spelling.items()}
        return text.replace_strict(names, default=None, return_dtype=pl.String)

    @cached_property
    def classes(self) -> list[str]:
        return [] if self.labels is None else sorted(self.labels.drop_nulls().unique(), key=natural_order)

    @cached_property
    def codes(self) -> Ints:
        """In the rows by which fields are compared, the place among `classes`, or -1."""
        assert self.labels is not None
        places = compared(self.labels).cast(pl.Enum(self.classes)).to_physical()
        return places.cast(pl.Int64).fill_null(-1).to_numpy()

    @cached_property
    def amounts(self) -> Floats:
        """In the same rows, the number, or NaN."""
        assert self.numbers is not None
        return compared(self.numbers).to_numpy()

    @property
    def gaps(self) -> bool:
        known = self.numbers if self.numbers is not None else self.labels
        return known is not None and known.has_nulls()


def compared(values: pl.Series) -> pl.Series:
    """The same random rows of any column. Evenly spaced ones could all be from one model of a long table."""
    if len(values) <= _COMPARED_ROWS:
        return values
    return values.gather(np.random.default_rng(0).choice(len(values), _COMPARED_ROWS, replace=False))
