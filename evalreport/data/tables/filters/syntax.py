"""Parses a filter with sqlglot, and puts the values of its variables into the tree."""

from typing import Any, ClassVar

import sqlglot
from sqlglot import TokenType, exp, parser, tokens

from evalreport.config import secrets
from evalreport.data.spelling import is_number
from evalreport.data.tables.filters.condition import ADVICE, Filter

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


def parse(condition: Filter) -> Any:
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
