"""Delta tables, through deltalake's own engine: polars knows no column mapping, and may miss deleted rows."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.reader import FileFormat, placed


class Delta(FileFormat):
    """The newest version when it was opened. Workers are sent their rows, so all see that one."""

    unsent = ("_version",)

    def _open(self) -> list[str]:
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise RefusedError(
                f"{self.name} is a Delta table, which needs `pip install 'evalreport[delta]'`."
            ) from None
        location, is_remote = self.file.location, "://" in self.file.location
        if not is_remote and (escape := re.search("%[0-9A-Fa-f]{2}", str(Path(location).resolve()))):
            raise RefusedError(
                f"{self.name} is under a folder with {escape[0]} in its name, which deltalake misreads. Rename it."
            )
        try:
            self._version = DeltaTable(location, storage_options={"allow_http": "true"} if is_remote else None)
        except Exception as error:
            raise self._failure(error) from None
        self._header = [field.name for field in self._version.schema().fields]
        return self._header

    def estimated_rows(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return sum(batch.item() for batch in self._select("count(*)"))

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        names = {at: self._header[at].replace('"', '""') for at in positions}
        return placed(self._select(", ".join(f'"{name}" as "{at}"' for at, name in names.items())))

    def _select(self, columns: str) -> Iterator[pl.DataFrame]:
        from deltalake import QueryBuilder

        try:
            engine = QueryBuilder().register("source", self._version)
            # With one partition, the rows come in the same order each time.
            for option in ("target_partitions = 1", "batch_size = 65536"):
                engine.execute(f"set datafusion.execution.{option}").read_all()
            yield from map(pl.DataFrame, engine.execute(f"select {columns} from source"))
        except Exception as error:  # deltalake raises the bare class too
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> RefusedError:
        return RefusedError(
            f"{self.name} cannot be read as a Delta table ({self.file.reason(error)}). If it uses a newer feature, "
            "upgrade deltalake. If its files were vacuumed or are damaged, export it again."
        )
