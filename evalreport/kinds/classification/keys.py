"""The keys that only a classifier has."""

from pydantic import Field

from evalreport.config.forms import Name
from evalreport.config.kind_keys import KindKeys


class ClassifierKeys(KindKeys):
    confidence: Name | None = Field(default=None, description="The column with the probability of the predicted label.")

    columns = {"confidence": "numbers"}
    only_with = {"confidence": ("prediction",)}
    not_with = {"confidence": ("score", "scores")}
