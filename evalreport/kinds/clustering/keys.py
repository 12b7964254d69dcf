"""The keys that only a clusterer has."""

from evalreport.config.forms import Name, optional
from evalreport.config.kind_keys import KindKeys


class ClustererKeys(KindKeys):
    cluster: Name | None = optional("The column of cluster labels.")
    noise: Name = optional("The cluster label of rows that are in no cluster.", default="-1")

    columns = {"cluster": "labels"}
    only_with = {"noise": ("cluster", "estimator", "pipeline", "load", "function")}
    not_with = {"cluster": ("prediction", "score", "scores")}
    may_name_target = True
