"""The files and flags that `init` was given, and the question that it asks about them."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import polars as pl

from evalreport.common.errors import Problems, RefusedError
from evalreport.config import load_config
from evalreport.data.tables import Table, open_table
from evalreport.data.tables.reader import SeveralTablesError
from evalreport.data.tables.sources.files import find_files
from evalreport.data.tables.text_files import open_text

_TIMESTAMP = r"[_-]?\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(\.\d+|[+-]\d\d-\d\d)?[_-]?"


@dataclass(frozen=True)
class Flags:
    target: str | None = None
    prediction: Sequence[str] = ()
    task: str | None = None
    fit: bool = False
    no_target: bool = False
    encoding: str | None = None
    sheet: str | None = None
    rows: str | None = None


class OpenQuestionError(RefusedError):
    """The files have several readings, or none that is sure. Each answer is one, with the flags that choose it."""

    def __init__(self, question: str, answers: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
        super().__init__(question, *(f"  {_typed(flags)}  ({reading})" for reading, flags in answers))
        self.answers = [flags for _, flags in answers]


def _typed(flags: Mapping[str, Any]) -> str:
    values = {flag: [] if one is True else [one] if isinstance(one, str) else one for flag, one in flags.items()}
    return shlex.join(word for flag, words in values.items() for word in (f"--{flag.replace('_', '-')}", *words))


class TypedPath(str):
    """A path from the working directory, which a config must give from its own folder."""


class DataFile:
    """A file, folder or glob that no config describes yet."""

    def __init__(self, path: str, read: Mapping[str, Any], wanted: Sequence[str] = ()) -> None:
        self.path, self.read, self._wanted = TypedPath(path), dict(read), wanted
        self.name = stem_of(path)
        """What sets it apart from the other files, to call its model by."""
        config = {"datasets": {"data": {"path": str(path), "read": self.read}}, "models": {"any": {"score": "any"}}}
        self._config, problems = load_config(config)
        Problems(problems).refuse_if_any()
        self.options = self._config.datasets["data"].read
        self.files = find_files(self._config, "init", [str(path)])[0]
        self.file = self.files[0]

    @property
    def source(self) -> dict[str, Any]:
        """The keys that name it in a config."""
        return {"path": self.path, "read": self.read}

    @cached_property
    def table(self) -> Table:
        try:
            return open_table(self._config, (), path=[self.path], read=self.options, wanted=self._wanted)
        except SeveralTablesError as error:
            answers = [(f"the rows of '{name}'", {error.option: name}) for name in error.names]
            raise OpenQuestionError(f"{self.file.name} holds several tables. Choose one:", answers) from None

    @cached_property
    def columns(self) -> list[str]:
        """Empty if it is no table."""
        with suppress(RefusedError):
            return list(self.table.columns)
        return []

    def text(self, characters: int = 4096) -> str:
        """Its start, or all of it for -1. Empty if it is not text."""
        with suppress(RefusedError, OSError), open_text(self.file, self.options) as text:
            return text.characters(characters)
        return ""

    def has(self, *columns: str) -> bool:
        """Whether it has all these columns or dotted paths."""
        return bool(self.columns) and all(name in self.table.repeated or self.table.find(name) for name in columns)

    def cells(self, *columns: str) -> pl.DataFrame:
        """These columns of every row. JSON and delimited files give text."""
        found = {name: self.table.find(name) or name for name in columns}
        cells = dict(zip(dict.fromkeys(found.values()), self.table.read(list(found.values())), strict=True))
        return pl.DataFrame({name: cells[found[name]] for name in columns})

    def reading(self, *wanted: str, **read: Any) -> "DataFile":
        """The same file with further keys of `read`, or with names that help to find its header."""
        other = DataFile(self.path, self.read | read, wanted or self._wanted)
        other.name = self.name
        return other


def stem_of(path: str) -> str:
    """A file's name without its endings and time stamp, or the folder's name for a glob."""
    parts = [part for part in PurePath(path.partition("?")[0]).parts if not re.search(r"[*?]", part)]
    stem = re.sub(r"(\.[A-Za-z]\w{0,6}){1,2}$", "", re.sub(_TIMESTAMP, "", parts[-1] if parts else ""))
    return re.sub(r"[^\w.-]+", "_", stem)[:60].strip("._-") or "data"


def name_apart(files: Sequence[DataFile]) -> None:
    """Names each by its file, or else its folder, without the words that all the names start or end with."""
    paths = [PurePath(file.path) for file in files]
    stems, folders = [stem_of(file.path) for file in files], [path.parent.name or "data" for path in paths]
    numbered = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    names = next(some for some in (stems, folders, numbered) if len(set(some)) == len(files))
    words = [re.split(r"([_-]+)", name) for name in names]
    for end, rest in ((0, slice(2, None)), (-1, slice(-2))):
        while len(files) > 1 and len({one[end] for one in words}) == 1 and all(_is_name(one[rest]) for one in words):
            words = [one[rest] for one in words]
    for file, own in zip(files, words, strict=True):
        file.name = "".join(own)


def _is_name(words: Sequence[str]) -> bool:
    return "".join(words)[:1].isalpha()
