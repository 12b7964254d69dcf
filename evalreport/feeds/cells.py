"""What a kind of task is given to read: the columns of a dataset or of a model, by the keys that name them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.chunks.extracting import extracted
from evalreport.data.columns.layout import Key, several
from evalreport.data.tables.cells.nested import decoded

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class Cells:
    """Some units' cells. `cells["target"]` is the column that the key `target` names, as a polars Series."""

    name: str
    """The dataset's or the model's."""
    keys: Any
    """The kind's own keys of that dataset or model."""
    columns: Mapping[Key, Column]
    settled: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Task` that the kind has settled, such as `classes` and `details`."""
    dataset: "Cells | None" = None
    """Beside a model's cells, the dataset's for the same units."""
    chunk: Chunk | None = None
    replies: pl.Series | None = None
    """What a function returned. It stands for the key `prediction`."""
    spec: Any = None
    """Of a dataset's cells, all its keys, such as `classes` and `labels`."""

    def __len__(self) -> int:
        return len(self._chunk)

    def __contains__(self, key: str) -> bool:
        return key in self.columns or bool(self.several(key)) or (key == "prediction" and self.replies is not None)

    def __getitem__(self, key: Key) -> pl.Series:
        """A file without types gives text, and null for an empty cell. Any `extract` has been applied."""
        if key == "prediction" and self.replies is not None:
            return self.replies
        column = self.columns[key]
        cells = self._chunk.cells(column)
        return extracted(cells, column.extract) if column.extract else cells

    def numbers(self, key: Key) -> Floats:
        """Float64, with NaN for an empty cell. Text that is no number is refused with its line."""
        if key == "prediction" and self.replies is not None:
            return self.replies.cast(pl.Float64).to_numpy()
        return self._chunk.numbers(self.columns[key])

    def values(self, key: Key) -> list[Any]:
        """Python values, in which a cell that is written as a list or a map is one."""
        return decoded(self[key])

    def several(self, key: str) -> list[str]:
        """The classes or levels of the columns that a pattern or a map names. Each is read as `cells[key, name]`."""
        return list(several(self.columns, key))

    def once(self, name: Hashable, work: Callable[[], Found]) -> Found:
        """The result of some work on these units, which is done only once for the truth and all the models."""
        return self._chunk.once(("kind", name), work)

    def refusal(self, key: Key, unit: int, reason: str) -> RefusedError:
        """The error to raise about one cell. It starts with the file and the line."""
        if (column := self.columns.get(key)) is None:
            return RefusedError(f"The reply of '{self.name}' to row {self._chunk.position[unit] + 1:,} {reason}")
        return RefusedError(f"{self._chunk.locate(column, unit)}: the value of '{column.name}' {reason}")

    def of(self, chunk: Chunk, replies: pl.Series | None = None) -> "Cells":
        dataset = None if self.dataset is None else self.dataset.of(chunk)
        return replace(self, chunk=chunk, replies=replies, dataset=dataset)

    @property
    def _chunk(self) -> Chunk:
        assert self.chunk is not None
        return self.chunk
