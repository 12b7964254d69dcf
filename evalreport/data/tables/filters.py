"""A dataset's `filter`: a SQL condition on single rows.

Text files have no types, so each mention of a column takes its type from what it is compared with.
That way a row's fate does not depend on which other rows are in its chunk.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from evalreport.data.tables.names import Names
from evalreport.errors import RefusedError, did_you_mean

Use = Literal["text", "number", "time", "truth", "any"]
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w[\w.]*|[<>=!|]+|\S"""
)
_DATE = re.compile(r"'\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?'")
_KEYWORDS = {
    "and",
    "or",
    "not",
    "in",
    "is",
    "null",
    "like",
    "ilike",
    "between",
    "true",
    "false",
    "distinct",
    "from",
}
_COMPARING = {
    "=",
    "==",
    "!=",
    "<>",
    "<",
    "<=",
    ">",
    ">=",
    "not",
    "in",
    "between",
    "like",
    "ilike",
    "is",
    "(",
    "-",
    "distinct",
    "from",
}
_ARITHMETIC = {"<", "<=", ">", ">=", "+", "-", "*", "/", "%", "between"}
FUNCTIONS: dict[str, Use] = {
    **dict.fromkeys(["abs", "round", "floor", "ceil"], "number"),
    **dict.fromkeys(["lower", "upper", "length", "substr", "starts_with", "ends_with"], "text"),
    **dict.fromkeys(["year", "month", "day", "date"], "time"),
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
        if _DATE.fullmatch(token) and not {"like", "ilike"} & {tokens[at - 1].lower()}:
            stamp = token[1:-1].replace("T", " ")
            return f"TIMESTAMP '{stamp}{'0000-00-00 00:00:00'[len(stamp) :]}'"
        if word in _KEYWORDS or not re.match(r'[^\W\d]|["`].', token):
            return token
        if word == "select" or (tokens[at + 1 : at + 2] == ["("] and word not in FUNCTIONS):
            raise self.refusal(
                f"{token} is not available. A filter looks at one row, with: {', '.join(FUNCTIONS)}."
            )
        if tokens[at + 1 : at + 2] == ["("]:
            return token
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

    def keeps(self, column: Callable[[str, Use], pl.Series]) -> pl.Series:
        """Which rows meet the condition, given a way to get a column in the type that a use needs."""
        inputs = pl.DataFrame([column(m.column, m.use).alias(f"c{at}") for at, m in enumerate(self.mentions)])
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
            return "truth"
        if re.match(r"\.?\d", other):
            return "number"
    return "number" if _ARITHMETIC & {*before[:1], *after[:1]} else "any"


def as_time(column: pl.Series) -> pl.Series:
    """Times on the clock where they were recorded, and null where text is not an ISO date."""
    if column.dtype.is_temporal():
        zoned = isinstance(column.dtype, pl.Datetime)
        return (column.dt.replace_time_zone(None) if zoned else column).cast(pl.Datetime("us"))
    text = pl.first().cast(pl.String).str.replace_all("/", "-").str.replace("T", " ")
    local = text.str.replace(r"(:\d\d(?:\.\d+)?) ?(Z|UTC|[-+]\d\d(:?\d\d)?)$", "${1}")
    forms = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d")
    times = pl.coalesce(local.str.to_datetime(form, time_unit="us", strict=False) for form in forms)
    return column.to_frame("cell").select(pl.when(text.str.contains(r"^\d{4}-")).then(times)).to_series()
