"""What a disk and a bucket have in common, so that paths mean the same in both."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import PurePath

from evalreport.data.tables.file import File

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

    def names_in(self, folder: PurePath) -> list[str]:
        """A folder's names, to suggest in place of a mistyped one."""
        return [path.name for path, _ in self.glob(folder, PurePath("*"))]

    def real(self, path: PurePath) -> PurePath:
        """The path with its links resolved."""
        return path

    def table_format(self, folder: PurePath) -> str | None:
        """The lakehouse format whose table this folder is, if any."""
        if self.is_folder(folder / "_delta_log"):
            return "Delta"
        if self.is_folder(folder / ".hoodie"):
            return "Hudi"
        described = self.files_under(folder / "metadata")
        return "Iceberg" if any(_ICEBERG_METADATA.fullmatch(file.name) for file in described) else None
