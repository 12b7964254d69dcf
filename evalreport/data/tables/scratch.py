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
        spans = [self._append(frame.write_ipc_stream(None, compression=compression)) for frame in frames]
        return Shelf(self, np.array(spans))

    def _append(self, content: io.BytesIO) -> tuple[int, int]:
        with self._lock, _writing():
            span = self._file.seek(0, io.SEEK_END), self._file.write(content.getbuffer())
            self._file.flush()
        return span

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True, eq=False)
class Shelf:
    """Frames that were put together, and are taken one at a time."""

    scratch: Scratch
    spans: Ints

    def __getitem__(self, place: int) -> Callable[[], pl.DataFrame]:
        return _Shelved(partial(self.scratch.read, *self.spans[place].tolist()))


@dataclass(frozen=True)
class _Shelved:
    content: Callable[[], bytes]

    def __call__(self) -> pl.DataFrame:
        return pl.read_ipc_stream(self.content())

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker cannot open the file, so it is sent the bytes."""
        return partial, (pl.read_ipc_stream, self.content())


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
