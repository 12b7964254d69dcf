"""This machine's disk, and what a bucket has in common with it, so that paths mean the same in both."""

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path, PurePath

from evalreport.data.tables.file import DiskFile, File

_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-.*)\.metadata\.json.*|version-hint\.text")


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
