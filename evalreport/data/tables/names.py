"""Matching the names in a config to the names in a header."""

import re
import unicodedata
from collections.abc import Iterable

# What pandas, readr and Parquet writers call a row index that had no name.
_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__|\.\.\.1")
INDEX = "__index_level_0__"
ROW_NUMBER = "evalreport.row_number"
"""A column that any table can give: each row's number before the filter, counted from 1."""


def fold(name: str) -> str:
    """A name without its spaces and letter case, and without the '# ' with which NumPy starts a header."""
    return "".join(unicodedata.normalize("NFKC", name).removeprefix("# ").casefold().split())


def is_index(name: str) -> bool:
    return _INDEX.fullmatch(name) is not None


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._folded: dict[str, str | None] = {}
        for name in self._exact:
            self._folded[fold(name)] = None if fold(name) in self._folded else name

    def find(self, name: str) -> str | None:
        """The name itself, or else the only one that differs from it just in spaces and letter case."""
        return name.strip() if name.strip() in self._exact else self._folded.get(fold(name))
