"""The keys that only a dataset with sets of labels has."""

from typing import Annotated

from pydantic import Field

from evalreport.config.forms import Text, optional
from evalreport.config.kind_keys import KindKeys


class LabelSetKeys(KindKeys):
    label_separator: Annotated[Text, Field(min_length=1)] | None = optional(
        "What divides the labels in a cell that has several, such as |."
    )
