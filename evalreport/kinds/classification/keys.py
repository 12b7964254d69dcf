"""The keys that only a classifier has."""

from evalreport.config.forms import Name, optional
from evalreport.config.kind_keys import KindKeys


class ClassifierKeys(KindKeys):
    confidence: Name | None = optional("The column with the probability of the predicted label.")
    logits: bool | None = optional("Whether `scores` rank the rows as their softmax does.")

    columns = {"confidence": "numbers"}
    only_with = {"confidence": ("prediction",), "logits": ("scores",)}
    not_with = {"confidence": ("score", "scores")}
