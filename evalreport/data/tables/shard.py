"""One of the files that make up a table, or its only query or frame."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.data.tables.names import Names
from evalreport.data.tables.reader import PLACE, Reader


class Shard:
    """Finds a reader's columns by name, and adds those that `key=value` folders give."""

    def __init__(self, reader: Reader, partitions: Mapping[str, str | None] | None = None) -> None:
        self.reader, self.partitions = reader, partitions or {}
        self.columns = [*dict.fromkeys([*reader.columns, *self.partitions])]
        self._names = Names([*reader.positions, *self.partitions])

    def find(self, column: str) -> str | None:
        """The name that this shard has for a column. A name that several columns have is refused."""
        if (name := self._names.find(column)) in self.reader.repeated:
            first, second = self.reader.repeated[name]
            raise RefusedError(
                f"{self.reader.name}: duplicate header: columns {first + 1} and {second + 1} are both named '{name}'. "
                "Rename one, or name the columns with `read.header` if this row is data."
            )
        return name

    def _own_name(self, column: str) -> str:
        if (name := self.find(column)) is None:
            raise RefusedError(
                f"{self.reader.name} has no column '{column}'.{did_you_mean(column, self.columns)} "
                "Every file of a table needs the columns that are used."
            )
        return name

    def positions(self, columns: Iterable[str]) -> list[int]:
        """The positions to read for these columns. There is always at least one, since rows must be counted."""
        known = self.reader.positions
        needed = {known[name] for name in map(self._own_name, columns) if name in known}
        return sorted(needed) or [min(known.values())]

    def column(self, block: pl.DataFrame, column: str) -> pl.Series:
        name = self._own_name(column)
        if name in self.reader.positions:
            return block.get_column(str(self.reader.positions[name]))
        return pl.repeat(self.partitions[name], block.height, dtype=pl.String, eager=True)

    def locate(self, block: pl.DataFrame, first_row: int, row: int) -> str:
        return self.describe(block[PLACE][row] if PLACE in block.columns else first_row + row + 1)

    def describe(self, place: int) -> str:
        return f"{self.reader.name}, {self.reader.unit} {place}"


def united_columns(shards: Sequence[Shard]) -> tuple[str, ...]:
    columns = dict.fromkeys(shards[0].columns)
    for shard in shards[1:]:
        if new := [name for name in shard.columns if name not in columns]:
            known = Names(columns)
            columns |= dict.fromkeys(name for name in new if known.find(name) is None)
    return tuple(columns)


def stacked(frames: list[pl.DataFrame], columns: Sequence[str]) -> pl.DataFrame:
    """One frame with these names. Where types differ between files, numbers widen and the rest is text."""
    if all(frame.dtypes == frames[0].dtypes for frame in frames[1:]):
        whole = pl.concat(frames)
    else:
        mixed = [
            name
            for name in frames[0].columns
            if len(kinds := {frame[name].dtype for frame in frames} - {pl.Null()}) > 1
            and not all(kind.is_numeric() for kind in kinds)
        ]
        whole = pl.concat([frame.cast(dict.fromkeys(mixed, pl.String)) for frame in frames], how="vertical_relaxed")
    return whole.rename(dict(zip(whole.columns, columns, strict=True))) if columns else whole.drop("*")
