from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.common.arrays import Ints
from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.clustering.statistics.clusters import Centres
from evalreport.kinds.clustering.statistics.profile import FeatureMeans, FeatureScatter, Scatter
from evalreport.report.charts.chart import rounded
from evalreport.report.charts.colours import class_colour
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.base import Statistic
from evalreport.statistics.scores.cuts import compact

MOST_FEATURES = 10


class Clusters(Section):
    """How large each cluster is, and the feature means that set it apart."""

    name = "clusters"
    title = "Clusters"
    order = 700
    kinds = ("clustering",)
    uses_features = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        models = setting.task.working_models
        return [(model, FeatureMeans()) for model in models] + [(model, FeatureScatter()) for model in models[:1]]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not (models := setting.task.working_models):
            return None
        scatter = tallies.of(models[0], FeatureScatter())
        most = share(240, models[:DETAILED_MODELS], least=8, most=40)
        found = {model.name: _profile(tallies.of(model, FeatureMeans()), scatter, most) for model in models}
        return {"models": found, "weight": scatter.weight}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"]), "colour": class_colour, "fewest": FEWEST_ROWS}


def _profile(centres: Centres, scatter: Scatter, most: int) -> dict[str, Any]:
    used = np.flatnonzero(centres.sizes > 0)
    shown = np.sort(used[np.argsort(-centres.sizes[used], kind="stable")[:most]])
    means = centres.origin + centres.offsets[shown]
    distances = (means - scatter.mean) / np.where(scatter.deviation > 0, scatter.deviation, np.inf)
    features: Ints = np.sort(np.argsort(-(centres.sizes[shown] @ distances**2), kind="stable")[:MOST_FEATURES])
    if centres.rows.sum() < FEWEST_ROWS:
        features = features[:0]
    clusters = [
        {"cluster": int(cluster), "size": size, "means": None, "distances": None}
        | (
            {"means": rounded(means[place, features], 6), "distances": rounded(distances[place, features], 2)}
            if centres.rows[cluster] >= FEWEST_ROWS
            else {}
        )
        for place, (cluster, size) in enumerate(zip(shown, compact(centres.sizes[shown]), strict=True))
    ]
    return {
        "clusters": clusters,
        "all": len(used),
        "noise": max(0.0, float(f"{scatter.weight - centres.sizes.sum():.10g}")),
        "features": features.tolist(),
        "means": rounded(scatter.mean[features], 6),
    }
