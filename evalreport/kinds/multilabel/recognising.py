"""What sets of labels look like in a column."""

from typing import Any

import polars as pl

from evalreport.data.tables.cells.nested import decoded

# One item as JSON, Python, NumPy or PostgreSQL writes it.
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
ITEM = rf"""{_QUOTED}|[^,\[\]{{}}"'\s][^,\[\]{{}}"]*"""
WRITTEN_LIST = rf"^(?:\[(?:{ITEM}|[\s,])*\]|\{{(?:{ITEM}|[\s,])*\}})$"
MAP = rf"^[\[\s]*\{{\s*(?:{_QUOTED}|\d+)\s*:"
_QUOTED_ITEMS = rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]"
_NUMBER = "[0-9.]+|True|False|true|false"
NUMBERS = rf"\[(?:{_NUMBER}|[,\s])*\]"
_AS_LISTS = {
    rf"np\.\w+\(({_QUOTED}|{_NUMBER})\)": "$1",
    r"(?s)^(?:array|tensor|frozenset)\(([\[{].*[\]}])(?:,\s*\w+=[^\]]*)?\)$": "$1",
    r"^(?:(?:set|frozenset)?\(\)|character\(0\))$": "[]",
    rf"^c?\(((?:{_QUOTED}|{_NUMBER}),(?:{_QUOTED}|{_NUMBER}|[\s,])*)\)$": "[$1]",
    rf"^\{{((?:{_QUOTED}|[\s,])+)\}}$": "[$1]",
}


def as_lists(text: pl.Series) -> pl.Series:
    """Tuples, sets and arrays, as Python, NumPy and R print them, in the brackets of a list."""
    if text.str.contains("[({]").any():
        for pattern, replacement in _AS_LISTS.items():
            text = text.str.replace_all(pattern, replacement)
    return text


def is_map_of_marks(value: Any) -> bool:
    """As in {"bug": true, "ui": false}, or the same with 1 and 0."""
    return isinstance(value, dict) and all(mark in (0, 1, None) for mark in value.values())


def holds_sets(cells: pl.Series) -> bool:
    """Whether the cells are maps of marks, or lists that do not all have one item.

    A range such as `[10, 20]` is the name of a class.
    """
    cells = cells.drop_nulls()
    if (first := decoded(cells.head(200))) and all(map(is_map_of_marks, first)) and any(first):
        return True
    if isinstance(cells.dtype, pl.List | pl.Array):
        return bool((cells.cast(pl.List(cells.dtype.inner)).list.len() != 1).any())
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    text = cells.unique().cast(pl.String).str.strip_chars().replace("", None).drop_nulls()
    if text.str.contains(r'^c\(".*", ".*"\)$').any():  # R leaves a lone label bare
        return True
    if (text := as_lists(text)).is_empty() or not text.str.contains(WRITTEN_LIST).all():
        return False
    if not text.str.contains(f"^(?:{_QUOTED_ITEMS}|{NUMBERS})$").all():
        return not text.str.contains(MAP).any() and text.str.count_matches(ITEM).n_unique() > 1
    lengths = set(text.str.count_matches(f"{_QUOTED}|{_NUMBER}"))
    are_ranges = lengths == {2} and text.str.contains(f"^{NUMBERS}$").all() and text.str.contains("[2-9]|10").any()
    return lengths != {1} and not are_ranges
