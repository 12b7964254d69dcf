"""Clustering as a kind of task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from evalreport.common.resources import Resources
from evalreport.core.batch import NOISE, Batch, Feed
from evalreport.core.kinds import DEFAULT_KIND
from evalreport.core.task import Model, Task
from evalreport.data.columns.finding import ExtraReads
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.feeds.example import Example
from evalreport.feeds.kind import Claim, TaskKind
from evalreport.feeds.lineup import Entrant, Lineup
from evalreport.kinds.clustering.keys import ClustererKeys
from evalreport.kinds.synthetic import overlapping_classes


class Clustering(TaskKind):
    name = "clustering"
    model_noun = "clusterer"
    order = 4
    takes_estimators = True
    model_keys = ClustererKeys
    shared_keys = ()
    supervised = False
    function_inputs = ("clusters", "features")
    unasked_metrics: ClassVar[Mapping[str, Callable[[Task], bool]]] = {
        "noise_share": lambda task: any(model.has_noise for model in task.models)
    }

    def claims(self, entrant: Entrant) -> Claim:
        if entrant.role == "predictor" and entrant.layout.spec.task == self.name:
            return Claim.BY_TASK_KEY
        return (
            Claim.BY_MODEL if entrant.spec.keys_of(ClustererKeys).cluster or entrant.role == "clusterer" else Claim.NONE
        )

    def problems(self, entrant: Entrant) -> Iterator[str]:
        if entrant.spec.threshold is not None:
            yield f"{entrant.where('threshold')}: a clusterer takes no `threshold`."

    def reads_features(self, layout: Layout, lineup: Lineup, demand: ExtraReads) -> bool:
        measured = demand.distances or not demand.lists_for(self.name)
        return measured or layout.declares_features or bool(lineup.recipes or lineup.saved)

    def obstacle(self, layout: Layout, lineup: Lineup) -> str | None:
        return "fitting" if lineup.recipes else "a saved clusterer" if lineup.saved else None

    def feed(self, dataset: Dataset, lineup: Lineup, with_features: bool, resources: Resources) -> Feed:
        from evalreport.kinds.clustering.feed import ClustererFeeder

        if dataset.layout.spec.task not in (None, DEFAULT_KIND, self.name):  # the target is not one class for each row
            warnings = dataset.warnings
            dataset = Dataset(replace(dataset.layout, target=None), dataset.source, dataset.memory)
            dataset.warnings = warnings
        return ClustererFeeder(self, dataset, lineup, with_features, resources).feed()

    def default_metrics(self, task: Task) -> list[str]:
        agreement = ["adjusted_rand", "normalized_mutual_info"] if task.classes else []
        return ["silhouette", "calinski_harabasz", "davies_bouldin", "wcss", *agreement]

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """A row of noise has no prediction."""
        labels, truth = np.asarray(batch.predictions[model.name].labels, np.int64), batch.truth
        return {
            "truth": None if truth is None else pl.Series(batch.task.classes).gather(truth),
            "prediction": pl.Series([*model.clusters, None], dtype=pl.String).gather(labels),
        }

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        """Some rows are noise."""
        truth, features, named = overlapping_classes(rows, classes)
        dataset = {"target": "y", "classes": classes, "features": list(named)}
        clusters = {"c": np.where(features.max(1) > 0.3, features.argmax(1), NOISE)}
        return Example.with_shuffled_rival(
            {"y": np.array(classes)[truth], **named}, dataset, clusters, {"cluster": "c"}
        )
