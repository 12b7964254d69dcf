"""The first pass over the rows: which labels do the columns of labels hold?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from evalreport.data.chunk import MAX_CLASSES, Chunk, Column
from evalreport.data.factors import TooManyValuesError
from evalreport.data.labels import counted, is_fraction, listed
from evalreport.data.roles import Layout
from evalreport.data.source import Source
from evalreport.errors import RefusedError

Counts = Counter[str | None]


def take_census(layout: Layout, source: Source, columns: Sequence[Column]) -> dict[Column, Counts]:
    census: dict[Column, Counts] = {column: Counter() for column in columns}
    for found in source.map(partial(_count, tuple(census)), columns):
        for column, counts in found.items():
            census[column].update(counts or {})
            if counts is None or len(census[column]) - (None in census[column]) > MAX_CLASSES:
                raise RefusedError(
                    f"{layout.tables[column.source].name}: column '{column.name}' has more than "
                    f"{MAX_CLASSES:,} distinct values, which is the limit on classes. If it is an id or a "
                    "continuous number, name the column of labels instead; scores go under `score`."
                )
    return census


def _count(columns: Sequence[Column], chunk: Chunk) -> dict[Column, Counts | None]:
    found: dict[Column, Counts | None] = {}
    for column in columns:
        try:
            found[column] = chunk.labels(column).counts
        except TooManyValuesError:
            found[column] = None
    return found


def refuse_continuous(counts: Mapping[str, int], start: str, fix: str) -> None:
    fractions = [label for label in counts if is_fraction(label)]
    rows = sum(counts.values())
    if len(fractions) > 20 or (len(fractions) >= 3 and len(counts) > 0.75 * rows):
        raise RefusedError(
            f"{start} holds continuous numbers, not classes: {counted(len(counts), 'distinct value')} in "
            f"{counted(rows)}, such as {listed(fractions[:3])}. {fix}"
        )


def refuse_ids(counts: Mapping[str, int], start: str, fix: str) -> None:
    rows = sum(counts.values())
    if rows >= 20 and len(counts) > 0.95 * rows:
        raise RefusedError(
            f"{start} looks like an id or a continuous number, not classes: it has {len(counts):,} distinct "
            f"values in {counted(rows)}, such as {listed(list(counts)[:3])}. {fix}"
        )
