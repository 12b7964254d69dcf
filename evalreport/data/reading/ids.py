"""Matches ids, and words what is wrong with them. A join in memory and a streamed one share both."""

from dataclasses import dataclass

import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.data.chunks.chunk import UNMATCHED
from evalreport.data.columns.layout import TARGET_FILE, Layout

_SHOWN = 3
_WIDE = (pl.UInt64, pl.Int128, pl.UInt128)


@dataclass(frozen=True)
class Faults:
    """Some rows of a table. Those of its parts add up, in any order."""

    count: int = 0
    first: tuple[tuple[int, str | None], ...] = ()
    """The earliest distinct ids, each after its row."""

    @staticmethod
    def of(ids: pl.Series, at_fault: pl.Series, rows: pl.Series | None = None) -> "Faults":
        """`rows` has each id's row, rising, unless the ids are all of the table's."""
        places = at_fault.arg_true()
        first = places.filter(ids.gather(places).is_first_distinct()).head(_SHOWN)
        shown = zip(first if rows is None else rows.gather(first), ids.gather(first).cast(pl.String), strict=True)
        return Faults(len(places), tuple(shown))

    def __add__(self, other: "Faults") -> "Faults":
        earliest: dict[str | None, int] = {}
        for row, key in sorted([*self.first, *other.first], key=lambda fault: fault[0]):
            earliest.setdefault(key, row)
        return Faults(self.count + other.count, tuple((row, key) for key, row in earliest.items())[:_SHOWN])

    @property
    def examples(self) -> str:
        return listed([key for _, key in self.first])


def rows_of(wanted: pl.Series, distinct: pl.Series) -> Ints:
    """For each wanted id, its place among the distinct ones, or `UNMATCHED`."""
    if wanted.dtype != distinct.dtype:
        are_narrow = all(ids.dtype.is_integer() and ids.dtype not in _WIDE for ids in (wanted, distinct))
        wanted, distinct = (ids.cast(pl.Int64 if are_narrow else pl.String) for ids in (wanted, distinct))
    joined = wanted.to_frame("id").join(distinct.to_frame("id").with_row_index(), "id", "left", maintain_order="left")
    return joined["index"].cast(pl.Int64).fill_null(UNMATCHED).to_numpy()


def refuse_absent(layout: Layout, source: int, absent: Faults) -> None:
    if absent.count:
        raise RefusedError(
            f"{layout.tables[source].locate(absent.first[0][0])}: the id in column '{layout.ids[source].name}' is "
            f"missing ({counted(absent.count)} in all). Rows are joined on it, so every row needs one."
        )


def refuse_repeats(layout: Layout, source: int, repeats: Faults) -> None:
    if not repeats.count:
        return
    fix = "If a column says which model each row is from, name it under the model's `by`."
    if layout.has_target_file and source == TARGET_FILE:
        fix = "Keep one label for each, or add the column that tells the rows apart to the dataset's `id`."
    raise RefusedError(
        f"{layout.tables[source].locate(repeats.first[0][0])}: duplicate id in column '{layout.ids[source].name}': "
        f"{repeats.examples} ({counted(repeats.count, 'repeat')} in all). Files are joined on it, so it must be "
        f"unique. {fix}"
    )


def judge_match(layout: Layout, source: int, lacking: Faults, surplus: Faults, any_matched: bool) -> list[str]:
    """Refuses a model's file that lacks some of the dataset's ids or has others, or else gives the warnings."""
    ours, theirs = layout.table.name, layout.tables[source].name
    surplus = Faults() if layout.spec.filter else surplus
    if not any_matched or (layout.spec.missing == "refuse" and lacking.count + surplus.count):
        faults = [
            f"{counted(ids.count, 'id')} of {holder} not in {lacker} ({ids.examples})"
            for ids, holder, lacker in ((lacking, ours, theirs), (surplus, theirs, ours))
            if ids.count
        ]
        fix = ", or set `missing: drop` to evaluate the rows that are in both" if any_matched else ""
        raise RefusedError(f"The ids do not match: {'; '.join(faults)}. Make them agree{fix}.")
    return [f"{theirs} has {counted(surplus.count)} whose id {ours} lacks, which are left out."] * bool(surplus.count)
