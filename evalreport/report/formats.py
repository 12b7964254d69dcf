"""Numbers as the page writes them. Metric values and their intervals go through `results.digits`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup, escape

from evalreport.results.digits import format_gap, format_interval, format_like, format_value
from evalreport.results.tables import TableRow

UNDEFINED = "–"


def value(row: TableRow, field: str = "value") -> str:
    """A row's value, to the digits that its interval supports."""
    return UNDEFINED if row[field] is None else format_value(row[field], row.get("low"), row.get("high"))


def gap(row: TableRow, field: str = "value") -> str:
    """Like `value`, for a difference, which must not read as none."""
    return format_gap(row[field], row.get("low"), row.get("high"))


def interval(row: TableRow, field: str = "value") -> str:
    if row[field] is None or row.get("low") is None or row.get("high") is None:
        return ""
    written = format_interval(row[field], row["low"], row["high"])
    return written if row["low"] < 0 else written.replace(" to ", "–")  # a dash beside a minus sign misleads


def value_like(amount: float | None, model: TableRow | None) -> str:
    """A number that has no interval, to the digits of a neighbour that may have one."""
    if amount is None or not model or model.get("low") is None or model.get("high") is None:
        return value({"value": amount})
    own = model.get("value")
    return format_like(amount, (model["low"] + model["high"]) / 2 if own is None else own, model["low"], model["high"])


def number(amount: float | None) -> str:
    """A number that has no interval."""
    return value({"value": amount})


def count(amount: float) -> str:
    """Rows, or their summed weight."""
    return f"{amount:,.0f}" if amount >= 100 or amount == round(amount) else f"{amount:.3g}"


def percent(share: float | None) -> str:
    """Never 0% for some, nor 100% for not quite all."""
    if share is None:
        return UNDEFINED
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def prose(message: str) -> Markup:
    """A message that was written for the terminal, with its `keys` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


@dataclass(frozen=True)
class Ruler:
    """A shared scale for the interval bars down one column of a table."""

    start: float
    end: float

    @staticmethod
    def across(rows: Iterable[TableRow | None], field: str = "value", including: float | None = None) -> "Ruler":
        found = [row.get(key) for row in rows if row for key in (field, "low", "high")]
        numbers = [one for one in (*found, including) if one is not None]
        return Ruler(min(numbers, default=0), max(numbers, default=0))

    def place(self, amount: float) -> str:
        """How far along the scale a number is, as a CSS length."""
        span = self.end - self.start
        return f"{min(max((amount - self.start) / span, 0), 1) if span else 0.5:.0%}"
