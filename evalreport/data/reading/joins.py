"""Lines up other files with the dataset's rows, by id or by position. Joins in memory and on disk share it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.columns.slices import rows_of_part
from evalreport.data.tables import Table, is_flat

ID, ROW, _NEEDED = "id", "row", "needed"
_SHOWN = 3
_WIDE = (pl.UInt64, pl.Int128, pl.UInt128)
_Faults = tuple[int, tuple[tuple[int, str | None], ...]]
"""A number of rows, and their earliest distinct ids, each after its row."""
_MOST_COMPARED = 20
_FEWEST_TELLING = 5
"""Two columns with fewer distinct values may have as many of each by chance."""


def keyed(key: Column, part: Column | None, given: Sequence[str], chunk: Chunk) -> pl.DataFrame:
    """One table's rows as their ids and numbers, and then the `given` columns, named by place."""
    return pl.DataFrame(
        {
            ID: chunk.short_keys(replace(key, source=0)),
            ROW: pl.Series(chunk.position, dtype=pl.Int64),
            **({_NEEDED: rows_of_part(chunk, part, "test")} if part else {}),
            **{str(place): chunk.cells(Column(name, name)) for place, name in enumerate(given)},
        }
    )


def rows_of(wanted: pl.Series, distinct: pl.Series) -> Ints:
    """For each wanted id, its place among the distinct ones, or `UNMATCHED`."""
    if wanted.dtype != distinct.dtype:
        are_narrow = all(ids.dtype.is_integer() and ids.dtype not in _WIDE for ids in (wanted, distinct))
        wanted, distinct = (ids.cast(pl.Int64 if are_narrow else pl.String) for ids in (wanted, distinct))
    joined = wanted.to_frame("id").join(distinct.to_frame("id").with_row_index(), "id", "left", maintain_order="left")
    return joined["index"].cast(pl.Int64).fill_null(UNMATCHED).to_numpy()


class Matching:
    """Takes the tables in parts, each with all the rows of some ids, and judges them at the end. Threads share it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._matched: set[int] = set()
        self._faults: dict[tuple[str, int], set[_Faults]] = defaultdict(set)
        """Sets, since the dataset's own are found again for each table that is joined to it."""

    def is_model(self, source: int) -> bool:
        """Whether a file must have one row for each of the dataset's. Rows may share a label, or lack one."""
        return not (self.layout.has_target_file and source == TARGET_FILE)

    def own_key(self, source: int) -> Column:
        return self.layout.ids[0] if self.is_model(source) else self.layout.label_key or self.layout.ids[0]

    def distinct(self, source: int, rows: pl.DataFrame, may_repeat: bool = False) -> pl.DataFrame:
        """The first row of each id. All the rows without one are in the same part, so they are refused at once."""
        if (ids := rows[ID]).has_nulls():
            raise RefusedError(
                f"{self.layout.tables[source].locate(rows[ROW].filter(ids.is_null())[0])}: the id in column "
                f"'{self.layout.ids[source].name}' is missing ({counted(ids.null_count())} in all). "
                "Rows are joined on it, so every row needs one."
            )
        if ids.n_unique() == len(ids):
            return rows
        is_first = ids.is_first_distinct()
        if not may_repeat:
            self._note("repeats", source, rows, ~is_first)
        return rows.filter(is_first)

    def pick(self, source: int, own: pl.DataFrame, other: pl.DataFrame) -> Ints:
        """For each of the dataset's keyed rows, its place among the other table's, or `UNMATCHED`."""
        if is_model := self.is_model(source):
            self.distinct(0, own)
        other = self.distinct(source, other)  # if that leaves rows out, `judge` will refuse
        pick = rows_of(own[ID], other[ID])
        if is_model:
            has, unused = pick != UNMATCHED, np.ones(other.height, bool)
            unused[pick[has]] = False
            self._matched.update([source] * bool(has.any()))
            self._note("lacking", source, own, pl.Series(~has) & own.get_column(_NEEDED, default=True))
            if not self.layout.spec.filter:
                self._note("surplus", source, other, pl.Series(unused))
        return pick

    def matched(self, source: int, own: Chunk, other: Chunk) -> Ints:
        """The same for rows in memory."""
        ours = keyed(self.own_key(source), self.layout.part, (), own)
        return self.pick(source, ours, keyed(self.layout.ids[source], None, (), other))

    def judge(self, source: int) -> list[str]:
        """Refuses a file that repeats ids, lacks some of the dataset's or has others, or else gives the warnings."""
        layout, is_matched = self.layout, source in self._matched
        for table in (0, source):
            if (repeats := self._found("repeats", table))[0]:
                raise self._repeated(table, *repeats)
        ours, theirs = layout.table.name, layout.tables[source].name
        lacking, surplus = self._found("lacking", source), self._found("surplus", source)
        faults = [
            f"{counted(rows, 'id')} of {holder} not in {lacker} ({examples})"
            for (rows, _, examples), holder, lacker in ((lacking, ours, theirs), (surplus, theirs, ours))
            if rows
        ]
        if self.is_model(source) and (not is_matched or (faults and layout.spec.missing == "refuse")):
            fix = ", or set `missing: drop` to evaluate the rows that are in both" if is_matched else ""
            raise RefusedError(f"The ids do not match: {'; '.join(faults)}. Make them agree{fix}.")
        return [f"{theirs} has {counted(surplus[0])} whose id {ours} lacks, which are left out."] if surplus[0] else []

    def _repeated(self, source: int, rows: int, first: int, examples: str) -> RefusedError:
        fix = "If a column says which model each row is from, name it under the model's `by`."
        if not self.is_model(source):
            fix = "Keep one label for each, or add the column that tells the rows apart to the dataset's `id`."
        return RefusedError(
            f"{self.layout.tables[source].locate(first)}: duplicate id in column '{self.layout.ids[source].name}': "
            f"{examples} ({counted(rows, 'repeat')} in all). Files are joined on it, so it must be unique. {fix}"
        )

    def _note(self, fault: str, source: int, rows: pl.DataFrame, at_fault: pl.Series) -> None:
        faulty = rows.select(ROW, ID).filter(at_fault)
        first = faulty.filter(faulty[ID].is_first_distinct()).head(_SHOWN).cast({ID: pl.String})
        self._faults[fault, source].add((faulty.height, tuple(first.rows())))

    def _found(self, fault: str, source: int) -> tuple[int, int, str]:
        """How many rows have a fault, the first of them, and the earliest ids."""
        parts = self._faults[fault, source]
        first = sorted((row for _, rows in parts for row in rows), key=lambda row: row[0])
        examples = listed([*dict.fromkeys(key for _, key in first)][:_SHOWN])
        return sum(rows for rows, _ in parts), first[0][0] if first else 0, examples


def in_step(layout: Layout, own: Block, other: Block, source: int) -> Ints | None:
    """For each of the dataset's rows, its row (None: the same) in a file that has all, or those the filter keeps."""
    passing = np.ones(len(own.frame), bool) if len(own.frame) == len(other.frame) else own.table.passing().to_numpy()
    if len(passing) == len(other.frame):
        _refuse_unlike_gaps(own.table, other.table, len(other.frame))
        rows = None if len(own.frame) == len(other.frame) else np.flatnonzero(passing)
        _refuse_another_order(layout, other, source, rows)
        return rows
    skipped = [place for table in (own.table, other.table) for _, place in table.skipped()]
    hint = f" Empty rows do not count, such as {skipped[0]}." if skipped else ""
    filtered = f" ({len(own.frame):,} after its filter)" if len(own.frame) < len(passing) else ""
    advice = "Give the dataset an `id` that both hold."
    if layout.spec.read.lines or any(spec.read.lines for spec in layout.config.models.values()):
        advice = "A file of lines needs exactly one for each text, and an empty line counts, even at the end."
    raise RefusedError(
        f"{other.table.name} has {counted(len(other.frame))} and {own.table.name} has {len(passing):,}{filtered}, "
        f"so they cannot be matched by position.{hint} {advice}"
    )


def _refuse_another_order(layout: Layout, other: Block, source: int, rows: Ints | None) -> None:
    """The sign is a column of both files that holds the same values in different rows."""
    given = {one.name: model for model, own in layout.outputs.items() for one in own.values() if one.source == source}
    if all(layout.config.models[model].match == "position" for model in given.values()):
        return
    target = layout.target.name if layout.target else None
    signs, numberings, truth_agrees = list[str](), list[str](), False
    for name, ours, theirs in _shared_columns(layout.table, other.table, given):
        is_key = ours.is_unique().all()
        if ours.equals(placed := theirs if rows is None else theirs.gather(rows)):
            if is_key and not _counts_rows(ours):
                return
            truth_agrees |= name == target
        elif is_key and ours.is_in(theirs.implode()).all():
            (numberings if _counts_rows(ours) or _counts_rows(theirs) else signs).append(name)
        elif (name == target or ours.n_unique() >= _FEWEST_TELLING) and ours.sort().equals(placed.sort()):
            signs.append(name)
    for name in signs if truth_agrees else numberings + signs:  # Two files may number the same rows apart.
        raise RefusedError(
            f"{other.table.name} is matched by position, but its column '{name}' has the values of {layout.table.name} "
            "in another order. Set the dataset's `id` to a column that names the rows in both files. If the rows "
            "are in step all the same, set `match: position` on the model."
        )


def _shared_columns(own: Table, other: Table, given: Collection[str]) -> Iterator[tuple[str, pl.Series, pl.Series]]:
    """The name of each, and its values in both files as text."""
    pairs = {name: found for name in own.columns if (found := other.find(name)) and found not in given}
    if not (pairs := dict(list(pairs.items())[:_MOST_COMPARED])):
        return
    try:
        ours, theirs = Block(own, own.read(list(pairs))), Block(other, other.read(list(pairs.values())))
    except RefusedError:  # only some files of a folder have the column, and the config does not need it
        return
    for name, found in pairs.items():
        if is_flat(ours.cells(name).dtype) and is_flat(theirs.cells(found).dtype):
            yield name, ours.keys(name).cast(pl.String), theirs.keys(found).cast(pl.String)


def _counts_rows(keys: pl.Series) -> bool:
    return bool((keys.cast(pl.Int64, strict=False).diff().slice(1).fill_null(0) == 1).all())


def _refuse_unlike_gaps(own: Table, other: Table, rows: int) -> None:
    """Skipping a missing value in each file keeps their lengths equal, and shifts the rows in between."""
    if not (theirs := other.skipped()) or not (ours := own.skipped()):
        return
    inner = [[before for before, _ in gaps if before < rows] for gaps in (ours, theirs)]
    if inner[0] != inner[1]:
        raise RefusedError(
            f"{own.name} and {other.name} are matched by position, but have empty rows in different places, "
            f"starting at {ours[0][1]} and {theirs[0][1]}. If those are missing values, the rows are out of step "
            "without them. Give the dataset an `id` that both hold, or delete the empty rows if they mean nothing."
        )


def first_difference(chunk: Chunk, first: Column, second: Column) -> int | None:
    """The first row that both columns' tables have, and in which the columns differ."""
    left, right = (chunk.keys(one) if is_flat(chunk.dtype(one)) else chunk.cells(one) for one in (first, second))
    if left.dtype != right.dtype:
        left, right = left.cast(pl.String), right.cast(pl.String)
    differ = left.ne_missing(right).to_numpy()
    for pick in (chunk.picks[first.source], chunk.picks[second.source]):
        differ = differ if pick is None else differ & (pick != UNMATCHED)
    return int(differ.argmax()) if differ.any() else None


def refuse_unlike_twins(twins: Iterable[tuple[Column, Column]], chunk: Chunk) -> None:
    for first, second in twins:
        if (row := first_difference(chunk, first, second)) is not None:
            raise RefusedError(
                f"{chunk.locate(second, row)}: the slice column '{second.name}' has '{chunk.cells(second)[row]}', "
                f"where {chunk.blocks[first.source].table.name} has '{chunk.cells(first)[row]}'. Every model is judged "
                "on the same slices, so give the column another name in one of the files."
            )
