"""Evaluate classification and clustering models, and publish the report.

This is the public API, and all that a plugin needs. Names load on first use, which keeps the command quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalreport.arrays import Floats as Floats
    from evalreport.batch import NOISE as NOISE
    from evalreport.batch import Batch as Batch
    from evalreport.engine.collector import Setting as Setting
    from evalreport.engine.collector import Tallies as Tallies
    from evalreport.errors import PluginError as PluginError
    from evalreport.errors import RefusedError as RefusedError
    from evalreport.metrics.base import Metric as Metric
    from evalreport.metrics.estimate import UndefinedError as UndefinedError
    from evalreport.metrics.of_clusters import ClusterMetric as ClusterMetric
    from evalreport.metrics.of_clusters import ContingencyMetric as ContingencyMetric
    from evalreport.metrics.of_clusters import SilhouetteMetric as SilhouetteMetric
    from evalreport.metrics.of_labels import ClassMetric as ClassMetric
    from evalreport.metrics.of_labels import ClassShare as ClassShare
    from evalreport.metrics.of_labels import ConfusionMetric as ConfusionMetric
    from evalreport.metrics.of_labels import RowShare as RowShare
    from evalreport.metrics.of_rows import MeanMetric as MeanMetric
    from evalreport.metrics.of_rows import Row as Row
    from evalreport.metrics.of_rows import RowMetric as RowMetric
    from evalreport.metrics.of_scores import CalibrationMetric as CalibrationMetric
    from evalreport.metrics.of_scores import RankingMetric as RankingMetric
    from evalreport.models.tsne import PredictableTSNE as PredictableTSNE
    from evalreport.report import Chart as Chart
    from evalreport.report import Section as Section
    from evalreport.report import View as View
    from evalreport.results import Results as Results
    from evalreport.results.storage import read_results as read_results
    from evalreport.runner import evaluate as evaluate
    from evalreport.runner import run as run
    from evalreport.statistics.base import Statistic as Statistic
    from evalreport.statistics.calibration import Calibration as Calibration
    from evalreport.statistics.calibration import Reliability as Reliability
    from evalreport.statistics.clusters import Clusters as Clusters
    from evalreport.statistics.clusters import Moments as Moments
    from evalreport.statistics.confusion import ClassCounts as ClassCounts
    from evalreport.statistics.confusion import Confusion as Confusion
    from evalreport.statistics.confusion import ConfusionTable as ConfusionTable
    from evalreport.statistics.contingency import Contingency as Contingency
    from evalreport.statistics.contingency import ContingencyTable as ContingencyTable
    from evalreport.statistics.means import Sums as Sums
    from evalreport.statistics.ranked import Ranking as Ranking
    from evalreport.statistics.ranking import Rankings as Rankings
    from evalreport.statistics.sample import Selection as Selection
    from evalreport.task import Model as Model
    from evalreport.task import Task as Task

__version__ = "0.1.0"

_HOMES = {
    "arrays": ("Floats",),
    "batch": ("NOISE", "Batch"),
    "engine.collector": ("Setting", "Tallies"),
    "errors": ("PluginError", "RefusedError"),
    "metrics.base": ("Metric",),
    "metrics.estimate": ("UndefinedError",),
    "metrics.of_clusters": ("ClusterMetric", "ContingencyMetric", "SilhouetteMetric"),
    "metrics.of_labels": ("ClassMetric", "ClassShare", "ConfusionMetric", "RowShare"),
    "metrics.of_rows": ("MeanMetric", "Row", "RowMetric"),
    "metrics.of_scores": ("CalibrationMetric", "RankingMetric"),
    "models.tsne": ("PredictableTSNE",),
    "report": ("Chart", "Section", "View"),
    "results": ("Results",),
    "results.storage": ("read_results",),
    "runner": ("evaluate", "run"),
    "statistics.base": ("Statistic",),
    "statistics.calibration": ("Calibration", "Reliability"),
    "statistics.clusters": ("Clusters", "Moments"),
    "statistics.confusion": ("ClassCounts", "Confusion", "ConfusionTable"),
    "statistics.contingency": ("Contingency", "ContingencyTable"),
    "statistics.means": ("Sums",),
    "statistics.ranked": ("Ranking",),
    "statistics.ranking": ("Rankings",),
    "statistics.sample": ("Selection",),
    "task": ("Model", "Task"),
}


def _load(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    if name == "testing":
        return importlib.import_module(f"{__name__}.testing")
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)


if not TYPE_CHECKING:  # or type checkers would accept any name
    __getattr__ = _load
    __all__ = __dir__()
