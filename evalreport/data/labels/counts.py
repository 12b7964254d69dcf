"""The first pass over the rows: which labels do the columns of labels hold?"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.core.kinds import IF_AMOUNTS
from evalreport.data.chunks.chunk import MAX_CLASSES, Chunk, Column
from evalreport.data.chunks.factors import TooManyValuesError
from evalreport.data.columns.layout import Layout
from evalreport.data.reading.source import RowSource
from evalreport.data.spelling import is_fraction, is_integer, is_number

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


def are_codes(numbers: Collection[str]) -> bool:
    """Whole numbers from about 0, with few gaps."""
    if not all(map(is_integer, numbers)):
        return False
    low, high = min(codes := list(map(int, numbers))), max(codes)
    return -2 <= low <= 1 and high - low < 2 * len(codes)


def look_like_amounts(counts: Mapping[str, int]) -> bool:
    """Numbers that are probably not codes. Codes run from 0 or 1 with few gaps, and each has several rows."""
    if len(counts) <= 20 or not all(map(is_number, counts)):
        return False
    values = sorted(counts, key=float)
    rows = np.array([counts[value] for value in values], dtype=float)
    if float(values[0]) not in (0, 1) or float(values[-1]) > 1.05 * len(values) or rows.mean() < 3:
        return True
    # Neighbouring amounts are about as common as each other, which neighbouring codes have no reason to be.
    spread = np.square(np.sqrt(rows) - np.sqrt(rows).mean()).sum()
    return bool(rows.max() > 5 * rows.min() and np.square(np.diff(np.sqrt(rows))).sum() < spread)


def separator_of_tags(labels: Collection[str]) -> str | None:
    """The mark in labels such as `a|b`, if their parts combine freely, as those of `Salem, OR` do not."""
    for mark in "|;,":
        split = [[part.strip() for part in label.split(mark)] for label in labels]
        uses = Counter(part for parts in split for part in parts)
        if mark == "," and all(map(is_number, uses)) and max(map(len, split), default=0) == 2:
            continue  # decimal commas
        several = [parts for parts in split if len(parts) > 1]
        first, later = {parts[0] for parts in split}, {part for parts in several for part in parts[1:]}
        if first & later and 2 * sum(all(uses[part] > 1 for part in parts) for parts in several) > len(several):
            return mark
    return None


def refuse_continuous(counts: Mapping[str, int], start: str, fix: str) -> None:
    fractions, rows = [label for label in counts if is_fraction(label)], sum(counts.values())
    if are_continuous(len(fractions), len(counts), rows):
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
