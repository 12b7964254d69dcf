"""A column as its distinct values and a small code for each row, so that rules run once for each value."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Ints

Value = TypeVar("Value", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)
_WIDEST_SPAN = 1 << 17
_NARROW_SPAN = 256
_SAMPLE = 20_000


class TooManyValuesError(Exception):
    """A column has more distinct values than its role allows."""


@dataclass(frozen=True)
class Factor(Generic[Value]):
    values: Sequence[Value]
    """The value of each code. Values may repeat, and some may occur in no row."""
    codes: Ints

    @cached_property
    def rows(self) -> Ints:
        """How many rows have each code."""
        if len(self.values) == 2:
            ones = np.count_nonzero(self.codes)
            return np.array([len(self.codes) - ones, ones])
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def counts(self) -> Counter[Value]:
        counts: Counter[Value] = Counter()
        for value, rows in zip(self.values, self.rows.tolist(), strict=True):
            if rows:
                counts[value] += rows
        return counts

    def map(self, rule: Callable[[Value], Other]) -> "Factor[Other]":
        return Factor([rule(value) for value in self.values], self.codes)

    def lookup(self, table: Ints) -> Ints:
        """`table[codes]`, by a quicker way where there is one."""
        if np.array_equal(table, np.arange(len(table))):
            return self.codes.astype(table.dtype, copy=False)
        if len(table) == 2:
            found: Ints = np.multiply(self.codes, np.diff(table)[0], dtype=table.dtype, casting="unsafe")
            found += table[0]
            return found
        return table.take(self.codes)

    def encode(self, codes: Mapping[Value, int]) -> Ints:
        """Each row's code in a mapping that holds every value that occurs."""
        return self.lookup(narrow([codes[one] if one in codes or one in self.counts else 0 for one in self.values]))

    def has_any(self, values: frozenset[Value]) -> bool:
        return not values.isdisjoint(self.values) and not values.isdisjoint(self.counts)

    def among(self, values: frozenset[Value]) -> Bools:
        return self.lookup(np.array([value in values for value in self.values], np.uint8)).view(np.bool_)


def narrow(codes: Sequence[int]) -> Ints:
    """The codes in the smallest type that holds them."""
    low, high = min(codes, default=0), max(codes, default=0)
    return np.array(codes, np.min_scalar_type(high) if low >= 0 else np.min_scalar_type(-max(high, 0) - 1))


def factorize(series: pl.Series, limit: int) -> Factor[str | None]:
    """The values as text, with None for null and NaN."""
    if series.dtype.is_float():
        whole = series.cast(pl.Int32, strict=False)
        series = whole if whole.eq_missing(series).all() else series.fill_nan(None)
    if series.null_count() == len(series):
        return Factor([None], np.zeros(len(series), np.uint8))
    if series.dtype == pl.Boolean:
        spelled: list[str | None] = ["false", "true", None] if series.has_nulls() else ["false", "true"]
        return Factor(spelled, series.cast(pl.UInt8).fill_null(2).to_numpy())
    if series.dtype.is_integer() and (factor := _of_close_integers(series, limit)):
        return factor
    if isinstance(series.dtype, pl.Enum) and len(series.dtype.categories) <= limit:
        return _of_places(series.dtype.categories, series.to_physical())
    # A sample mostly has every value, which saves hashing all the rows twice.
    values, places = _numbered(series, series.gather_every(len(series) // _SAMPLE + 1), limit)
    if places.null_count() > series.null_count():
        values, places = _numbered(series, series, limit)
    return _of_places(values, places)


def _of_places(values: pl.Series, places: pl.Series) -> Factor[str | None]:
    codes = places.cast(pl.UInt32).fill_null(len(values)) if places.has_nulls() else places
    texts = [*values, None] if places.has_nulls() else values.to_list()
    return Factor(texts, codes.to_numpy().astype(np.min_scalar_type(len(texts)), copy=False))


def _numbered(series: pl.Series, sample: pl.Series, limit: int) -> tuple[pl.Series, pl.Series]:
    """The sample's distinct values, and each row's place among them or null."""
    distinct = sample.unique().drop_nulls()
    if len(distinct) > limit:
        raise TooManyValuesError
    values = distinct.cast(pl.String)
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        return values, series.cast(pl.Enum(values), strict=False).to_physical()
    places = pl.int_range(len(distinct), eager=True)
    return values, series.replace_strict(distinct, places, default=None, return_dtype=pl.Int64)


def _of_close_integers(series: pl.Series, limit: int) -> Factor[str | None] | None:
    low: Any = series.min()
    high: Any = series.max()
    if high - low >= _WIDEST_SPAN or max(high, -low) >= 1 << 62:
        return None
    span = high - low + 1 + series.has_nulls()
    if series.has_nulls() or series.dtype == pl.Int128:
        series = series.cast(pl.Int64).fill_null(high + 1)
    codes = np.empty(len(series), np.min_scalar_type(span))
    np.concatenate([part.to_numpy() for part in series.get_chunks()], out=codes, casting="unsafe")
    if low:  # unsigned arithmetic wraps, as the cast did
        codes -= np.array(low).astype(codes.dtype)
    if span <= min(limit, _NARROW_SPAN):  # finding which of them occur would cost more than carrying them all
        return Factor([str(value) if value <= high else None for value in range(low, low + span)], codes)
    numbered = Factor(range(span), codes)
    present = np.flatnonzero(numbered.rows)
    if len(present) > limit + 1:
        raise TooManyValuesError
    values = [str(value) if value <= high else None for value in (present + low).tolist()]
    places = np.cumsum(numbered.rows > 0) - 1
    return Factor(values, numbered.lookup(places.astype(np.min_scalar_type(len(values)))))


def cross(factors: Sequence[Factor[Value]]) -> Factor[tuple[Value, ...]]:
    """The combinations of values that occur."""
    crossed: Factor[tuple[Value, ...]] = factors[0].map(lambda value: (value,))
    for factor in factors[1:]:
        width = len(factor.values)
        pairs = factorize(pl.Series(crossed.codes.astype(np.int64) * width + factor.codes), 1 << 62)
        places = [divmod(int(pair or 0), width) for pair in pairs.values]
        crossed = Factor([(*crossed.values[a], factor.values[b]) for a, b in places], pairs.codes)
    return crossed
