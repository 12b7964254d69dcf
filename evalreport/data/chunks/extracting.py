"""Finds the label inside free text."""

import polars as pl


def extracted(text: pl.Series, pattern: str) -> pl.Series:
    """The first group of the last match, or the whole match if the pattern has no group. Null without one."""
    text = text.cast(pl.String)
    found = _last(text, pattern)
    # As in Python, $ also matches before a last line break.
    return found.fill_null(_last(text.str.strip_chars_end("\r\n").set(found.is_not_null(), None), pattern))


def _last(text: pl.Series, pattern: str) -> pl.Series:
    # Listing every match can take quadratic time. One search with a repeated group ends on the same match.
    groups = text.str.extract_groups(rf"\A(?:(?s:.*?)({pattern}))+").struct.unnest()
    whole = groups.to_series(0)
    if groups.width == 1:
        return whole
    # A group that the last match skipped still holds what an earlier match gave it.
    alone = rf"\A(?:{pattern})\z"
    skipped = whole.str.contains(alone) & whole.str.extract(alone).is_null()
    return groups.to_series(1).set(skipped.fill_null(False), None)
