"""Frames that wait on disk for a later stage of the run."""

import io
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError

CELL = "cell"
_FLOATS = b"float64:"  # a lone column of these is stored bare, and read without a copy


class Scratch:
    """A temporary file without a name, so the system frees it however the process ends. Threads may share it."""

    def __init__(self) -> None:
        with _writing():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, _close, self._file)

    def put(
        self, frames: Iterable[pl.DataFrame], compression: Literal["uncompressed", "lz4"] = "uncompressed"
    ) -> "Shelf":
        content, ends = io.BytesIO(), [0]
        for frame in frames:
            if frame.schema == {CELL: pl.Float64} and not frame[CELL].has_nulls():
                content.writelines([_FLOATS, *(piece.to_numpy().data for piece in frame[CELL].get_chunks())])
            else:
                frame.write_ipc_stream(content, compression=compression)
            ends.append(content.tell())
        with self._lock, _writing():
            start = self._file.seek(0, io.SEEK_END)
            self._file.write(content.getbuffer())
            self._file.flush()
        return Shelf(self, np.add(ends, start))

    def read(self, start: int, end: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(end - start)


@dataclass(frozen=True, eq=False)
class Shelf:
    """Frames that were put together, and are taken one at a time."""

    scratch: Scratch
    bounds: Ints

    def __getitem__(self, place: int) -> "Shelved":
        return Shelved(self.scratch, *self.bounds[place : place + 2].tolist())


@dataclass(frozen=True, eq=False)
class Shelved:
    scratch: Scratch
    start: int
    end: int

    def __call__(self) -> pl.DataFrame:
        return _frame(self.scratch.read(self.start, self.end))

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A worker cannot open the file, so it is sent the bytes."""
        return partial, (_frame, self.scratch.read(self.start, self.end))


def _frame(content: bytes) -> pl.DataFrame:
    if content.startswith(_FLOATS):
        return pl.Series(CELL, np.frombuffer(content, offset=len(_FLOATS))).to_frame()
    return pl.read_ipc_stream(content)


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, it fails to write what nobody will read
        file.close()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError(
            f"Rows must wait on disk during this run, and the temporary folder cannot take them ({error.strerror}). "
            "Set the environment variable TMPDIR to a folder that has room."
        ) from None
