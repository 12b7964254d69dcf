"""Gives a saved model its text as it was spelt in training: as pandas reads the file, or as the model lists it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.spelling import BOOLEAN_NUMBERS, canonical
from evalreport.data.tables.padding import Padding

Counts = Counter[str | None]
"""The rows that hold each text."""
Cells = Callable[[int], Counts]
"""What the dataset holds for a model's input, by its position."""

_MISSING = ("nan", "None", "", "<NA>", "NaN")
"""What a missing value becomes when its column is turned into text."""
_MISSING_TO_PANDAS = (
    *("NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"),
    *("1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)


@dataclass(frozen=True)
class Categories:
    """What a model knows of one input that was a category in training."""

    known: Sequence[Any] | None = None
    """None when the model does not list them, and takes text."""
    as_dtype: bool = False
    """Whether the column must be a pandas categorical."""
    is_direct: bool = True
    """False behind a step that may turn the cells into other values."""
    unlisted: float = 0
    """How many more it may have been trained on."""

    @property
    def are_numbers(self) -> bool:
        return self.known is not None and len(self.known) > 0 and not any(isinstance(one, str) for one in self.known)

    def unseen(self, counts: Counts, text: "Text") -> Counts:
        """The cells that are none of the categories, without as many common ones as may be unlisted."""
        values = {cell: value for cell in counts if cell is not None and (value := text.spellings.get(cell, cell))}
        if self.known is None or self.unlisted >= len(values):
            return Counter()
        key = as_number if self.are_numbers else str
        known = {key(each) for each in self.known}
        others: Counts = Counter({cell: counts[cell] for cell, value in values.items() if key(value) not in known})
        if len(others) == len(values):
            return others
        return Counter(dict(others.most_common()[int(self.unlisted) :]))


def as_number(value: Any) -> Any:
    """The value as a float32 if it is a number, since a category may have been stored in that precision."""
    with suppress(ValueError, TypeError), np.errstate(over="ignore"):
        return np.float32(BOOLEAN_NUMBERS.get(text := str(value).strip().lower(), text.replace(",", ".")))
    return value


@dataclass(frozen=True)
class Text:
    """Reads a column as text, with the spaces that the file has around its cells."""

    padding: Padding | None
    spellings: Mapping[str | None, str | None]

    @staticmethod
    def of(padding: Padding | None, is_untyped: bool) -> "Text":
        return Text(padding, dict.fromkeys(_MISSING_TO_PANDAS if is_untyped else ()))

    def written(self, chunk: Chunk, column: Column) -> pl.Series:
        cells = chunk.series(column)
        if cells.dtype == pl.Boolean:
            return cells.cast(pl.String).str.to_titlecase()
        cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
        return self.padding.restore(cells, np.asarray(chunk.position)) if self.padding else cells

    def __call__(self, chunk: Chunk, column: Column) -> pl.Series:
        old, new = (pl.Series(list(side), dtype=pl.String) for side in (self.spellings, self.spellings.values()))
        return self.written(chunk, column).replace(old, new) if self.spellings else self.written(chunk, column)

    def counts(self, column: Column, chunk: Chunk) -> Counts:
        return Counter(dict(self.written(chunk, column).value_counts().iter_rows()))

    def spelt_as(self, categories: Categories, cells: Collection[str | None]) -> "Text":
        """With each cell as the known category that it stands for."""
        names = [] if categories.known is None else [each for each in categories.known if isinstance(each, str)]
        listed = {name.strip(): name for name in names} | {name: name for name in names}
        missing = next((listed[word] for word in _MISSING if word in listed), None)
        spellings = dict.fromkeys([None, *self.spellings], missing)
        for cell in filter(None, cells):
            for name in (listed[one] for one in variants(cell) if one in listed):
                # Where the column has both, 007 is not 7. Nor is `a ` taken for `a` if it may be an unlisted category.
                if (
                    name == cell
                    or name not in cells
                    or (canonical(name) == canonical(cell) and not categories.unlisted)
                ):
                    spellings[cell] = name
                    break
        return replace(self, spellings={old: new for old, new in spellings.items() if old != new})


def variants(cell: str | None) -> Iterator[str]:
    """How a cell may have reached a model in training, the likeliest first."""
    if cell is None or cell in _MISSING_TO_PANDAS:
        yield from _MISSING if cell is None else (cell, *_MISSING)
        return
    yield from (cell, text := cell.strip(), f" {text}")
    text = BOOLEAN_NUMBERS.get(text.lower(), text)
    with suppress(ValueError, OverflowError):
        if (number := float(text)).is_integer() and abs(number) < 2**53:
            yield (text := str(int(number)))
        yield str(number)
    if text in ("0", "1"):
        yield from (word := str(text == "1"), word.lower(), word.upper())
