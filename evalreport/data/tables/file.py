"""A file of rows, on this machine or in a store."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import PurePath
from typing import IO

from evalreport.common.errors import RefusedError


class File(ABC):
    portable = True
    """A worker can open it too."""

    def __init__(self, name: str, path: PurePath, location: str, size: int) -> None:
        self.name = name
        """For messages: as the config wrote it, without secrets."""
        self.path = path
        """Its endings tell the format."""
        self.location = location
        """The path or address that polars reads."""
        self.size = size
        self.partitions: dict[str, str | None] = {}
        """The `key=value` folders above it."""

    @abstractmethod
    def open(self) -> IO[bytes]:
        """The file's bytes. A failure to read them is an OSError."""

    @abstractmethod
    def has_changed(self) -> bool:
        """Whether the file has changed since it was found."""

    @cached_property
    def is_parquet(self) -> bool:
        """Judged by the first bytes, since Athena and Hive give their files no ending."""
        with suppress(OSError), self.open() as stream:
            return stream.read(4) == b"PAR1"
        return False

    def reason(self, error: BaseException) -> str:
        """The first line of a library's error, fit for a message."""
        return str(error).partition("\n")[0].replace(self.location, self.name)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """A run reads a file several times, so it refuses one that was replaced in between."""
        try:
            yield
        except Exception:
            self._refuse_if_changed()
            raise
        self._refuse_if_changed()

    def _refuse_if_changed(self) -> None:
        if self.has_changed():
            raise RefusedError(
                f"{self.name} changed while it was being read, so the results would mix two versions of it. "
                "Run again when it is complete."
            ) from None


class DeltaFolder(File):
    """A Delta table. One version of it is read, whatever is written meanwhile."""

    def __init__(self, name: str, folder: File) -> None:
        super().__init__(name, PurePath(), folder.location, 0)
        self._folder = folder

    def open(self) -> IO[bytes]:
        raise IsADirectoryError(self.name)

    def has_changed(self) -> bool:
        return False

    def reason(self, error: BaseException) -> str:
        return self._folder.reason(error)
