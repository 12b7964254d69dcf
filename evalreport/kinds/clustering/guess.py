"""The ways in which `init` can read a table as clusters."""

from collections.abc import Iterator

from evalreport.guessing.fields import LIKELY
from evalreport.guessing.readings import Clues, Output, Reading, scaled

_CLUSTER = {"cluster", "clusters", "kmeans", "dbscan", "hdbscan"}


def readings(clues: Clues) -> Iterator[Reading]:
    labels, is_told = [one for one in clues.free if one.classes], clues.flags.task == "clustering"
    clusters = [one for one in labels if (_CLUSTER & one.words and one.is_number) or (is_told and one.is_output)]
    if is_told or not any(one.is_output for one in clues.free):
        outputs = [Output(one, {"cluster": one.name}, is_evident=True) for one in clusters]
        truths = clues.truths(one for one in labels if one.rank and one not in clusters)
        yield from (Reading("the classes that the clusters should find", truth, outputs) for truth in truths)
        yield Reading("the clusters", None, outputs, rank=0 if truths else LIKELY)
    sweep = {"sweep": {"n_clusters": list(range(2, min(max(len(clues.fields[0].values), 3), 9)))}}
    yield Reading("clusters", None, [], estimators={"kmeans": scaled("sklearn.cluster.KMeans", n_init=10) | sweep})
