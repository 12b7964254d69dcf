"""What sets of labels look like in a column."""

import polars as pl

YES, NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
# One item as JSON, Python, NumPy or PostgreSQL writes it.
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
ITEM = rf"""{_QUOTED}|[^,\[\]{{}}"'\s][^,\[\]{{}}"]*"""
WRITTEN_LIST = rf"^(?:\[(?:{ITEM}|[\s,])*\]|\{{(?:{ITEM}|[\s,])*\}})$"
_QUOTED_ITEMS = rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]"
_NUMBERS = r"\[[0-9.,\s]*\]"


def holds_sets(cells: pl.Series) -> bool:
    """Whether the cells are lists, not all of one item. A range such as `[10, 20]` is the name of a class."""
    cells = cells.drop_nulls()
    if isinstance(cells.dtype, pl.List | pl.Array):
        return bool((cells.cast(pl.List(cells.dtype.inner)).list.len() != 1).any())
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    text = cells.unique().cast(pl.String).str.strip_chars().replace("", None).drop_nulls()
    if text.is_empty() or not text.str.contains(f"^(?:{_QUOTED_ITEMS}|{_NUMBERS})$").all():
        return False
    lengths = set(text.str.count_matches(rf"{_QUOTED}|[0-9.]+"))
    are_ranges = lengths == {2} and text.str.contains(f"^{_NUMBERS}$").all() and text.str.contains("[2-9]|10").any()
    return lengths != {1} and not are_ranges
