"""Files on this machine."""

import glob
import os
import platform
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import IO

from evalreport.data.tables.file import File
from evalreport.data.tables.sources.store import Store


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

    def real(self, path: PurePath) -> PurePath:
        return Path(path).resolve()
