"""Chooses a variable's bins from a sample of its values, and finds each value's bin."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Hashes, Ints
from evalreport.statistics.counting import cells_of

MAX_CATEGORIES = 1_000
UNSEEN, MISSING = -2, -1
"""The last two bins: values of a kind that the sample lacked, and empty cells."""
_BLANKS = ("", "NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A")
_BOOLEANS = (("true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0"))
_LEAST_SHARE_OF_NUMBERS = 0.9


@dataclass(frozen=True)
class Bins:
    """Ranges of numbers, or categories."""

    labels: tuple[str, ...]
    edges: tuple[float, ...] | None = None
    """Between the ranges. None for categories."""
    lone_rows: tuple[int, ...] = ()
    """For each category that only one row or group of the sample has, those rows; else 0."""
    new_variance: float = 1
    """How many times less certain the share of new categories to expect is than a share that was counted."""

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
    text = as_categories(sample)
    numbers = _as_numbers(sample).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    mostly_numbers = sample.dtype == pl.String and len(np.unique(numbers)) > 100
    if len(numbers) and (
        sample.dtype.is_numeric() or (mostly_numbers and len(numbers) > _LEAST_SHARE_OF_NUMBERS * text.count())
    ):
        return _ranges(numbers, ranges)
    by_label = pl.DataFrame({"label": text, "unit": units}).drop_nulls().group_by("label")
    found = by_label.agg(rows=pl.len(), units=pl.col("unit").n_unique()).sort("rows", "label", descending=[True, False])
    if len(found) > MAX_CATEGORIES:
        return None
    rows, spread = found["rows"].to_numpy(), found["units"].to_numpy()
    once, twice = int((spread == 1).sum()), int((spread == 2).sum())
    variance = 1 + 2 * twice / max(once * (1 - once / max(int(spread.sum()), 1)), 1)  # Esty's, for Good and Turing's
    return Bins(tuple(found["label"]), None, tuple((rows * (spread == 1)).tolist()), variance)


def _ranges(numbers: Floats, ranges: int) -> Bins:
    """Equal shares of the sample. An edge lies between two values, so that rounding moves no row across it."""
    values, rows = np.unique(numbers, return_counts=True)
    between = values[:-1] / 2 + values[1:] / 2
    if len(values) <= ranges:
        step = np.diff(values).min() / 2 if len(values) > 1 else max(abs(values[0]) * 1e-6, 1e-30)
        names = [_short(value) for value in values]
        labels = (f"below {names[0]}", *names, f"above {names[-1]}")
        return Bins(labels, (values[0] - step, *between.tolist(), values[-1] + step))
    lasts = np.searchsorted(rows.cumsum(), len(numbers) * np.arange(1, ranges) / ranges)
    common = np.flatnonzero(rows >= len(numbers) / ranges)  # such as zero, which gets a bin of its own
    lasts = np.unique(np.concatenate([lasts, common, common - 1]).clip(0, len(between) - 1))
    digits = next((n for n in range(3, 17) if len({_short(one, n) for one in values[lasts]}) == len(lasts)), 17)
    labels = (
        f"up to {_short(values[lasts[0]], digits)}",
        *(
            " to ".join(dict.fromkeys(_short(values[end], digits) for end in (low + 1, high)))
            for low, high in pairwise(lasts)
        ),
        f"above {_short(values[lasts[-1]], digits)}",
    )
    return Bins(labels, tuple(between[lasts].tolist()))


def _short(value: float, digits: int = 6) -> str:
    return f"{float(f'{value:.{digits}g}'):,.15g}"
