from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import NOISE
from evalreport.core.task import Model
from evalreport.engine.collector import Setting
from evalreport.kinds.clustering.statistics.contingency import Cells, Contingency
from evalreport.report.section import ModelSection
from evalreport.report.view import View
from evalreport.statistics.base import Statistic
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
        return _table(tallies[0].observed, isqrt(self.room(setting, MOST_CELLS, 1, LONGEST_SIDE**2)))

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"]), "noise": NOISE}


def _largest(codes: Ints, count: Floats, most: int) -> tuple[Ints, Floats, int]:
    """The `most` commonest codes in ascending order, their totals, and how many codes there are."""
    found, place = np.unique(codes, return_inverse=True)
    totals = np.bincount(place, count).astype(float)
    kept = np.sort(np.argsort(-totals, kind="stable")[:most])
    return found[kept], totals[kept], len(found)


def _table(cells: Cells, side: int) -> dict[str, Any]:
    classes, totals, all_classes = _largest(cells.truth, cells.count, side)
    clusters, _, all_clusters = _largest(cells.cluster, cells.count, side)
    shown = np.isin(cells.truth, classes) & np.isin(cells.cluster, clusters)
    matrix = np.zeros((len(classes), len(clusters)))
    at = np.searchsorted(classes, cells.truth[shown]), np.searchsorted(clusters, cells.cluster[shown])
    matrix[at] = cells.count[shown]
    # Each cluster stands under its commonest class, so that agreement shows as a diagonal.
    order = np.lexsort((-matrix.max(axis=0), matrix.argmax(axis=0), clusters == NOISE))
    return {
        "classes": classes.tolist(),
        "totals": compact(totals),
        "clusters": clusters[order].tolist(),
        "counts": [compact(row) for row in matrix[:, order]],
        "all": [all_classes, all_clusters],
    }
