"""The keys that only a classifier has."""

from pydantic import Field

from evalreport.config.forms import Name
from evalreport.config.kind_keys import KindKeys


class ClassifierKeys(KindKeys):
    confidence: Name | None = Field(default=None, description="The column with the probability of the predicted label.")
    logits: bool | None = Field(default=None, description="Whether `scores` rank the rows as their softmax does.")

    columns = {"confidence": "numbers"}
    only_with = {"confidence": ("prediction",), "logits": ("scores",)}
    not_with = {"confidence": ("score", "scores")}
