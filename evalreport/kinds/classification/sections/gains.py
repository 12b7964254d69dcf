from collections.abc import Mapping
from typing import Any

import numpy as np

from evalreport.engine.collector import Setting
from evalreport.report.section import RankingSection
from evalreport.report.view import View
from evalreport.statistics.scores.cuts import compact
from evalreport.statistics.scores.ranked import Ranked

TENTHS = np.arange(1, 11) / 10


class Gains(RankingSection):
    """What you get by acting on the rows with the highest scores, a tenth at a time. Lift is how many times more
    positives a tenth holds than a random one would."""

    name = "gains"
    title = "Gains and lift"
    order = 420
    kinds = ("classification",)

    def collect(self, setting: Setting, tallies: Any) -> Any:
        return None if setting.task.positive is None else super().collect(setting, tallies)

    def summarise(self, ranked: Ranked, setting: Setting, among: int) -> Mapping[str, Any]:
        """The positives found down to each tenth. A tie that straddles two tenths is shared between them."""
        falling, positives = ranked.observed, ranked.positives.total
        total = positives + ranked.negatives.total
        after, before = falling.tp + falling.fp, falling.tp + falling.fp - falling.new_tp - falling.new_fp
        taken = np.concatenate([[0], np.column_stack([before, after]).ravel(), [total]])
        found = np.concatenate([[0], np.column_stack([falling.tp - falling.new_tp, falling.tp]).ravel(), [positives]])
        return {"found": compact(np.interp(TENTHS * total, taken, found)), "rows": total}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        [by_model] = data["classes"].values()
        return {"entries": [(model, _deciles(saved)) for model, saved in view.detailed(by_model)], "all": by_model}


def _deciles(saved: Mapping[str, Any]) -> list[dict[str, float]]:
    found = np.array(saved["found"], float)
    own, gain = np.diff(found, prepend=0), found / found[-1]
    columns = {
        "positives": own,
        "rate": own / (saved["rows"] / 10),
        "lift": 10 * own / found[-1],
        "gain": gain,
        "total_lift": gain / TENTHS,
    }
    return [{name: float(values[place]) for name, values in columns.items()} for place in range(len(TENTHS))]
