"""Files of rows, and the stores that hold them. Paths mean the same on this machine's disk and in a bucket."""

import glob
import os
import platform
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO

from evalreport.common.errors import RefusedError

_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-.*)\.metadata\.json.*|version-hint\.text")


class File(ABC):
    portable = True
    """A worker can open it too."""
    is_delta = False
    """It is the folder of a Delta table."""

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
    def open(self) -> IO[bytes]: ...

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
            if not self.has_changed():
                raise
        else:
            if not self.has_changed():
                return
        raise RefusedError(
            f"{self.name} changed while it was being read, so the results would mix two versions of it. "
            "Run again when it is complete."
        )


class DiskFile(File):
    def __init__(self, name: str, path: Path) -> None:
        self._machine, self._version = platform.node(), _version(path)
        super().__init__(name, path, str(path), self._version[0])

    def open(self) -> IO[bytes]:
        return Path(self.location).open("rb")

    def has_changed(self) -> bool:
        # Another machine may number the same shared file differently, or hold a copy of it.
        compared = None if platform.node() == self._machine else 1
        return _version(Path(self.location))[:compared] != self._version[:compared]


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return (-1,)
    return status.st_size, status.st_mtime_ns, status.st_ino


class Store(ABC):
    @abstractmethod
    def is_file(self, path: PurePath) -> bool: ...

    @abstractmethod
    def is_folder(self, path: PurePath) -> bool: ...

    @abstractmethod
    def files_under(self, folder: PurePath) -> Iterable[PurePath]:
        """The files in a folder, at any depth."""

    @abstractmethod
    def glob(self, folder: PurePath, pattern: PurePath) -> Iterable[tuple[PurePath, bool]]:
        """What fits the pattern, and whether it is a folder."""

    @abstractmethod
    def file(self, path: PurePath, name: str) -> File:
        """A file or folder that was found here."""

    def table_format(self, folder: PurePath) -> str | None:
        """The lakehouse format whose table this folder is, if any."""
        if self.is_folder(folder / "_delta_log"):
            return "Delta"
        if self.is_folder(folder / ".hoodie"):
            return "Hudi"
        described = self.files_under(folder / "metadata")
        return "Iceberg" if any(_ICEBERG_METADATA.fullmatch(file.name) for file in described) else None


class Disk(Store):
    """It uses os.path, since the methods of Path raise on a name that is too long."""

    def is_file(self, path: PurePath) -> bool:
        return os.path.isfile(path)  # noqa: PTH113

    def is_folder(self, path: PurePath) -> bool:
        return os.path.isdir(path)  # noqa: PTH112

    def files_under(self, folder: PurePath) -> Iterable[PurePath]:
        return (Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names)

    def glob(self, folder: PurePath, pattern: PurePath) -> Iterable[tuple[PurePath, bool]]:
        matches = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207
        return [(folder / match, self.is_folder(folder / match)) for match in matches]

    def file(self, path: PurePath, name: str) -> File:
        return DiskFile(name, Path(path))
