"""The keys that only a clusterer has."""

from pydantic import Field

from evalreport.config.forms import Name
from evalreport.config.kind_keys import KindKeys


class ClustererKeys(KindKeys):
    cluster: Name | None = Field(default=None, description="The column of cluster labels.")
    noise: Name = Field(default="-1", description="The cluster label of rows that are in no cluster.")

    columns = {"cluster": "labels"}
    only_with = {"noise": ("cluster", "estimator", "pipeline", "load", "function")}
    not_with = {"cluster": ("prediction", "score", "scores")}
    may_name_target = True
