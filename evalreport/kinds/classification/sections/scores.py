from collections.abc import Mapping
from typing import Any

import numpy as np

from evalreport.engine.collector import Setting
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart, Group, rounded
from evalreport.report.section import RankingSection
from evalreport.report.view import View
from evalreport.statistics.scores.cuts import round_steps, score_range
from evalreport.statistics.scores.ranked import Ranked


class ScoreDistributions(RankingSection):
    """Where the scores of each true class fall. The less the two overlap, the better a threshold can part
    them."""

    name = "scores"
    title = "Scores"
    order = 500
    kinds = ("classification",)

    def summarise(self, ranked: Ranked, setting: Setting, among: int) -> Mapping[str, Any]:
        low, high = score_range(ranked)
        bins = 50 if setting.task.rows >= 10_000 and among <= 12 else 25
        edges = round_steps(low, high, bins)
        if len(edges) > 2 and edges[-2] == high:
            edges = edges[:-1]  # the last bin includes its upper edge, or a probability of 1 would spill over
        shares = {
            name: rounded(-np.diff(side.at_least(edges[:-1]), append=0) / side.total, 3)
            for name, side in (("positives", ranked.positives), ("negatives", ranked.negatives))
        }
        return {"edges": edges.tolist(), **shares, "binned": ranked.edges is not None}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(next(iter(data["classes"].values())))
        rows = {
            f"{index}\n{model.name}": _sides(view, int(index), found[model.name])
            for index, found in data["classes"].items()
            for model, _ in entries
        }
        x = plots.axis("x", "Score", {"zero": False, "nice": False}, grid=False)
        y = {**plots.axis("y", "Share of the class", format="%"), "stack": None}
        colour = plots.by_series("colour")
        marks: list[dict[str, Any]] = [{"type": "area", "opacity": 0.3}, {"type": "line", "strokeWidth": 1.5}]
        spec = [plots.layer(mark | {"interpolate": "step-after"}, x=x, y=y, color=colour) for mark in marks]
        description = "Histograms of the score, for the rows of the class and for the others."
        return {
            "entries": entries,
            "figure": Chart(spec, "Scores by true class", description, rows, "class model", height=240),
            "binned": entries[0][1]["binned"],
        }


def _sides(view: View, index: int, found: Mapping[str, Any]) -> list[Group]:
    classes = view.task.classes
    others = classes[1 - index] if len(classes) == 2 else f"not {classes[index]}"

    def side(label: str, colour: str, shares: list[float]) -> Group:
        steps = {"x": found["edges"], "y": [*shares, shares[-1]]}
        return {"series": f"True class: {label}", "colour": colour, "shape": "square", **steps}

    own = side(classes[index], "var(--class-1)", found["positives"])
    return [side(others, "var(--faint)", found["negatives"]), own]
