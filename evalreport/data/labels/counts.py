"""The first pass over the rows: which labels do some columns hold?"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.chunks.factors import TooManyValuesError
from evalreport.data.reading.source import RowSource

Counts = Counter[str | None]


def count_labels(
    source: RowSource, columns: Sequence[Column], limit: int, refuse: Callable[[Column], None] = lambda column: None
) -> dict[Column, Counts]:
    """The rows of each label. A column with more than `limit` labels is left out, unless `refuse` raises."""
    totals: dict[Column, Counts] = {column: Counter() for column in columns}
    for found in source.map(partial(_count, limit, tuple(totals)), tuple(totals)):
        for column, counts in list(totals.items()):
            counts.update(found.get(column))
            if column not in found or len(counts) - (None in counts) > limit:
                refuse(column)
                del totals[column]
    return totals


def _count(limit: int, columns: Sequence[Column], chunk: Chunk) -> dict[Column, Counts]:
    found = {}
    for column in columns:
        with suppress(TooManyValuesError):
            found[column] = chunk.labels(column, limit).counts
    return found
