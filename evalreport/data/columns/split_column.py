"""Reads the column that says which rows train and which test."""

from evalreport.common.arrays import Bools
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.chunks.factors import TooManyValuesError


def rows_of_part(chunk: Chunk, column: Column, part: str) -> Bools:
    fix = "Every row needs 'train' or 'test' there; leave out other rows with `filter`."
    try:
        parts = chunk.labels(column).map(lambda label: (label or "").lower())
    except TooManyValuesError:
        raise RefusedError(f"{chunk.locate(column, 0)}: '{column.name}' is no split column. {fix}") from None
    if others := frozenset(parts.counts) - {"train", "test"}:
        row = int(parts.among(others).argmax())
        value = chunk.series(column)[row]
        said = "is empty" if value is None else f"says '{value}'"
        raise RefusedError(f"{chunk.locate(column, row)}: the split column '{column.name}' {said}. {fix}")
    return parts.among(frozenset([part]))
