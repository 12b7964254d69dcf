from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import NOISE
from evalreport.core.task import Model
from evalreport.engine.collector import Setting
from evalreport.kinds.clustering.contingency import Contingency
from evalreport.report.section import ModelSection
from evalreport.report.view import View
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import SparseCounts
from evalreport.statistics.scores.cuts import compact

MOST_CELLS = 4000
LONGEST_SIDE = 24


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
    by_class, by_cluster = np.bincount(truth, cells.weight), np.bincount(cluster, cells.weight)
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
