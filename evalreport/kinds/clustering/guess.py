"""What `init` makes of a table that has clusters, or no target."""

from collections.abc import Iterator

from evalreport.common.phrases import counted
from evalreport.guessing.guess import Clues, Guess, ModelGuess, scaled

_CLUSTER_WORDS = {"cluster", "clusters", "kmeans", "dbscan", "hdbscan"}
_MOST_CLUSTERS = 8


def guesses(clues: Clues) -> Iterator[Guess]:
    labels = [field for field in clues.fields if field.labels is not None]
    clusters = [field for field in labels if _CLUSTER_WORDS & set(field.words) and field.name != clues.target]
    models = [ModelGuess(field.name, {"cluster": field.name}, [field], 0) for field in clusters]
    for target in clues.candidates([field for field in labels if field not in clusters]) if models else ():
        if clues.target or target.truth_hint > 0:
            summary, classes = counted(len(target.classes), "class", "classes"), tuple(target.classes)
            yield Guess(0.29 + target.truth_hint, target.name, [target], summary, classes, models)
    if clues.target or not clues.fields:
        return
    counts = list(range(2, max(2, min(_MOST_CLUSTERS, len(clues.fields[0].values) - 1)) + 1))
    kmeans = {**scaled("sklearn.cluster.KMeans", n_init=10), "sweep": {"n_clusters": counts}}
    outputs = [field.name for field in clues.fields if field.is_named_output and clues.labelled]
    doubts = [
        f"'{name}' looks like a model's output. To evaluate that model, name the column under `score` or `prediction` "
        "in place of kmeans. True values in another file can be joined by `id`, with `target: {path, column}`."
        for name in outputs[:1]
    ]
    yield Guess(0.29, models=models) if models else Guess(0.05, estimators={"kmeans": kmeans}, doubts=doubts)
