from collections.abc import Mapping
from typing import Any

import polars as pl

from evalreport.engine.collector import Setting, Tallies
from evalreport.report.section import Section
from evalreport.report.view import View

MOST_ROWS = 60


class ChosenThresholds(Section):
    """A threshold that is picked to suit some rows does best on those rows, so it is fair to judge it on others."""

    name = "chosen_thresholds"
    title = "Chosen thresholds"
    order = 440

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        specs = (
            setting.config.models.get(one.name) or setting.config.models.get(one.entry) for one in setting.task.models
        )
        return {} if any(spec and spec.threshold_choice for spec in specs) else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        rows = view.results.thresholds.filter(pl.col("model").is_in([model.name for model in view.task.models]))
        return {"rows": rows.head(MOST_ROWS).to_dicts(), "count": len(rows)} if len(rows) else None
