"""Unpacks a column that holds all of a row's scores: lists, maps, Spark vectors, or any of these as text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats
from evalreport.data.tables.cells.nested import decoded

_MOST_SCORES = 250_000_000
_SPARK_FIELDS = {"type", "size", "indices", "values"}
_LIST_OF_LISTS = r"^\[\s*[\[(].*[\])],\s*[\[(]"
_SPARSE_TEXT = r"^\((\d+), ?(\[[^\]]*\]), ?(\[[^\]]*\])\)$"


class UnpackingError(Exception):
    """The message says what the column holds instead of scores."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class Packed:
    keys: Sequence[str]
    """The keys of the maps, or the places in the lists from '0'."""
    named: bool
    """Whether the cells are maps."""
    scores: Floats
    """Keys by rows, with NaN where a row has no such score."""

    def of(self, key: str) -> Floats:
        place = self._places.get(key)
        found = np.full(self.scores.shape[1], np.nan) if place is None else self.scores[place]
        return np.where(np.isnan(found), self._left_out, found) if self.named else found

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}

    @cached_property
    def _left_out(self) -> Floats:
        """A map may list only its best classes. The others have probability 0, or else rank last."""
        lowest = np.fmin.reduce(self.scores, axis=0, initial=np.nan)
        return np.where(lowest < 0, -np.inf, np.where(np.isnan(lowest), np.nan, 0))


def unpack(cells: pl.Series) -> Packed:
    cells = cells.cast(pl.String).str.strip_chars().replace("", None) if _is_text(cells) else cells
    if not (_is_text(cells) and cells.str.contains(_LIST_OF_LISTS).any()):
        with suppress(pl.exceptions.PolarsError):
            return _unpack(_decoded(cells) if _is_text(cells) else cells)
    return _row_by_row(cells)


def _is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical)


def _row_by_row(cells: pl.Series) -> Packed:
    """The slow way, for the forms that polars cannot parse."""
    places: dict[str, int] = {}
    found = []
    for row, (absent, value) in enumerate(zip(cells.is_null(), _values(cells), strict=True)):
        try:
            for key, score in () if absent else _by_class(value):
                if isinstance(key, float):
                    raise TypeError
                found.append((places.setdefault(str(key), len(places)), row, np.nan if score is None else float(score)))
        except (TypeError, ValueError, KeyError):
            raise UnpackingError("is not a list of numbers, or a map from class to number, in every row", row) from None
    scores = _blank(len(places), len(cells))
    for place, row, score in found:
        scores[place, row] = score
    return Packed(list(places), True, scores)


def _values(cells: pl.Series) -> Iterator[Any]:
    """Decodes a few cells at a time, since `init` tries every nested column, and most fail in their first row."""
    for start in range(0, len(cells), 1000):
        yield from decoded(cells.slice(start, 1000))


def _by_class(value: Any) -> Iterable[Any]:
    """Each class with its score."""
    match value:
        case {"labels": list(labels), "scores": list(scores)}:
            return zip(labels, scores, strict=True)
        case dict():
            return value.items()
        case [[dict(), *_] as records]:
            return _by_class(records)
        case [dict(), *_]:
            return [sorted(dict(record).values(), key=lambda item: isinstance(item, float)) for record in value]
        case list() if all(isinstance(pair, list) for pair in value):
            return value
    raise TypeError


def _unpack(cells: pl.Series) -> Packed:
    if cells.null_count() == len(cells):
        return Packed((), False, np.zeros((0, len(cells))))
    dtype = cells.dtype
    if isinstance(dtype, pl.Struct):
        fields = cells.struct.unnest()
        if {"type", "values"} <= set(fields.columns) <= _SPARK_FIELDS:
            return _spark_vectors(fields)
        if any(field.dtype.is_nested() for field in fields):
            return _row_by_row(cells)
        return Packed(fields.columns, True, np.array([field.cast(pl.Float64).to_numpy() for field in fields]))
    if isinstance(dtype, pl.Map):
        return _pairs(cells.map.entries())
    if not isinstance(dtype, pl.List | pl.Array):
        raise UnpackingError("holds one value in each row. The positive class's score goes under `score`")
    lists = cells.arr.to_list() if isinstance(dtype, pl.Array) else cells
    if isinstance(dtype.inner, pl.Struct):
        return _pairs(lists)
    lengths = lists.list.len().fill_null(0).to_numpy()
    width = _width(lengths)
    scores = np.full((width, len(lists)), np.nan)
    scores[:, lengths > 0] = _items(lists).cast(pl.Float64).to_numpy().reshape(-1, max(width, 1)).T[:width]
    return Packed([str(place) for place in range(width)], False, scores)


def _decoded(text: pl.Series) -> pl.Series:
    """JSON, or what Python, NumPy and Spark print."""
    if text.str.contains(":", literal=True).any() and text.str.contains("{", literal=True).any():
        as_json = text.str.replace_all("'", '"', literal=True).str.replace_all(r"np\.float\d+\(([^)]*)\)", "$1")
        return text.zip_with(text.str.contains('{"', literal=True), as_json).str.json_decode(infer_schema_length=None)
    if not text.str.contains(r"[\[({]").any():
        return text
    size, indices, values = text.str.extract_groups(_SPARSE_TEXT).struct.unnest()
    values = _numbers(values.zip_with(size.is_not_null(), text))
    if size.null_count() == len(size):
        return values
    fields = {"type": size.is_null(), "size": size, "indices": _numbers(indices), "values": values}
    return pl.DataFrame(fields).to_struct()


def _numbers(text: pl.Series) -> pl.Series:
    bare = text.str.replace_all(r"[\w.]+\(|,\s*\w+=[^,)]+", "")
    return bare.str.extract_all(r"[^\s,\[\](){}]+").cast(pl.List(pl.Float64))


def _items(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _width(lengths: np.ndarray) -> int:
    """The length that all the lists share. An empty list counts as a missing value."""
    width = int(lengths[(lengths > 0).argmax()])
    unlike: Bools = (lengths > 0) & (lengths != width)
    if unlike.any():
        row = int(unlike.argmax())
        raise UnpackingError(f"has {lengths[row]} scores here, and {width} in earlier rows", row)
    return width


def _blank(keys: int, rows: int) -> Floats:
    if keys * rows > _MOST_SCORES:
        raise UnpackingError(
            f"has scores for {keys:,} classes in {rows:,} rows, and the limit is {_MOST_SCORES:,} scores"
        )
    return np.full((keys, rows), np.nan)


def _pairs(lists: pl.Series) -> Packed:
    """Lists of a class and its score, such as [{"label": "cat", "score": 0.9}]."""
    fields = _items(lists).struct.unnest().get_columns()
    if len(fields) != 2 or any(field.dtype.is_nested() for field in fields):
        raise UnpackingError("holds lists of records, where each record should have just a class and its score")
    keys, values = sorted(fields, key=lambda field: field.dtype.is_float())
    keys = keys.cast(pl.String).fill_null("")
    names = keys.unique(maintain_order=True)
    scores = _blank(len(names), len(lists))
    rows = np.repeat(np.arange(len(lists)), lists.list.len().fill_null(0).to_numpy())
    scores[keys.cast(pl.Enum(names)).to_physical().to_numpy(), rows] = values.cast(pl.Float64).to_numpy()
    return Packed(names.to_list(), True, scores)


def _spark_vectors(fields: pl.DataFrame) -> Packed:
    """Type 1 is dense. Type 0 is sparse: it has a size, and the indices of the values that are not 0."""
    sparse = (fields["type"].cast(pl.Int8) == 0).fill_null(False).to_numpy()
    counts = fields["values"].list.len().fill_null(0).to_numpy().astype(np.int64)
    lengths, rows = counts.copy(), np.repeat(np.arange(len(fields)), counts)
    places = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    if sparse.any():
        lengths[sparse] = fields["size"].filter(sparse).cast(pl.Int64).fill_null(0).to_numpy()
        indices = _items(fields["indices"].filter(sparse)).cast(pl.Int64).fill_null(-1).to_numpy()
        if len(indices) != counts[sparse].sum() or np.any((indices < 0) | (indices >= lengths.max())):
            raise UnpackingError("holds a sparse vector whose indices do not fit its size and values")
        places[sparse[rows]] = indices
    scores = _blank(_width(lengths), len(fields))
    scores[:, lengths > 0] = 0
    scores[places, rows] = _items(fields["values"]).cast(pl.Float64).to_numpy()
    return Packed([str(place) for place in range(len(scores))], False, scores)
