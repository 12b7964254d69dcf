"""The first pass over the rows: which labels do the columns of labels hold?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from evalreport.common.errors import RefusedError
from evalreport.core.kinds import IF_AMOUNTS
from evalreport.data.chunks.chunk import MAX_CLASSES, Chunk, Column
from evalreport.data.chunks.factors import TooManyValuesError
from evalreport.data.columns.layout import Layout
from evalreport.data.reading.source import RowSource

Counts = Counter[str | None]


def count_labels(layout: Layout, source: RowSource, columns: Sequence[Column]) -> dict[Column, Counts]:
    totals: dict[Column, Counts] = {column: Counter() for column in columns}
    for column in _overflowing(totals, MAX_CLASSES, source):
        raise RefusedError(
            f"{layout.tables[column.source].name}: column '{column.name}' has more than "
            f"{MAX_CLASSES:,} distinct values, which is the limit on classes. If it is an id or a "
            f"continuous number, name the column of labels instead; scores go under `score`. {IF_AMOUNTS}"
        )
    return totals


def count_up_to(limit: int, source: RowSource, columns: Sequence[Column]) -> dict[Column, Counts]:
    """The rows of each label, for those of the columns that have at most `limit` labels."""
    totals: dict[Column, Counts] = {column: Counter() for column in columns}
    for column in _overflowing(totals, limit, source):
        del totals[column]
    return totals


def _overflowing(totals: dict[Column, Counts], limit: int, source: RowSource) -> Iterator[Column]:
    """Adds each chunk to the totals, and yields a column as soon as it has too many labels."""
    columns = tuple(totals)
    for found in source.map(partial(_count, limit, columns), columns, placed=False):
        for column, counts in list(totals.items()):
            counts.update(found.get(column))
            if column not in found or len(counts) - (None in counts) > limit:
                yield column


def _count(limit: int, columns: Sequence[Column], chunk: Chunk) -> dict[Column, Counts]:
    found = {}
    for column in columns:
        with suppress(TooManyValuesError):
            found[column] = chunk.labels(column, limit).counts
    return found


def are_continuous(distinct_fractions: int, distinct_values: int, rows: int) -> bool:
    return bool(distinct_fractions > 20 or (distinct_fractions >= 3 and distinct_values > 0.75 * rows))
