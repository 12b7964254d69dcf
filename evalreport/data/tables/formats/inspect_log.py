"""Inspect's `.eval` logs: an archive with a JSON file for each sample. The rows are those of its JSON logs."""

import importlib
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.cells.nested import parse_json
from evalreport.data.tables.reader import FileFormat, by_position, placed, trimmed

_COLUMNS = ("id", "epoch", "input", "choices", "target", "output", "scores", "metadata", "total_time", "error")
_LARGEST_SAMPLE = 500_000_000


class InspectLog(FileFormat):
    endings = (".eval",)
    unit = "sample"
    decimal = "."
    streams, trims = False, True

    def _open(self) -> Sequence[str]:
        with self._archive() as archive:
            names = dict.fromkeys(archive.namelist())  # a sample that was tried again is there twice
            self._samples = [name for name in names if name.startswith("samples/") and name.endswith(".json")]
            self.header = self._member(archive, "header.json" if "header.json" in names else "_journal/start.json")
        return _COLUMNS

    @contextmanager
    def _archive(self) -> Iterator[Any]:
        """Its members are compressed with Zstandard, which Python's own zipfile reads from 3.14 on."""
        zipfile = importlib.import_module("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")
        with self.file.unchanged(), self.file.open() as stream:
            try:
                yield zipfile.ZipFile(stream)
            except RefusedError:
                raise
            except Exception as error:  # each decompressor has an error of its own
                raise RefusedError(
                    f"{self.name} cannot be read as a log of Inspect ({self.file.reason(error)}). It may be "
                    "truncated, or still being written."
                ) from None

    def _member(self, archive: Any, name: str) -> dict[str, Any]:
        if archive.getinfo(name).file_size > _LARGEST_SAMPLE:
            raise RefusedError(f"{self.name}: {name} is over {_LARGEST_SAMPLE / 1e6:,.0f} MB, which is the limit.")
        return dict(parse_json(archive.read(name).decode()))

    def estimated_rows(self) -> int:
        return len(self._samples)

    @cached_property
    def _rows(self) -> pl.DataFrame:
        """Most of a sample is its transcript, which is parsed once and not kept."""
        with self._archive() as archive:
            samples = (self._member(archive, name) for name in self._samples)
            rows = [[_as_text(sample.get(name)) for name in _COLUMNS] for sample in samples]
        return pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        frame = self._rows.select(by_position(positions))
        yield from placed([trimmed(frame) if self.trims else frame])


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
