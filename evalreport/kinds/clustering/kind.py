"""Clustering as a kind of task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from evalreport import NOISE, Batch, Model, Task
from evalreport.feeds.kind import Claim, Entrant, Example, TaskKind
from evalreport.kinds.clustering.keys import ClustererKeys
from evalreport.kinds.synthetic import overlapping_classes


class Clustering(TaskKind):
    name = "clustering"
    model_noun = "clusterer"
    order = 4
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
        has_clusters = entrant.spec.keys_of(ClustererKeys).cluster or entrant.role == "clusterer"
        return Claim.BY_MODEL if has_clusters else Claim.NONE

    def problems(self, entrant: Entrant) -> Iterator[str]:
        if entrant.spec.threshold is not None:
            yield f"{entrant.where('threshold')}: a clusterer takes no `threshold`."

    def feeder(self) -> type[Any]:
        from evalreport.kinds.clustering.feed import ClustererFeeder

        return ClustererFeeder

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
        table = {"y": np.array(classes)[truth], **named}
        return Example.with_shuffled_rival(table, dataset, clusters, {"cluster": "c"})
