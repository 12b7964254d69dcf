"""How well the clusters fit the features, and the true classes."""

from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np

from evalreport import NOISE, Floats, Ints, Model, Setting, Statistic, View, format_value
from evalreport.kinds.clustering.contingency import Contingency
from evalreport.kinds.clustering.silhouette import Silhouettes, SilhouetteTally
from evalreport.report import plots
from evalreport.report.charts import Chart, Group, rounded
from evalreport.report.section import ModelSection
from evalreport.statistics.counting import SparseCounts
from evalreport.statistics.scores.cuts import compact

STEPS = 160
MOST_CLUSTERS = 20
GAP = 0.015
MOST_CELLS = 4000
LONGEST_SIDE = 24


class SilhouetteProfile(ModelSection):
    """Each cluster's rows, from the best fitting to the worst. A row near 1 sits well inside its cluster, and
    one below 0 is nearer to another."""

    name = "silhouette"
    title = "Silhouette"
    order = 720
    kinds = ("clustering",)
    uses_features = True

    def applies(self, model: Model, setting: Setting) -> bool:
        return len(model.clusters) > 1 and bool(setting.task.features)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Silhouettes(setting.config.seed)]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        return _profile(tallies[0]) if np.isfinite(tallies[0].rows[0]).any() else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        rows = {model.name: _blades(model, entry) for model, entry in entries}
        x = {**plots.axis("x", "Silhouette", {"domainMax": 1, "nice": False, "padding": 8}), "stack": None}
        y = {**plots.axis("y", "", {"reverse": True, "nice": False}), "axis": None}
        blade = {"type": "area", "orient": "horizontal", "opacity": 0.85}
        mean = {"field": "mean", "aggregate": "max", "type": "quantitative"}
        spec = [
            plots.layer(blade, x=x, y=y, color=plots.by_series("colour"), tooltip=plots.titled(series="Cluster")),
            plots.layer({"type": "rule", "color": "var(--ink)", "strokeDash": [4, 4]}, x=mean),
        ]
        description = "For each cluster, the silhouettes of its rows in falling order."
        return {"entries": entries, "figure": Chart(spec, "Silhouette profile", description, rows, "model", 340)}


def _profile(tally: SilhouetteTally) -> dict[str, Any]:
    """Quantiles of the largest clusters, rounded, in place of any row's own value."""
    values, labels, weights = tally.rows
    sizes = np.bincount(labels, weights) / weights.sum()
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_CLUSTERS, np.count_nonzero(sizes))]
    clusters = []
    for cluster in np.sort(largest):
        own, weight = values[labels == cluster], weights[labels == cluster]
        shares = np.linspace(1, 0, max(4, int(STEPS * sizes[cluster])))
        profile = np.quantile(own, shares, weights=weight, method="inverted_cdf").round(2).tolist()
        mean = round(float(np.average(own, weights=weight)), 3)
        clusters.append({"cluster": int(cluster), "share": float(sizes[cluster]), "mean": mean, "values": profile})
    mean = round(float(np.average(values, weights=weights)), 3)
    return {"clusters": clusters, "mean": mean, "all": int(np.count_nonzero(sizes)), "note": tally.note}


def _blades(model: Model, entry: Mapping[str, Any]) -> list[Group]:
    groups: list[Group] = []
    top = 0.0
    for place, one in enumerate(entry["clusters"]):
        bottom = top + max(one["share"], GAP)
        groups.append(
            {
                "series": f"Cluster {model.clusters[one['cluster']]}",
                "remark": f"mean {format_value(one['mean'])}",
                "colour": plots.class_colour(place),
                "shape": "square",
                "mean": entry["mean"],
                "x": one["values"],
                "y": rounded(np.linspace(top, bottom, len(one["values"]))),
            }
        )
        top = bottom + GAP
    return groups


class ClustersAgainstClasses(ModelSection):
    """How the rows of each true class are spread over the clusters. Where the two agree, each row and each
    column has one strong cell."""

    name = "contingency"
    title = "Clusters and classes"
    order = 740
    kinds = ("clustering",)

    def applies(self, model: Model, setting: Setting) -> bool:
        return bool(setting.task.classes)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Contingency()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        return _table(tallies[0].without_last_axis(), isqrt(self.room(setting, MOST_CELLS, 1, LONGEST_SIDE**2)))

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"]), "noise": NOISE}


def _largest(totals: Floats, most: int) -> Ints:
    """The places of the `most` largest totals above 0, in ascending order."""
    return np.sort(np.argsort(-totals, kind="stable")[: min(most, np.count_nonzero(totals))])


def _table(cells: SparseCounts, side: int) -> dict[str, Any]:
    truth, cluster = cells.codes
    by_class, by_cluster = (np.bincount(codes, cells.weight).astype(float) for codes in (truth, cluster))
    classes, clusters = _largest(by_class, side), _largest(by_cluster, side)
    shown = np.isin(truth, classes) & np.isin(cluster, clusters)
    matrix = np.zeros((len(classes), len(clusters)))
    matrix[classes.searchsorted(truth[shown]), clusters.searchsorted(cluster[shown])] = cells.weight[shown]
    clusters -= 1
    # Each cluster stands under its commonest class, so that agreement shows as a diagonal.
    order = np.lexsort((-matrix.max(axis=0), matrix.argmax(axis=0), clusters == NOISE))
    return {
        "classes": classes.tolist(),
        "totals": compact(by_class[classes]),
        "clusters": clusters[order].tolist(),
        "counts": [compact(row) for row in matrix[:, order]],
        "all": [int(np.count_nonzero(totals)) for totals in (by_class, by_cluster)],
    }
