"""Decides from `engine.memory` whether a dataset is held whole, and how large its chunks are if not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.common.resources import Resources
from evalreport.common.threads import CORES
from evalreport.data.chunks.chunk import Column, names_in
from evalreport.data.columns.layout import Layout

_BYTES_A_CELL = 32  # as read, as parsed and as encoded
_BYTES_A_MODEL = 60  # what the engine needs for a row
_COPIES_OF_LONG_CELLS = 3
_BYTES_TO_PAIR = 100  # for each row that is matched on its id
_MOST_ROWS = 1 << 20
_MOST_BYTES = 1 << 29
_FEWEST_ROWS = 64
_MOST_AT_ONCE = 8  # more threads would only wait for the interpreter lock
_PIECES_FOR_WORKERS = 8
_GROUPS_IN_MEMORY = 6  # a chunk may span two, and the last one read is not freed at once
_NEGLIGIBLE_BYTES = 64 << 20  # beside what the libraries take


@dataclass(frozen=True)
class Work:
    """What is to be done with a dataset's rows."""

    columns: Sequence[Column]
    models: int
    obstacle: str | None = None
    """What needs all the rows at once."""
    cells: int = 0
    """How many numbers a row holds beyond one for each column."""
    runs_models: bool = False
    """Whether saved models or functions are given the rows."""
    predicts_amounts: bool = False
    """Whether the target and the predictions are read only as numbers."""
    calls_functions: bool = False


class CrowdedError(Exception):
    """The rows have turned out to be far larger than their start suggested."""


class Budget:
    def __init__(self, layout: Layout, work: Work, resources: Resources) -> None:
        self._layout, self._resources, self._room = layout, resources, resources.room
        self._obstacle = work.obstacle or _obstacle(layout)
        columns = list(dict.fromkeys(work.columns))
        self._read = counted(len(columns), "column")
        self._group_room = max(resources.memory // _GROUPS_IN_MEMORY, _NEGLIGIBLE_BYTES)
        self.text_bytes = max(self._room // 32, _NEGLIGIBLE_BYTES // 32)
        """How much text one chunk may hold."""
        tables = layout.tables[: len(layout.tables) - len(layout.members)]
        names = [names_in(columns, source) for source in range(len(tables))]
        self._bulks = [table.bulk(own, self._group_room) for table, own in zip(tables, names, strict=True)]
        self._widths = [
            _BYTES_A_CELL * len(own) + _long_cells(bulk.row_bytes, len(own))
            for own, bulk in zip(names, self._bulks, strict=True)
        ]
        """By table, the bytes for one of its rows, with what the engine makes of it."""
        for_a_model = _BYTES_A_MODEL + _BYTES_A_CELL * work.cells // work.models
        self._widths[0] += for_a_model * (work.models - len(layout.members))
        for source, _ in {(member.source, member.model.partition("[")[0]) for member in layout.members.values()}:
            self._widths[source] += for_a_model + _BYTES_TO_PAIR  # each row of a long table is one model's
        self._rows = [table.estimated_rows() for table in tables]
        self._rows[0] += layout.training.estimated_rows() if layout.training else 0
        self._spent = 0

    def holds_whole(self) -> bool:
        needed = sum(rows * width for rows, width in zip(self._rows, self._widths, strict=True))
        needed += 2 * max(bulk.group_bytes for bulk in self._bulks)
        if self._obstacle and needed // 2 > self._room:
            raise self._refusal(f"About {counted(self._rows[0])} of {self._read} take {needed / 2e6:,.0f} MB")
        return bool(self._obstacle) or (not self._resources.workers and needed <= self._room // 2)

    def spend(self, source: int, frame: pl.DataFrame) -> None:
        """Told of each block of text that is read whole, since its size was judged by the start of the file."""
        self._spent += self._bytes(source, frame)
        if self._spent // (2 if self._obstacle else 1) > max(self._room, _NEGLIGIBLE_BYTES):
            if self._obstacle:
                raise self._refusal(f"Its {self._read} take more than {self._spent / 2e6:,.0f} MB")
            raise CrowdedError

    def of_few_ids(self, source: int, pieces: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
        """The rows of one part of a table, which cannot be divided any further."""
        held, size = [], 0
        for piece in pieces:
            held.append(piece)
            size += self._bytes(source, piece) if self._layout.members else _BYTES_TO_PAIR * piece.height
            if size > max(self._room, _NEGLIGIBLE_BYTES):
                raise RefusedError(
                    f"{self._layout.where('id')}: so many rows of {self._layout.tables[source].name} share an id, or "
                    "have none, that they cannot be paired within `engine.memory`. Check the id, or raise the memory."
                )
        return held

    def _bytes(self, source: int, frame: pl.DataFrame) -> int:
        return frame.height * self._widths[source] + _long_cells(
            int(frame.estimated_size()), frame.height * frame.width
        )

    def chunks(self) -> tuple[int, int]:
        """The rows of a chunk, and how many chunks may be worked on at a time."""
        group = max(self._bulks, key=lambda bulk: bulk.group_bytes)
        if group.group_bytes > self._group_room:
            enough = -(-_GROUPS_IN_MEMORY * group.group_bytes // 10**6)
            fitting = group.group_rows * self._group_room // (2 * group.group_bytes)
            raise RefusedError(
                f"{group.file} has a row group of {counted(group.group_rows)}, in which the columns that are used take "
                f"{group.group_bytes / 1e6:,.0f} MB. A row group is read whole, and may take a sixth of "
                f"`engine.memory`. Raise that to {enough}MB, or save the file with smaller groups, such as "
                f"`row_group_size={fitting:_}` in pandas and polars."
            )
        width = sum(self._widths)
        share = max(6, 3 * self._resources.processes)  # all the chunks in use take a third of the memory
        rows = min(_MOST_ROWS, min(self._room // share, _MOST_BYTES) // width)
        # A chunk unpacks every row group that it touches, so one that would be cut up many times is taken whole.
        for_one = (self._room // 3 + self._resources.memory // _GROUPS_IN_MEMORY) // self._resources.processes
        if 2 * rows < group.group_rows <= min(_MOST_ROWS, for_one // width):
            rows = group.group_rows
        if self._resources.workers:
            rows = min(rows, -(-self._rows[0] // _PIECES_FOR_WORKERS))
        rows = max(rows, _FEWEST_ROWS)
        at_once = min(self._room // 3 // (rows * width), self._group_room // (group.group_bytes + 1))
        return rows, max(1, min(at_once, CORES, _MOST_AT_ONCE))

    def _refusal(self, size: str) -> RefusedError:
        return RefusedError(
            f"{self._layout.where()}: {self._obstacle} cannot stream: it needs all the rows in memory. {size}, and "
            f"`engine.memory` leaves {self._room / 1e6:,.0f} MB for them. Raise it, use fewer rows, or evaluate "
            "prediction columns of CSV or Parquet tables, joined on an `id` if there are several."
        )


def _obstacle(layout: Layout) -> str | None:
    if layout.members and layout.label_key not in (None, layout.id):
        return "joining labels to a long table on a part of its id"
    if not layout.table.streams:
        return "this file format"
    return "joining a model's own file by position" if len(layout.tables) > 1 and not layout.ids else None


def _long_cells(size: int, cells: int) -> int:
    """What long texts and lists take beyond the allowance for a cell."""
    return _COPIES_OF_LONG_CELLS * max(0, size - cells * _BYTES_A_CELL)
