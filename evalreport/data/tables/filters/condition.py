"""A dataset's `filter`: a SQL condition on single rows.

Text files have no types, so each mention of a column takes its type from what it is compared with.
That way a row's fate does not depend on which other rows are in its chunk.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from evalreport.data.tables.cells import dates
from evalreport.data.tables.cells.parsing import Use, as_label
from evalreport.data.tables.names import Names
from evalreport.errors import RefusedError, did_you_mean

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w[\w.]*|[<>=!|]+|\S"""
)
_STAMP = "TIMESTAMP "
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
# 2026.1.2 and 1.2.10 may be versions, which are equal as text.
_VERSION = re.compile(r"[0-9]+([._-][0-9]{1,2}){2}(?<![0-9]{4}-[0-9]{2}-[0-9]{2})")
_ORDERING = {"<", "<=", ">", ">=", "between"}
_EQUALITY = {"=", "==", "!=", "<>", "in"}
_KEYWORDS = {"and", "or", "not", "in", "is", "null", "like", "ilike", "between", "true", "false", "distinct", "from"}
_COMPARING = _ORDERING | _EQUALITY | {"(", "-", "not", "is", "like", "ilike", "distinct", "from"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
FUNCTIONS: dict[str, Use] = {
    **dict.fromkeys(["abs", "round", "floor", "ceil"], "number"),
    **dict.fromkeys(["lower", "upper", "length", "substr", "starts_with", "ends_with"], "text"),
    **dict.fromkeys(["year", "month", "day"], "time"),
    "date": "day",
    "coalesce": "any",
}


class Mention(NamedTuple):
    column: str
    use: Use


class Filter:
    def __init__(self, condition: str, columns: Sequence[str], place: str) -> None:
        self.condition, self.place = condition, place
        self.mentions: list[Mention] = []
        tokens = _TOKEN.findall(re.sub(r"(?i)\b(date|timestamp)\s+(?='\d{4}-)", "", condition))
        self._refuse_lookalikes()
        words = [token.lower() for token in tokens]
        tokens = [self._literal(token, _operator(words, at)) for at, token in enumerate(tokens)]
        names = Names(columns)
        self.sql = " ".join(self._translate(tokens, at, names, columns) for at in range(len(tokens)))
        self._expression()

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(f"{self.place}: in the filter `{self.condition}`, {reason}")

    def _refuse_lookalikes(self) -> None:
        """Valid SQL that does not mean what it seems to."""
        bare = re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`""", "_", self.condition)
        if date := re.search(r"\b([0-9]{4}([-/][0-9]{1,2}){2}|([0-9]{1,2}[-/]){2}[0-9]{4})\b", bare):
            raise self.refusal(f"{date[0]} would be worked out as a number. Put a date in single quotes.")
        if re.search(r"[<>]=?\s*([\w.-]+|\w+\([^()]*\))\s*[<>]", bare):
            raise self.refusal("comparisons cannot be chained. Write a < x AND x < b, or use BETWEEN.")

    def _literal(self, token: str, operator: str | None) -> str:
        """Quoted dates and numbers count as such: as text, '10' would come before '9'."""
        text = token[1:-1]
        if not token.startswith("'") or operator is None:
            return token
        is_ordered = operator in _ORDERING
        if dates.is_date(text, whole_months=is_ordered) and (is_ordered or not _VERSION.fullmatch(text)):
            return f"{_STAMP}'{dates.times(pl.Series([text]), partial(self._order_of, text)).item()}'"
        if is_ordered and re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\b", text):
            raise self.refusal(f"{token} is not a date.")
        if is_ordered:
            return text if _NUMBER.fullmatch(text) else token
        return f"'{as_label(pl.Series([text])).item()}'"

    def _order_of(self, text: str) -> str:
        found = dates.readings(dates.days(pl.Series([text])).item())
        if len(set(found.values())) > 1:
            raise self.refusal(f"nothing shows which number is the day in '{text}'. Write it like '2026-12-25'.")
        return next(iter(found))

    def _translate(self, tokens: list[str], at: int, names: Names, columns: Sequence[str]) -> str:
        token, word = tokens[at], tokens[at].lower()
        if word in _KEYWORDS or token.startswith(_STAMP) or not re.match(r'[^\W\d]|["`].', token):
            return token
        if word == "select" or (tokens[at + 1 : at + 2] == ["("] and word not in FUNCTIONS):
            raise self.refusal(f"{token} is not available. A filter looks at one row, with: {', '.join(FUNCTIONS)}.")
        if tokens[at + 1 : at + 2] == ["("]:
            return "" if word == "date" else token  # Its column arrives without the time of day.
        name = token[1:-1].replace('""', '"') if token[0] in '"`' else token
        if (column := names.find(name)) is None:
            raise self.refusal(
                f"there is no column '{name}'.{did_you_mean(name, columns)} "
                "Text goes in single quotes, and a column's name with spaces in double quotes."
            )
        self.mentions.append(Mention(column, _use([token.lower() for token in tokens], at)))
        return f"c{len(self.mentions) - 1}"

    def _expression(self) -> pl.Expr:
        if not self.mentions:
            raise self.refusal("no column is named.")
        try:
            return pl.sql_expr(self.sql)
        except pl.exceptions.PolarsError as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> RefusedError:
        reason = str(error).partition("\n")[0]
        for at, mention in enumerate(self.mentions):
            reason = re.sub(rf"\bc{at}\b", mention.column.replace("\\", "\\\\"), reason)
        return self.refusal(f"{reason}. Write a SQL condition, such as region = 'north' AND age >= 18.")

    def keeps(self, mentioned: Sequence[pl.Series]) -> pl.Series:
        """Which rows meet the condition, given the column of each mention in the type that its use needs."""
        inputs = pl.DataFrame([column.alias(f"c{at}") for at, column in enumerate(mentioned)])
        try:
            kept = inputs.select(self._expression()).to_series()
        except pl.exceptions.PolarsError as error:
            raise self._failure(error) from None
        if kept.dtype not in (pl.Boolean, pl.Null):
            raise self.refusal("the result is not true or false. Compare it with something.")
        return kept.cast(pl.Boolean).fill_null(False)


def _use(words: list[str], at: int) -> Use:
    if at >= 2 and words[at - 1] == "(" and FUNCTIONS.get(words[at - 2], "any") != "any":
        return FUNCTIONS[words[at - 2]]
    before, after = words[:at][::-1], words[at + 1 :]
    if {"like", "ilike", "||"} & set(after[:2]) or before[:1] == ["||"]:
        return "text"
    for side in (after, before):
        other = next((word for word in side if word not in _COMPARING), "")
        if other.startswith(_STAMP.lower()):
            return "time"
        if other.startswith("'"):  # Respelling a column is slow, and only matters where a number is sought.
            return "label" if any(re.fullmatch(r"'-?[0-9]+'", word) for word in words) else "text"
        if other in ("true", "false"):
            return "any"
        if re.match(r"\.?\d", other):
            return "number"
    neighbours = {*before[:1], *after[:1]}
    if neighbours & _ARITHMETIC:
        return "number"
    if neighbours & _ORDERING:
        return "ordered"
    return "label" if neighbours & _EQUALITY else "any"


def _operator(words: list[str], at: int) -> str | None:
    """What compares the word at this place with a column. None if it is compared with a function's text."""
    left = at - 1
    while left > 0 and (words[left][0] in "(,'" or words[max(left - 2, 0) : left + 1 : 2] == ["between", "and"]):
        left -= 1
    if left > 0 and words[left] in _ORDERING | _EQUALITY:
        operand = words[: left - (words[left - 1] == "not")]
        return words[left] if operand[-1:] != [")"] or operand[-4:-2] == ["date", "("] else None
    return next((word for word in words[at + 1 : at + 2] if word in _ORDERING | _EQUALITY), None)
