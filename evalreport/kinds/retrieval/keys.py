"""The config keys of a retrieval dataset and of its models."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from evalreport.config.datasets import ReadOptions
from evalreport.config.forms import Count, Keys, Name, Names, Number, Text
from evalreport.config.kind_keys import KindKeys


class Queries(Keys):
    """A table with one row for each query."""

    path: Names = Field(description="A file, folder or glob.")
    id: Name | None = Field(default=None, description="Its column of query ids, if not named as the dataset's `id`.")
    text: Name | None = Field(default=None, description="Its column of texts, if not named text, query or title.")
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read it.")


def _queries(value: Any) -> Any:
    return {"path": value} if isinstance(value, str | list) else value


class JudgmentKeys(KindKeys):
    item: Name | None = Field(default=None, description="In retrieval, the column of documents or products.")
    relevant_from: Annotated[Number, Field(gt=0)] = Field(
        default=1, description="In retrieval, the lowest grade that counts as relevant."
    )
    queries: Annotated[Queries, BeforeValidator(_queries, json_schema_input_type=str | Queries)] | None = Field(
        default=None, description="In retrieval, a table of queries, for their text and for slices."
    )
    label_separator: Annotated[Text, Field(min_length=1)] | None = Field(
        default=None, description="What divides the labels in a cell that has several, such as |."
    )
    catalog_size: Count | None = Field(
        default=None, description="In retrieval, how many items there are. By default, those that have a judgment."
    )


class RunKeys(KindKeys):
    rank: Name | None = Field(default=None, description="In retrieval, the column of each item's place in its list.")
    id: Name | None = Field(default=None, description="The model's column of queries, if not named as the dataset's.")
    item: Name | None = Field(default=None, description="The model's column of items, if not named as the dataset's.")

    columns: ClassVar = {"rank": "numbers"}
    only_with: ClassVar = {"id": ("path",), "item": ("path",)}
    not_with: ClassVar = {"rank": ("score", "prediction")}
