"""Finds the label inside free text, and the number that a grade stands for."""

import polars as pl

# Inspect writes C, I, P and N for correct, incorrect, partly correct and no answer.
_GRADES = {
    **dict.fromkeys(("true", "pass", "passed", "yes", "correct", "c"), "1"),
    **dict.fromkeys(("false", "fail", "failed", "no", "incorrect", "i", "n"), "0"),
    "p": "5e-1",
    # promptfoo writes these before a reply, or the bare word in capitals.
    "[pass]": "1",
    "[fail]": "0",
    "[error]": "0",
}
_VERDICT = r"(?s)^\[(PASS|FAIL|ERROR)\].*|^(ERROR)$"


def as_grades(cells: pl.Series) -> pl.Series:
    """With the digits in place of each word that is a grade. Other cells stay as they are."""
    if cells.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return cells
    text = cells.cast(pl.String)
    words = text.str.strip_chars().str.replace(_VERDICT, "[${1}${2}]").str.to_lowercase()
    return words.replace_strict(_GRADES, default=None).fill_null(text)


def extracted(text: pl.Series, pattern: str) -> pl.Series:
    """The first group of the last match, or the whole match if the pattern has no group. Null without one."""
    text = text.cast(pl.String)
    found = _last(text, pattern)
    # As in Python, $ also matches before a last line break.
    return found.fill_null(_last(text.str.strip_chars_end("\r\n").set(found.is_not_null(), None), pattern))


def _last(text: pl.Series, pattern: str) -> pl.Series:
    # Listing every match can take quadratic time. One search with a repeated group ends on the same match.
    # It is slow on long texts, so those with a single match are spared it.
    has_several = text.str.contains(rf"(?:(?:{pattern})(?s:.*?)){{2}}").fill_null(False)
    last = text.set(~has_several, None).str.extract_groups(rf"\A(?:(?s:.*?)({pattern}))+")
    groups = last.zip_with(has_several, text.str.extract_groups(f"({pattern})")).struct.unnest()
    whole = groups.to_series(0)
    if groups.width == 1:
        return whole
    # A group that the last match skipped still holds what an earlier match gave it.
    alone = rf"\A(?:{pattern})\z"
    skipped = whole.str.contains(alone) & whole.str.extract(alone).is_null()
    return groups.to_series(1).set(skipped.fill_null(False), None)
