from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from evalreport import Finding, Section, View, joined

MOST_ROWS = 60


class ChosenThresholds(Section):
    """A threshold that is picked to suit some rows does best on those rows, so it is fair to judge it on others."""

    name = "chosen_thresholds"
    title = "Chosen thresholds"
    order = 440

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        rows = view.results.thresholds.filter(pl.col("model").is_in([model.name for model in view.task.models]))
        return {"rows": rows.head(MOST_ROWS).to_dicts(), "count": len(rows)} if len(rows) else None

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        names = [model.name for model in view.models]
        for rows in view.results.thresholds.filter(pl.col("model").is_in(names)).partition_by("model")[:3]:
            row, *others = rows.to_dicts()
            values = [f"{one['value']:.4g}" + f" for {one['class']}" * bool(others) for one in (row, *others)]
            words = f"The threshold of {row['model']} is {joined(values, 4)}, "
            words += f"which gives {row['rule']} on {row['dataset']}. "
            if row["dataset"] == view.task.dataset:
                words += "It was chosen on these very rows, so the figures that depend on it are flattering."
            else:
                words += f"The rows of {view.task.dataset} had no say in it, so they are a fair test."
            yield Finding("Chosen threshold", words, model=row["model"])
