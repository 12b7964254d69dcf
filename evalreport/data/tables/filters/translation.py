"""Turns a filter as it was written into one that polars can run.

Text files have no types, so each mention of a column takes its type from what it is compared with.
That way a row's fate does not depend on which other rows are in its chunk.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any, ClassVar

import polars as pl
import sqlglot
from sqlglot import TokenType, exp, parser, tokens

from evalreport.common.errors import did_you_mean
from evalreport.config import secrets
from evalreport.data.spelling import is_integer, is_number
from evalreport.data.tables.cells import dates
from evalreport.data.tables.cells.parsing import Use, as_label
from evalreport.data.tables.filters.condition import ADVICE, Filter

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
_TEXTUAL = (exp.Like, exp.ILike, exp.DPipe)
_LEAVES = (exp.Column, exp.Dot, exp.Identifier, exp.Literal, exp.Boolean, exp.Null)
_ALLOWED = (*_COMPARING, *_ARITHMETIC, *_TEXTUAL, *_LEAVES, exp.And, exp.Or, exp.Not, exp.Is, exp.Paren)
_DAYS = {"DAY": 1, "DAYS": 1, "WEEK": 7, "WEEKS": 7}
_WORDS = "and or not in is null like ilike between true false distinct from select date timestamp interval"
_SIGNS = "== != <> <= >= ||"


class Conditions(sqlglot.Dialect):
    """SQL with so few reserved words that a column may be called `case` or `order`, and with no function built in."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar[Any] = ['"', "`"]
        KEYWORDS: ClassVar[Any] = {
            word: tokens.Tokenizer.KEYWORDS[word] for word in f"{_WORDS} {_SIGNS}".upper().split()
        }

    class Parser(parser.Parser):
        FUNCTIONS: ClassVar[Any] = {}
        FUNCTION_PARSERS: ClassVar[Any] = {}
        NO_PAREN_FUNCTION_PARSERS: ClassVar[Any] = {}

    def tokenize(self, sql: str, dialect: Any = None) -> list[Any]:
        found = super().tokenize(sql, dialect)
        for token, following in zip(found, [*found[1:], None], strict=False):
            introduces_value = following and following.token_type in (TokenType.STRING, TokenType.NUMBER)
            if token.token_type in (TokenType.DATE, TokenType.TIMESTAMP, TokenType.INTERVAL) and not introduces_value:
                token.token_type = TokenType.VAR
        return found


def _parse(condition: Filter) -> Any:
    """A variable is parsed as a stand-in word and replaced afterwards, so its value is never read as SQL."""
    values: dict[str, str] = {}

    def stand_in(variable: Any) -> str:
        values[word := f"variable_{len(values)}_of_the_filter"] = secrets.value_of(variable, condition.place)
        return word

    text = secrets.VARIABLE.sub(stand_in, condition.written)
    if "${" in text:
        raise condition.refusal("a variable is written ${NAME} or ${NAME:-default}.")
    try:
        [statement] = sqlglot.parse(text, dialect=Conditions)
    except (sqlglot.errors.SqlglotError, ValueError):
        raise condition.refusal(f"something is missing or out of place. {ADVICE}") from None
    tree = exp.Paren(this=statement)
    for node in list(tree.find_all(exp.Literal, exp.Identifier)):
        if not (used := [word for word in values if word in node.name]):
            continue
        if isinstance(node, exp.Literal):
            for word in used:
                node.set("this", node.name.replace(word, values[word]))
        elif isinstance(node.parent, exp.Column) and node.parent.sql() in values:
            node.parent.replace(_literal(values[node.name].strip()))
        else:
            raise condition.refusal("a variable can only be a value, not a column's name. Put it in single quotes.")
    return tree


def _literal(value: str) -> Any:
    if value.lower() in ("true", "false"):
        return exp.Boolean(this=value.lower() == "true")
    return exp.Paren(this=exp.Literal.number(value)) if is_number(value) else exp.Literal.string(value)


def translate(
    written: str, place: str, find: Callable[[str], str | None], near: Callable[[str], Sequence[str]]
) -> Filter:
    """`find` gives the column of a name, and `near` the names to suggest when there is none."""
    condition = Filter(written, place)
    try:
        tree = _parse(condition)
        _settle_dates(tree, condition, knows_today=find("current_date") is None)
        for node in tree.walk():
            _check(node, condition)
        for literal in [node for node in tree.find_all(exp.Literal) if node.is_string]:
            literal.replace(_typed(literal, condition))
        mentioned = [node for node in tree.dfs() if _is_name(node) and not isinstance(node.parent, exp.Dot)]
        for node, use in [(node, _use(node)) for node in mentioned]:
            if (column := find(name := _spelling(node))) is None:
                raise condition.refusal(
                    f"there is no column '{name}'.{did_you_mean(name, near(name))} "
                    "Text goes in single quotes, and a column's name with spaces in double quotes."
                )
            node.replace(exp.column(condition.mention(column, use), quoted=True))
        for call in [node for node in tree.find_all(exp.Anonymous) if _function(node) == "date"]:
            call.set("this", "")  # Its column arrives without the time of day.
        condition.sql = tree.sql(comments=False)
    except RecursionError:
        raise condition.refusal("the condition is nested too deeply.") from None
    if not condition.mentions:
        raise condition.refusal("no column is named.")
    return condition


def _spelling(name: Any) -> str:
    if isinstance(name, exp.Dot):
        return f"{_spelling(name.this)}.{_spelling(name.expression)}"
    return ".".join(part.name for part in name.parts) if isinstance(name, exp.Column) else str(name.name)


def _is_name(node: Any) -> bool:
    return isinstance(node, exp.Column | exp.Dot)


def _function(node: Any) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else ""


def _settle_dates(tree: Any, condition: Filter, knows_today: bool) -> None:
    """Write `DATE '2026-12-25'` and `current_date - 7` as plain quoted dates."""
    for cast in list(tree.find_all(exp.Cast)):
        if cast.this.is_string:
            cast.replace(cast.this)
    today = date.today()
    for node in list(tree.find_all(exp.Column, exp.Anonymous)) if knows_today else ():
        if node.sql().lower() not in ("current_date", "current_date()"):
            continue
        day = today
        while isinstance(outer := node.parent, (*_ARITHMETIC, exp.Paren)) and outer is not tree:
            if not isinstance(outer, exp.Paren):
                day = _shifted(day, outer, condition)
            node = outer
        node.replace(exp.Literal.string(day.isoformat()))


def _shifted(day: date, shift: Any, condition: Filter) -> date:
    if isinstance(shift, exp.Add | exp.Sub):
        amount, days = shift.expression.unnest(), 1
        if isinstance(amount, exp.Interval):
            amount, days = amount.this, _DAYS.get(amount.text("unit").upper(), 0)
        if days and is_integer(count := amount.name if amount.is_string else amount.sql()) and len(count) < 6:
            return day + timedelta(days=int(count) * days * (1 if isinstance(shift, exp.Add) else -1))
    raise condition.refusal("only a number of days can be added to current_date or taken off, as in current_date - 7.")


def _check(node: Any, condition: Filter) -> None:
    """Refuse what looks beyond one row, and valid SQL that does not mean what it seems to."""
    if not isinstance(node, _ALLOWED) and _function(node) not in FUNCTIONS:
        name = "select" if node.find(exp.Select) else _function(node) or node.sql()
        raise condition.refusal(f"{name} is not available. A filter looks at one row, with: {', '.join(FUNCTIONS)}.")
    if isinstance(node, _ORDERING) and any(isinstance(side, _ORDERING) for side in node.iter_expressions()):
        raise condition.refusal("comparisons cannot be chained. Write a < x AND x < b, or use BETWEEN.")
    if isinstance(node, exp.Sub | exp.Div) and type(node.this) is type(node) and node.this.this.is_number:
        written = node.sql().replace(" ", "")
        if dates.readings(written) and any(len(number.name) == 4 for number in node.find_all(exp.Literal)):
            raise condition.refusal(f"{written} would be worked out as a number. Put a date in single quotes.")


def _surroundings(node: Any) -> tuple[Any, list[Any]]:
    """The operation that a value is in, and its other operands."""
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    operands = node.parent.iter_expressions() if node.parent else ()
    if isinstance(node.parent, exp.In | exp.Between) and node is not node.parent.this:
        operands = [node.parent.this]
    return node.parent, [other.unnest() for other in operands if other is not node]


def _gives(node: Any) -> Use | None:
    """None for a column, which may be anything."""
    if isinstance(node, exp.Cast):
        return "time"
    if node.is_number or isinstance(node, _ARITHMETIC):
        return "number"
    if node.is_string or isinstance(node, exp.DPipe):
        return "text"
    if name := _function(node):
        return FUNCTIONS[name][1]
    return "any" if isinstance(node, exp.Boolean) else None


def _typed(literal: Any, condition: Filter) -> Any:
    """Quoted dates and numbers count as such: as text, '10' would come before '9'."""
    text, (operation, others) = literal.name, _surroundings(literal)
    compared = [_gives(other) for other in others] if isinstance(operation, _COMPARING) else ["text"]
    if takes := _function(operation) and FUNCTIONS[_function(operation)][0]:
        compared = ["time" if takes in ("time", "day") else "text"]
    is_ordered = isinstance(operation, _ORDERING)
    if is_number(text) and (isinstance(operation, _ARITHMETIC) or "number" in compared):
        return exp.Literal.number(text)
    if {"text", "any", "number"} & set(compared):
        return literal
    if dates.is_date(text, whole_months=is_ordered) and (is_ordered or not dates.may_be_version(text)):
        time = dates.times(pl.Series([text]), partial(_order_of, text, condition)).item()
        return exp.cast(exp.Literal.string(str(time)), "timestamp")
    if is_ordered and (dates.starts_like_iso(text) or "time" in compared):
        raise condition.refusal(f"'{text}' is not a date.")
    if is_ordered:
        return exp.Literal.number(text) if is_number(text) else literal
    return exp.Literal.string(as_label(pl.Series([text])).item())


def _order_of(text: str, condition: Filter) -> str:
    found = dates.readings(dates.days(pl.Series([text])).item())
    if len(set(found.values())) > 1:
        raise condition.refusal(f"nothing shows which number is the day in '{text}'. Write it like '2026-12-25'.")
    return next(iter(found))


def _use(column: Any) -> Use:
    operation, others = _surroundings(column)
    if name := _function(operation):
        is_count = name == "substr" and operation.expressions[0].unnest() is not column
        return "number" if is_count else FUNCTIONS[name][0]
    if isinstance(operation, _TEXTUAL + _ARITHMETIC):
        return "text" if isinstance(operation, _TEXTUAL) else "number"
    if not isinstance(operation, _COMPARING):
        return "any"
    given, is_ordered = next(filter(None, map(_gives, others)), None), isinstance(operation, _ORDERING)
    if given != "text":
        return given or ("ordered" if is_ordered else "label")
    if is_ordered:
        return "text" if all(other.name[:1].isdigit() for other in others) else "words"
    # Respelling a column is slow, and only matters where a number is sought.
    return "label" if any(is_integer(other.name) for other in others) else "text"
