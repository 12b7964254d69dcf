"""Gives a saved model its categories as they were spelt in training: as pandas reads them, or as it lists them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.dataset import Dataset
from evalreport.data.spelling import BOOLEAN_NUMBERS, canonical
from evalreport.data.tables import is_flat
from evalreport.data.tables.reader import Padding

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


def matched_categories(
    find: Callable[[Cells], dict[int, Categories]], dataset: Dataset, columns: Sequence[Column], model: str
) -> tuple[dict[int, Categories], list[Text]]:
    """The categories that the columns hold, by position, and the way to read each column as text.

    Refuses a column in which most rows hold a category that the model never saw.
    """
    table, config, sample = dataset.layout.table, dataset.layout.config, dataset.source.sample(columns)
    words = [one.name for one in columns if not (kind := sample.typed(one).dtype).is_numeric() and is_flat(kind)]
    paddings, where = table.paddings(words), config.where("models", model, "load")
    texts = [Text(paddings.get(one.name), dict.fromkeys(_MISSING_TO_PANDAS * table.is_untyped)) for one in columns]

    @cache
    def cells(place: int) -> Counts:
        counts: Counts = Counter()
        for some in dataset.source.map(partial(texts[place].counts, columns[place]), [columns[place]]):
            counts.update(some)
        return counts

    try:
        categories = dict(find(cells))
    except RefusedError:
        raise
    except ValueError as error:
        raise RefusedError(f"{where}: model '{model}' cannot be used: {error}.") from None
    for place, found in list(categories.items()):
        are_bins, are_dates = not (found.is_direct or found.as_dtype), sample.cells(columns[place]).dtype.is_temporal()
        if found.are_numbers and (are_bins or are_dates):
            del categories[place]
        if found.known is None or place not in categories:
            continue
        text = texts[place] if found.are_numbers else texts[place].spelt_as(found, cells(place))
        unseen, rows = found.unseen(cells(place), text), cells(place).total()
        if 2 * unseen.total() <= rows or (found.is_direct and config.models[model].unseen_categories == "allow"):
            texts[place] = text
        elif not found.is_direct:  # An earlier step makes its categories from the cells.
            del categories[place]
        else:
            known = f", and it knows {listed(list(found.known), 3)}" if len(found.known) else ""
            raise RefusedError(
                f"{where}: in {unseen.total():,} of {rows:,} rows, the column '{columns[place].called}' holds a "
                f"category that the model never saw, such as {listed(dict(unseen.most_common(3)))}{known}. Give the "
                "column as it was in training. If these really are new, set `unseen_categories: allow` on the model."
            )
    return categories, texts
