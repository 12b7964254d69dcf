"""A dataset's `filter`: a SQL condition on single rows, as polars can run it on any block of them.

Text files have no types, so each mention of a column takes its type from what it is compared with.
That way a row's fate does not depend on which other rows are in its chunk.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any, ClassVar

import polars as pl
import sqlglot
from sqlglot import TokenType, exp, parser, tokens

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.config import secrets
from evalreport.data.spelling import is_integer, is_number
from evalreport.data.tables.cells import dates
from evalreport.data.tables.cells.parsing import Use, as_label

FUNCTIONS: dict[str, tuple[Use, Use]] = {
    **dict.fromkeys(["abs", "round", "floor", "ceil"], ("number", "number")),
    **dict.fromkeys(["lower", "upper", "substr"], ("text", "text")),
    "length": ("text", "number"),
    **dict.fromkeys(["starts_with", "ends_with"], ("text", "any")),
    **dict.fromkeys(["year", "month", "day"], ("time", "number")),
    "date": ("day", "time"),
    "coalesce": ("any", "any"),
}
"""What each takes, and what it gives."""
_ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_COMPARING = (*_ORDERING, exp.EQ, exp.NEQ, exp.In, exp.NullSafeEQ, exp.NullSafeNEQ)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg)
_OPERANDS: dict[type, Use] = {
    **dict.fromkeys(_ARITHMETIC, "number"),
    **dict.fromkeys([exp.Like, exp.ILike, exp.DPipe], "text"),
    **dict.fromkeys([exp.And, exp.Or, exp.Not, exp.Is, exp.Literal, exp.Boolean, exp.Null], "any"),
}
"""What else a filter may hold, with what each takes."""
_VALUES = (TokenType.STRING, TokenType.NUMBER)
_KEYWORDS = "and or not in is null like ilike between true false distinct from select == != <> <= >= ||"
_DAYS = re.compile(r"(INTERVAL )?'?(?P<count>[-+]?\d{1,5})'?(?(1) (DAY|(?P<weeks>WEEK))S?)")
_ADVICE = "Write a SQL condition, such as region = 'north' AND age >= 18, or day >= current_date - 7."


class _Conditions(sqlglot.Dialect):
    """SQL with so few reserved words that a column may be called `case` or `order`, and with no function built in."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar[Any] = ['"', "`"]
        KEYWORDS: ClassVar[Any] = {word: tokens.Tokenizer.KEYWORDS[word] for word in _KEYWORDS.upper().split()}

    class Parser(parser.Parser):
        FUNCTIONS: ClassVar[Any] = {}
        FUNCTION_PARSERS: ClassVar[Any] = {}
        NO_PAREN_FUNCTION_PARSERS: ClassVar[Any] = {}


class Filter:
    def __init__(
        self, written: str, place: str, find: Callable[[str], str | None], near: Callable[[str], Sequence[str]]
    ) -> None:
        """`find` gives the column of a name, and `near` the names to suggest when there is none."""
        self._written, self._place, self._find, self._near = written, place, find, near
        self.mentions: list[tuple[str, Use]] = []
        try:
            [statement] = _Conditions().parser().parse(self._tokens(), written)
            self._settle_today(tree := exp.Paren(this=statement))
            self._bind(tree, "any")
            self._sql = tree.sql(comments=False)
        except RefusedError:
            raise
        except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
            raise self.refusal(f"something is missing, out of place or nested too deeply. {_ADVICE}") from None
        if not self.mentions:
            raise self.refusal("no column is named.")

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(f"{self._place}: in the filter `{self._written}`, {reason}")

    def keeps(self, mentioned: Sequence[pl.Series]) -> pl.Series:
        """Which rows meet the condition, given the column of each mention in the type that its use needs."""
        inputs = pl.DataFrame([column.alias(self._alias(at)) for at, column in enumerate(mentioned)])
        try:
            kept = inputs.select(pl.sql_expr(self._sql)).to_series()
        except pl.exceptions.PolarsError as error:
            reason = str(error).partition("\n")[0]
            raise self.refusal(f"{reason}. {_ADVICE}") from None
        if kept.dtype not in (pl.Boolean, pl.Null):
            raise self.refusal("the result is not true or false. Compare it with something.")
        return kept.cast(pl.Boolean).fill_null(False)

    def _alias(self, at: int) -> str:
        return f"{self.mentions[at][0]} #{at + 1}"

    def _tokens(self) -> list[Any]:
        """A variable is a stand-in word until the text is divided into tokens, so its value is never read as SQL."""
        values: dict[str, str] = {}

        def stand_in(variable: Any) -> str:
            values[word := f"variable_{len(values)}_of_the_filter"] = secrets.value_of(variable, self._place)
            return word

        if "${" in (text := secrets.VARIABLE.sub(stand_in, self._written)):
            raise self.refusal("a variable is written ${NAME} or ${NAME:-default}.")
        found: list[Any] = []
        for token in _Conditions().tokenize(text):
            if token.token_type == TokenType.STRING:
                for word, value in values.items():
                    token.text = token.text.replace(word, value)
            elif token.token_type == TokenType.VAR and token.text in values:
                token.text = values[token.text].strip()
                kind = TokenType.NUMBER if is_number(token.text) else TokenType.STRING
                token.token_type = {"true": TokenType.TRUE, "false": TokenType.FALSE}.get(token.text.lower(), kind)
            elif any(word in token.text for word in values):
                raise self.refusal("a variable can only be a value, not a column's name. Put it in single quotes.")
            if token.token_type in _VALUES and found and found[-1].token_type == TokenType.VAR:
                if found[-1].text.lower() == "interval":  # anywhere else, these words are the names of columns
                    found[-1].token_type = TokenType.INTERVAL
                elif found[-1].text.lower() in ("date", "timestamp"):
                    found.pop()  # DATE '2026-12-25' means what the quoted date does
            found.append(token)
        return found

    def _settle_today(self, tree: Any) -> None:
        """Writes `current_date - 7` as a quoted date."""
        today = date.today()
        for node in list(tree.find_all(exp.Column, exp.Anonymous)):
            if node.sql().lower() not in ("current_date", "current_date()") or self._find("current_date"):
                continue
            day = today
            while isinstance(node.parent, (*_ARITHMETIC, exp.Paren)) and node.parent is not tree:
                if not isinstance(node := node.parent, exp.Paren):
                    day += self._days_added(node)
            node.replace(exp.Literal.string(day.isoformat()))

    def _days_added(self, shift: Any) -> timedelta:
        written = shift.expression.unnest().sql() if isinstance(shift, exp.Add | exp.Sub) else ""
        if amount := _DAYS.fullmatch(written):
            days = int(amount["count"]) * (7 if amount["weeks"] else 1)
            return timedelta(days if isinstance(shift, exp.Add) else -days)
        raise self.refusal("only a number of days can be added to current_date or taken off, as in current_date - 7.")

    def _bind(self, node: Any, use: Use) -> None:
        """Gives each column and quoted value under a node the type that its use needs."""
        if isinstance(node, exp.Column | exp.Dot):
            if (column := self._find(name := _spelling(node))) is None:
                raise self.refusal(
                    f"there is no column '{name}'.{did_you_mean(name, self._near(name))} "
                    "Text goes in single quotes, and a column's name with spaces in double quotes."
                )
            self.mentions.append((column, use))
            node.replace(exp.column(self._alias(len(self.mentions) - 1), quoted=True))
        elif node.is_string:
            node.replace(self._value(node.name, use))
        elif (function := _function(node)) in FUNCTIONS:
            for at, argument in enumerate(list(node.expressions)):
                self._bind(argument, "number" if function == "substr" and at else FUNCTIONS[function][0])
            node.set("this", "" if function == "date" else function)  # Its column arrives without the time of day.
        else:
            self._check(node)
            if isinstance(node, exp.In) and any(one.is_string and not is_number(one.name) for one in node.expressions):
                for number in [one for one in node.expressions if one.is_number]:  # among words, a number is a label
                    number.replace(exp.Literal.string(number.sql()))
            use = _compared_as(node) if isinstance(node, _COMPARING) else _OPERANDS.get(type(node), use)
            for operand in list(node.iter_expressions()):
                self._bind(operand, use)

    def _check(self, node: Any) -> None:
        """Refuses what looks beyond one row, and valid SQL that does not mean what it seems to."""
        if not isinstance(node, (*_COMPARING, *_OPERANDS, exp.Paren)):
            name = "select" if node.find(exp.Select) else _function(node) or node.sql()
            raise self.refusal(f"{name} is not available. A filter looks at one row, with: {', '.join(FUNCTIONS)}.")
        if isinstance(node, _ORDERING) and any(isinstance(side, _ORDERING) for side in node.iter_expressions()):
            raise self.refusal("comparisons cannot be chained. Write a < x AND x < b, or use BETWEEN.")
        if isinstance(node, exp.Sub | exp.Div) and type(node.this) is type(node) and node.this.this.is_number:
            written = node.sql().replace(" ", "")
            if dates.readings(written) and any(len(number.name) == 4 for number in node.find_all(exp.Literal)):
                raise self.refusal(f"{written} would be worked out as a number. Put a date in single quotes.")

    def _value(self, text: str, use: Use) -> Any:
        """Quoted dates and numbers count as such: as text, '10' would come before '9'."""
        if use in ("time", "day"):
            if not dates.is_date(text, whole_months=True):
                raise self.refusal(f"'{text}' is not a date.")
            time = dates.times(pl.Series([text]), partial(self._order_of, text)).item()
            return exp.cast(exp.Literal.string(str(time.date() if use == "day" else time)), "timestamp")
        if use == "number" and is_number(text):
            return exp.Literal.number(text)
        return exp.Literal.string(as_label(pl.Series([text])).item() if use == "label" else text)

    def _order_of(self, text: str) -> str:
        found = dates.readings(dates.days(pl.Series([text])).item())
        if len(set(found.values())) > 1:
            raise self.refusal(f"nothing shows which number is the day in '{text}'. Write it like '2026-12-25'.")
        return next(iter(found))


def _spelling(name: Any) -> str:
    if isinstance(name, exp.Dot):
        return f"{_spelling(name.this)}.{_spelling(name.expression)}"
    return ".".join(part.name for part in name.parts) if isinstance(name, exp.Column) else str(name.name)


def _function(node: Any) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else ""


def _compared_as(comparison: Any) -> Use:
    """What an operand says of its own type decides, and otherwise the look of the quoted values."""
    operands = [one.unnest() for one in comparison.iter_expressions()]
    for operand in operands:
        if operand.is_number or isinstance(operand, (*_ARITHMETIC, exp.DPipe, exp.Boolean)):
            return "number" if operand.is_number else _OPERANDS[type(operand)]
        if (function := _function(operand)) in FUNCTIONS:
            return FUNCTIONS[function][1]
    texts = [one.name for one in operands if one.is_string]
    if not isinstance(comparison, _ORDERING):
        if any(dates.is_date(text) and not dates.may_be_version(text) for text in texts):
            return "time"
        # Respelling a column is slow, and only matters where a number is sought.
        return "label" if not texts or any(map(is_integer, as_label(pl.Series(texts)))) else "text"
    if any(dates.is_date(text, whole_months=True) or dates.starts_like_iso(text) for text in texts):
        return "time"
    if all(map(is_number, texts)):
        return "number" if texts else "ordered"
    return "text" if all(text[:1].isdigit() for text in texts) else "words"
