"""Cells that hold a query's items: a list, a map from item to number, or text with a separator."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.cells.nested import decode
from evalreport.data.tables.cells.parsing import without_absent

ITEM_NAMES = ("docno", "doc_id", "docid", "corpus-id", "corpus_id", "document_id", "item_id", "item", "pid")
GRADE_NAMES = ("grade", "relevance", "rating", "label", "score")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WITHOUT_COMMAS = re.compile(rf"\[\s*(?:(?:{_QUOTED}|\d+\.?)\s+)+(?:{_QUOTED}|\d+\.?)\s*\]")  # as NumPy prints arrays
_WITHOUT_QUOTES = re.compile(r"[\[{][^\[\]{}()'\":]*[\]}]")  # as Spark and PostgreSQL print them
_SPACED = r"^\[\s*[^\s\[\]{}()'\":,]+(?:\s+[^\s\[\]{}()'\":,]+)+\s*\]$"  # NumPy's two ids, or Spark's one
_TUPLE_OR_SET = rf"^(?:set\(\)|\(\)|\(((?:{_QUOTED}|\d+),.*)\)|\{{((?:(?:{_QUOTED})(?:, )?)+)\}})$"
_SEVERAL = r"[,;|]|^\S*\d\S*(\s+\S*\d\S*)+$"
_PAIRS = {"row": pl.UInt32, "item": pl.String, "value": pl.Float64, "ordered": pl.Boolean}
Refuse = Callable[[int, str], RefusedError]
"""Gives the error for a row's cell, from the end of a sentence about it."""


def _as_ids(cells: pl.Series) -> pl.Series:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def pairs(cells: pl.Series, separator: str | None, refuse: Refuse) -> pl.DataFrame:
    """Each cell's items in order, with their `row`, any `value`, and whether the cell is `ordered`, as a list is.

    An empty list gives one row without an item, and an empty cell none.
    """
    if cells.dtype == pl.Array:
        cells = cells.arr.to_list()
    if cells.dtype == pl.String:
        cells = _lists_from_text(cells, separator, refuse)
    elif not cells.dtype.is_nested():
        cells = _alone(_as_ids(cells))
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        rows = cells.to_frame("item").with_row_index("row").explode("item", empty_as_null=True, keep_nulls=False)
        return _tidied(rows.with_columns(item=_as_ids(rows["item"]), value=pl.lit(None, pl.Float64), ordered=True))
    return pairs_of((_parsed(cell, separator) for cell in cells.to_list()), refuse)


def pairs_of(values: Iterable[Any], refuse: Refuse) -> pl.DataFrame:
    """The same, from each row's Python value."""
    items: list[str | None] = []
    numbers: list[float | None] = []
    lengths, ordered = [], []
    for row, value in enumerate(values):
        try:
            its_items, its_numbers = _of_map(value) if isinstance(value, dict) else _of_list(value)
        except (TypeError, ValueError):
            reason = 'is neither a list of ids, such as ["d1", "d7"], nor a map to numbers, such as {"d1": 2}.'
            raise refuse(row, reason) from None
        items += its_items
        numbers += its_numbers
        lengths.append(len(its_items))
        ordered.append(not isinstance(value, dict))
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return _tidied(pl.DataFrame([rows, items, numbers, np.array(ordered)[rows]], _PAIRS, orient="col"))


def unfloated(ids: pl.Series) -> pl.Series:
    """pandas turns whole numbers into floats, so 7.0 is 7."""
    return ids.str.replace(r"^(-?[0-9]+)\.0$", "$1") if ids.str.ends_with(".0").any() else ids


def _tidied(found: pl.DataFrame) -> pl.DataFrame:
    items = unfloated(found["item"].str.strip_chars())
    return found.with_columns(items).filter(items.ne_missing(""))


def _lists_from_text(text: pl.Series, separator: str | None, refuse: Refuse) -> pl.Series:
    """The text itself where it takes Python to read it."""
    text = text.str.replace(_TUPLE_OR_SET, "[$1$2]")
    if (bracketed := text.str.contains(r"^[\[{]")).any():
        text = without_absent(text)
    is_unclear = ~bracketed & text.str.contains(_SEVERAL)
    if bracketed.any() and not text.str.contains(",", literal=True).any():
        is_unclear |= text.str.contains(_SPACED) & ~text.str.contains(r"^\[[\d\s.]*\]$")
    if not separator and len(several := is_unclear.arg_true()):
        raise refuse(
            several[0],
            "may be one id or several. Set the dataset's `label_separator` to what divides them, or write each cell "
            'as a list, such as ["d1", "d7"].',
        )
    if not bracketed.any():
        return text.str.split(separator) if separator else _alone(text)
    if bracketed.sum() == text.count():
        with suppress(pl.exceptions.PolarsError):
            return text.str.json_decode(pl.List(pl.String))
    return text


def _alone(ids: pl.Series) -> pl.Series:
    return pl.select(pl.when(ids.is_not_null()).then(pl.concat_list(pl.lit(ids)))).to_series()


def _parsed(cell: Any, separator: str | None) -> Any:
    if not isinstance(cell, str):
        return cell
    if not cell.startswith(("[", "{")):
        return cell.split(separator) if separator else [cell]
    if _WITHOUT_COMMAS.fullmatch(cell):
        cell = f"[{', '.join(re.findall(_QUOTED + '|[0-9]+', cell))}]"
    if (value := decode(cell)) is not None:
        return value
    if not _WITHOUT_QUOTES.fullmatch(cell) or "..." in cell:
        return cell
    return cell[1:-1].split(separator if separator and "," not in cell else ",")


def _of_map(value: dict[Any, Any]) -> tuple[list[str | None], list[float | None]]:
    if None in value.values():  # as a struct, a map has null for the items of the other rows
        value = {item: number for item, number in value.items() if number is not None}
    if np.isnan(numbers := np.array(list(value.values()), float)).any() or numbers.ndim > 1:
        raise ValueError
    return list(map(str, value)), numbers.tolist()


def _of_list(value: Any) -> tuple[list[str | None], list[float | None]]:
    """Its entries are ids, pairs of an id and a number, or objects."""
    if not isinstance(value, list | None):
        raise TypeError
    items, numbers = [], []
    for entry in [None] if value == [] else value or ():
        if isinstance(entry, dict):
            [key, *_] = [name for name in (*ITEM_NAMES, "id", "_id") if name in entry]
            # A number under some other name may be a grade, so it is not taken for a 1.
            others = [np.nan for name, one in entry.items() if name != key and isinstance(one, int | float)]
            entry = [entry[key], *[entry[name] for name in GRADE_NAMES if name in entry], *others, None][:2]
        item, number = entry if isinstance(entry, list) else (entry, None)
        if isinstance(item, list | dict):
            raise TypeError
        items.append(None if item is None else str(item))
        numbers.append(None if number is None else float(number))
    return items, numbers


def graded(found: pl.DataFrame) -> pl.DataFrame:
    """Judgments from `pairs`. An item that is only listed has the grade 1."""
    return found.select("row", "item", value=pl.col("value").fill_null(1))


def scored(found: pl.DataFrame) -> pl.DataFrame:
    """Scores from `pairs`. A list has the best item first, whatever numbers it holds."""
    place = pl.int_range(pl.len()).cast(pl.Float64)
    return found.drop_nulls("item").select("row", "item", value=pl.when("ordered").then(-place).otherwise("value"))
