"""A dataset's `filter`: a SQL condition on single rows.

Text files have no types, so each mention of a column takes its type from what it is compared with.
That way a row's fate does not depend on which other rows are in its chunk.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from evalreport.data.tables.names import Names
from evalreport.errors import RefusedError, did_you_mean

Use = Literal["text", "number", "time", "day", "label", "any"]
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w[\w.]*|[<>=!|]+|\S"""
)
_DATE = re.compile(r"'\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?'")
_KEYWORDS = {"and", "or", "not", "in", "is", "null", "like", "ilike", "between", "true", "false", "distinct", "from"}
_COMPARING = {"=", "==", "!=", "<>", "<", "<=", ">", ">=", "(", "-"} | _KEYWORDS - {
    "and",
    "or",
    "null",
    "true",
    "false",
}
_ARITHMETIC = {"<", "<=", ">", ">=", "+", "-", "*", "/", "%", "between"}
FUNCTIONS: dict[str, Use] = {
    **dict.fromkeys(["abs", "round", "floor", "ceil"], "number"),
    **dict.fromkeys(["lower", "upper", "length", "substr", "starts_with", "ends_with"], "text"),
    **dict.fromkeys(["year", "month", "day"], "time"),
    "date": "day",
    "coalesce": "any",
}


@dataclass(frozen=True)
class Mention:
    column: str
    use: Use


class Filter:
    def __init__(self, condition: str, columns: Sequence[str], place: str) -> None:
        self.condition, self.place = condition, place
        self.mentions: list[Mention] = []
        tokens = _TOKEN.findall(re.sub(r"(?i)\b(date|timestamp)\s+(?='\d{4}-)", "", condition))
        names = Names(columns)
        self.sql = " ".join(self._translate(tokens, at, names, columns) for at in range(len(tokens)))
        self._expression()

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(f"{self.place}: in the filter `{self.condition}`, {reason}")

    def _translate(self, tokens: list[str], at: int, names: Names, columns: Sequence[str]) -> str:
        token, word = tokens[at], tokens[at].lower()
        if _DATE.fullmatch(token) and tokens[at - 1].lower() not in ("like", "ilike"):
            stamp = token[1:-1].replace("T", " ")
            return f"TIMESTAMP '{stamp}{'0000-00-00 00:00:00'[len(stamp) :]}'"
        if word in _KEYWORDS or not re.match(r'[^\W\d]|["`].', token):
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
        if other.startswith("'"):
            return "time" if _DATE.fullmatch(other.upper()) else "text"
        if other in ("true", "false"):
            return "any"
        if re.match(r"\.?\d", other):
            return "number"
    neighbours = {*before[:1], *after[:1]}
    if neighbours & _ARITHMETIC:
        return "number"
    if neighbours & {"=", "==", "!=", "<>"}:
        return "label"
    return "any"
