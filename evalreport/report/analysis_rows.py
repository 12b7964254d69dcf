"""The rows of any analysis as a table, for those that have no template of their own."""

from typing import Any

import polars as pl

from evalreport.report.formats import Ruler
from evalreport.results.tables import ANALYSIS

MOST_ROWS = 60


def has_content(rows: pl.DataFrame) -> bool:
    """Whether there is more to show than why nothing was judged."""
    own = (column for column in rows if column.name not in ANALYSIS)
    return bool(rows["judged"].any()) or any(column.null_count() < len(rows) for column in own)


def as_table(rows: pl.DataFrame) -> dict[str, Any]:
    """The variables of `analyses/default.html`. A field named `value` is also drawn, between `low` and `high`."""
    names = ["model", *(name for name in rows.columns if name not in ANALYSIS), "note"]
    fields = [name for name in names if rows[name].null_count() < len(rows)]
    texts = [name for name in fields if not rows[name].dtype.is_numeric()]
    shown = rows.sort("flagged", descending=True, maintain_order=True).head(MOST_ROWS).to_dicts()
    drawn = "value" in fields and not {"value", "low", "high"} & set(texts)
    return {"fields": fields, "texts": texts, "shown": shown, "ruler": Ruler.across(shown) if drawn else None}
