"""Charts as the page takes them: an altair chart, and rows that our script hands to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evalreport.report.charts.library import Layers

if TYPE_CHECKING:
    import altair as alt

Group = Mapping[str, Any]
"""Rows in few bytes: each list is a column, and any other value is the same in every row."""


@dataclass(frozen=True)
class Chart:
    """An altair chart with its caption. It fills the width it is given and follows the page's theme."""

    spec: "alt.TopLevelMixin | Layers"
    title: str
    description: str
    """What it shows, for screen readers and for readers without JavaScript."""
    data: Mapping[str, Sequence[Group]] = field(default_factory=dict)
    """Rows for the dataset named `rows`: one entry, or one for each choice in the pickers that it follows."""
    follows: str = ""
    """Kinds of picker, between spaces. The keys of `data` are their choices, joined by newlines."""
    height: int = 280

    def payload(self) -> dict[str, Any]:
        return {"spec": self.spec.to_dict(validate=False), "data": self.data, "follows": self.follows.split()}


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    """Numbers to as many significant digits as a drawing can show."""
    return [float(f"{value:.{digits}g}") for value in values]
