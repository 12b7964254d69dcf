"""Chooses a variable's bins from a sample of its values, and finds each value's bin."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Hashes, Ints
from evalreport.core.task import FEWEST_ROWS
from evalreport.statistics.counting import cells_of

MAX_CATEGORIES = 1_000
UNSEEN, MISSING = -2, -1
"""The last two bins: values of a kind that the sample lacked, and empty cells."""
_BLANKS = ("", "NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A")
_BOOLEANS = (("true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0"))
_LEAST_SHARE_OF_NUMBERS = 0.9
_MOST_SHARE_OF_LONE_CODES = 0.05


@dataclass(frozen=True)
class Bins:
    """Ranges of numbers, or categories."""

    labels: tuple[str, ...]
    edges: tuple[float, ...] | None = None
    """Between the ranges. None for categories."""
    lone_rows: tuple[int, ...] = ()
    """In each bin, the rows whose category or `known` number no other row or group of the sample has."""
    new_variance: float = 1
    """How many times less certain the share of new categories to expect is than a share that was counted."""
    known: tuple[float, ...] = ()
    """For whole numbers that repeat, those of the sample. Any other is new, since they may be codes, and 403 is then
    no nearer to 404 than to 200."""

    @property
    def size(self) -> int:
        return len(self.labels) + 2

    def codes(self, series: pl.Series) -> Ints:
        if self.edges is None:
            text = as_categories(series)
            places = text.cast(pl.Enum(self.labels), strict=False).to_physical()
            codes = places.cast(pl.Int16).fill_null(self.size + UNSEEN).to_numpy(writable=True)
            blank = text.is_null().to_numpy()
            if aliases := self._aliases():
                unseen = np.flatnonzero(codes == self.size + UNSEEN)
                codes[unseen] = text.gather(unseen).cast(pl.String).replace_strict(aliases, default=self.size + UNSEEN)
        else:
            numbers = _as_numbers(series).to_numpy()
            blank = np.isnan(numbers)
            codes = cells_of(np.where(blank, 0, numbers) if blank.any() else numbers, np.array(self.edges))
            if self.known:
                codes[~pl.Series(numbers).round(6).is_in(self.known).to_numpy()] = self.size + UNSEEN
            if not series.dtype.is_numeric():  # text in a column of numbers is new, not missing
                codes[blank] = self.size + UNSEEN
                blank = as_categories(series).is_null().to_numpy()
        codes[blank] = self.size + MISSING
        return codes

    def _aliases(self) -> dict[str, int]:
        """`true`, `True` and `1` are one category, since each tool writes its own."""
        return {
            spelling: place
            for spellings in _BOOLEANS
            for place, label in enumerate(self.labels)
            if label in spellings
            for spelling in spellings
        }


def as_categories(series: pl.Series) -> pl.Series:
    """One spelling, whatever type a file or a chunk of it gave the column."""
    text = series.cast(pl.String)
    if series.dtype in (pl.Categorical, pl.Enum):
        return text
    text = text.str.strip_suffix(".0") if series.dtype.is_float() else text.str.strip_chars()
    return text.set(text.is_in(_BLANKS).fill_null(False), None)


def _as_numbers(series: pl.Series) -> pl.Series:
    is_text = series.dtype in (pl.Categorical, pl.Enum)
    return (series.cast(pl.String) if is_text else series).cast(pl.Float64, strict=False)


def choose_bins(sample: pl.Series, units: Hashes, ranges: int) -> Bins | None:
    """None for what has no bins: lists, times, or text with too many values. Rows of a group share a unit."""
    if sample.dtype.is_nested() or sample.dtype.is_temporal() or sample.dtype in (pl.Binary, pl.Object):
        return None
    if sample.dtype == pl.Boolean:
        return Bins(("false", "true"), (0.5,))
    numbers = _as_numbers(sample).to_numpy()
    finite = np.isfinite(numbers)
    numbers = numbers[finite]
    mostly_numbers = sample.dtype == pl.String and len(np.unique(numbers)) > 100
    if len(numbers) and (
        sample.dtype.is_numeric()
        or (mostly_numbers and len(numbers) > _LEAST_SHARE_OF_NUMBERS * as_categories(sample).count())
    ):
        bins = _ranges(numbers, ranges)
        return _as_codes(bins, numbers, units[finite]) if (numbers == numbers.round()).all() else bins
    found, variance = _counted(as_categories(sample), units)
    if len(found) > MAX_CATEGORIES:
        return None
    return Bins(tuple(found["label"]), None, tuple(found["rows"] * (found["units"] == 1)), variance)


def _as_codes(bins: Bins, numbers: Floats, units: Hashes) -> Bins:
    """The ranges with `known` set, unless so many numbers occur only once that new ones are to be expected."""
    found, variance = _counted(pl.Series(numbers), units)
    lone = found.filter(units=1)
    if len(found) > MAX_CATEGORIES or len(lone) > _MOST_SHARE_OF_LONE_CODES * found["units"].to_numpy().sum():
        return bins
    rows = np.bincount(bins.codes(lone["label"]), lone["rows"], len(bins.labels))
    return replace(bins, known=tuple(found["label"]), lone_rows=tuple(map(int, rows)), new_variance=variance)


def _counted(values: pl.Series, units: Hashes) -> tuple[pl.DataFrame, float]:
    """The rows and units of each value, commonest first, and `Bins.new_variance`."""
    by_label = pl.DataFrame({"label": values, "unit": units}).drop_nulls().group_by("label")
    found = by_label.agg(rows=pl.len(), units=pl.col("unit").n_unique()).sort("rows", "label", descending=[True, False])
    spread = found["units"].to_numpy()
    once, twice = int((spread == 1).sum()), int((spread == 2).sum())
    return found, 1 + 2 * twice / max(once * (1 - once / max(int(spread.sum()), 1)), 1)  # Esty's, for Good and Turing's


def _ranges(numbers: Floats, ranges: int) -> Bins:
    """Equal shares of the sample. An edge lies between two values, so that rounding moves no row across it.

    The labels are published, so they name no value that only a few rows hold.
    """
    values, rows = np.unique(numbers, return_counts=True)
    between, named = values[:-1] / 2 + values[1:] / 2, rows >= FEWEST_ROWS
    if len(values) <= ranges:
        step = np.diff(values).min() / 2 if len(values) > 1 else max(abs(values[0]) * 1e-6, 1e-30)
        rare = (~named).cumsum()
        names = [_short(value) if named[at] else f"(rare {rare[at]})" for at, value in enumerate(values)]
        labels = (f"below {names[0]}", *names, f"above {names[-1]}")
        return Bins(labels, (values[0] - step, *between.tolist(), values[-1] + step))
    lasts = np.searchsorted(rows.cumsum(), len(numbers) * np.arange(1, ranges) / ranges)
    common = np.flatnonzero(rows >= len(numbers) / ranges)  # such as zero, which gets a bin of its own
    lasts = np.unique(np.concatenate([lasts, common, common - 1]).clip(0, len(between) - 1))
    digits = next((n for n in range(3, 17) if len({_short(one, n) for one in between[lasts]}) == len(lasts)), 17)

    def end(at: int, edge: int) -> str:
        """A bin's first or last value, or else the roundest number in the gap at its edge."""
        if named[at]:
            return _short(values[at], max(digits, 6) if values[at].is_integer() else digits)
        low, high = values[edge : edge + 2]
        fitting = (n for n in range(1, digits) if low < float(f"{between[edge]:.{n}g}") < high)
        return _short(between[edge], next(fitting, digits))

    labels = (
        f"up to {end(lasts[0], lasts[0])}",
        *(" to ".join(dict.fromkeys([end(low + 1, low), end(high, high)])) for low, high in pairwise(lasts)),
        f"above {end(lasts[-1], lasts[-1])}",
    )
    return Bins(labels, tuple(between[lasts].tolist()))


def _short(value: float, digits: int = 6) -> str:
    return f"{float(f'{value:.{digits}g}'):,.15g}"
