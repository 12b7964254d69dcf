"""The keys that only a regressor has."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalreport.config.forms import Scalar, pattern_or_map
from evalreport.config.kind_keys import KindKeys


def _quantiles(value: Any) -> Any:
    return pattern_or_map(value, "level", '"q{level}", or a map from level to column such as {0.1: p10}')


class RegressorKeys(KindKeys):
    quantiles: (
        Annotated[str | dict[str, str], BeforeValidator(_quantiles, json_schema_input_type=str | dict[str, Scalar])]
        | None
    ) = Field(default=None, description="A column for each predicted quantile: a pattern like q{level}, or a map.")

    columns = {"quantiles": "numbers"}
    not_with = {"quantiles": ("score", "scores")}
