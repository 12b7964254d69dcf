"""Numbers and names as the page writes them. Metric values and their intervals go through `results.digits`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup, escape

from evalreport.core.task import Model
from evalreport.results.digits import UNDEFINED, format_gap, format_interval, format_like, format_value
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_BIN = re.compile(r"=[(\[](-inf|-?[\d.]+), (inf|-?[\d.]+)\)")
_COLUMN = re.compile(r"(?:^|, ?)[^=,]+=")


def value(row: TableRow, field: str = "value") -> str:
    """A row's value, to the digits that its interval supports."""
    return format_value(row[field], row.get("low"), row.get("high"))


def gap(row: TableRow, field: str = "value") -> str:
    """Like `value`, for a difference, which must not read as none."""
    return format_gap(row[field], row.get("low"), row.get("high"))


def interval(row: TableRow, field: str = "value") -> str:
    written = format_interval(row[field], row.get("low"), row.get("high"))
    return written if written and row["low"] < 0 else written.replace(" to ", "–")  # a dash beside a minus misleads


def value_like(amount: float | None, model: TableRow | None) -> str:
    """A number that has no interval, to the digits of a neighbour that may have one."""
    if amount is None or not model or model.get("low") is None or model.get("high") is None:
        return format_value(amount)
    own = model.get("value")
    return format_like(amount, (model["low"] + model["high"]) / 2 if own is None else own, model["low"], model["high"])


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


@lru_cache(maxsize=1)
def readable_names(results: Results) -> Callable[[str], str]:
    """A function that rewrites the run's models and slices in any text, such as `age < 30` for `age=(-inf, 30)`."""
    titles = _model_titles(model for task in results.tasks for model in task.models)
    keys = sorted((key for key, title in titles.items() if key != title), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, keys)) or '(?!)'})")
    return lambda text: readable_slice(pattern.sub(lambda found: titles[found[0]], text))


def readable_slice(text: str) -> str:
    def bounds(found: re.Match[str]) -> str:
        low, high = found.groups()
        return f" < {high}" if low == "-inf" else f" ≥ {low}" if high == "inf" else f" is {low} to under {high}"

    return _BIN.sub(bounds, text)


def _model_titles(models: Iterable[Model]) -> dict[str, str]:
    """`plain` for `llm[prompt=plain]`, and `gamma=1` or `svc (gamma=1)` for `svc[gamma=1]`, if unambiguous."""
    by_name = {model.name: model for model in models}
    has_one_entry = len({model.entry for model in by_name.values()}) == 1
    titles = {}
    for name, model in by_name.items():
        title = name
        if name.startswith(f"{model.entry}[") and name.endswith("]"):
            title = name[len(model.entry) + 1 : -1]
            values = _COLUMN.split(title)[1:]
            if not model.swept and values and all(re.search(r"[^\W\d]", value) for value in values):
                title = " / ".join(values)
            title = title if has_one_entry else f"{model.entry} ({title})"
        titles[name] = title
    uses = Counter(titles.values())
    return {name: title for name, title in titles.items() if uses[title] == 1}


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
