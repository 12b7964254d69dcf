"""The sections that show a classifier's scores: their distributions, their gains and their calibration."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalreport import Calibration, Setting, Statistic, View
from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.report import bands, plots
from evalreport.report.charts import Chart, Group, rounded
from evalreport.report.rows import rows_allowed
from evalreport.report.section import ModelSection, RankingSection
from evalreport.statistics.scores.cuts import compact, round_steps, score_range
from evalreport.statistics.scores.ranked import Ranked

TENTHS = np.arange(1, 11) / 10
BINS = 10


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


class Reliability(ModelSection):
    """Whether a probability means what it says: of the rows given 0.8, about 80% should turn out so. Points
    under the diagonal promise too much."""

    name = "calibration"
    title = "Calibration"
    order = 550
    kinds = ("classification",)

    def applies(self, model: Model, setting: Setting) -> bool:
        return model.scores == "probabilities" or model.has_confidence

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Calibration(BINS)]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        [tally] = tallies
        bins = tally.observed
        filled = bins.weight > 0
        weight = bins.weight[filled]
        predicted = bins.confidence[filled] / weight
        if not rows_allowed(setting):  # the mean of a bin with one row is that row's score
            predicted = np.where(weight < FEWEST_ROWS, (np.flatnonzero(filled) + 0.5) / BINS, predicted)
        found = {
            "predicted": rounded(predicted, 3),
            "observed": rounded(bins.hits[filled] / weight, 3),
            "rows": compact(weight),
        }
        if bands.needs_effective_rows(setting):
            sums = zip(tally.by_bucket[:, 2].T[filled], tally.by_bucket[:, 0].T[filled], strict=True)
            found["effective_rows"] = rounded(bands.effective_rows(*one, setting) for one in sums)
        return found

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        rows = [
            view.series(model, x=one["predicted"], y=one["observed"], rows=one["rows"], share=_shares(one["rows"]))
            for model, one in entries
        ]
        level = view.results.provenance.level
        for row, (_, one) in zip(rows[: bands.MOST_BANDS], entries, strict=False):
            if level and (independent := bands.independent_rows(view, one, one["rows"])):
                low, high = bands.share_band(one["observed"], independent, level)
                row |= {"low": rounded(low, 3), "high": rounded(high, 3)}
        binary = view.positive is not None
        x = plots.axis("x", "Predicted probability" if binary else "Probability of the top class", plots.UNIT)
        y = plots.axis("y", "Share that is positive" if binary else "Share that is right", plots.UNIT)
        size = {"field": "rows", "type": "quantitative", "title": "Rows"}
        line, dots = plots.lines(x, y, dots=True, tip=plots.tooltip(x, y, size), strokeWidth=1.5)
        dots["encoding"]["size"] = {**size, "legend": None, "scale": {"range": [12, 240]}}
        reliability = [plots.guide((0, 0), (1, 1)), *[plots.band("x")] * bool(level), line, dots]
        sizes = plots.lines(x, plots.axis("share", "Share of the rows", format="%"), dots=True, strokeWidth=1.5)
        against = "against the predicted probability, with a line for each model."
        return {
            "entries": entries,
            "level": level,
            "most_bands": bands.MOST_BANDS,
            "reliability": Chart(reliability, "Reliability diagram", f"The observed share {against}", {"": rows}),
            "sizes": Chart(sizes, "Rows in each bin", f"The share of the rows {against}", {"": rows}),
        }


def _shares(weights: list[float]) -> list[float]:
    return rounded((weight / sum(weights) for weight in weights), 3)
