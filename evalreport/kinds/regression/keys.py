"""The keys that only regression has: those of quantiles, and those of a back-test."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from evalreport.config.datasets import ReadOptions
from evalreport.config.forms import Count, Keys, Name, Names, SomeNames, column_or_map, distinct, optional
from evalreport.config.kind_keys import KindKeys

_Quantiles = Annotated[
    str | dict[str, str],
    column_or_map(r"\{level\}", 'a pattern such as "q{level}", {0.1: p10} or {level: COLUMN, value: COLUMN}'),
]


def _intervals(pattern: str) -> str:
    if pattern.count("{side}") != 1 or pattern.count("{level}") != 1:
        raise ValueError('should be a pattern with a side and a level, such as "M-{side}-{level}"')
    return pattern


class RegressorKeys(KindKeys):
    quantiles: _Quantiles | None = optional(
        "A column for each quantile, by a pattern or a map, or a row for each level."
    )
    intervals: Annotated[Name, AfterValidator(_intervals)] | None = optional(
        "The ends of central intervals: a pattern like M-{side}-{level}."
    )

    columns = {"quantiles": "numbers", "intervals": "numbers"}
    not_with = {"quantiles": ("score", "scores"), "intervals": ("score", "scores", "quantiles")}

    @property
    def has_a_row_for_each_level(self) -> bool:
        return isinstance(self.quantiles, Mapping) and self.quantiles.keys() == {"level", "value"}


class HistoryFile(Keys):
    """The values before the forecasts."""

    path: SomeNames = Field(description="A file, folder or glob with the dataset's series and target columns.")
    time: Name = Field(description="Its column of dates or step numbers.")
    season: Count = optional("The steps in one season, such as 7 for daily values.", default=1)
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read those files.")


class Horizon(Keys):
    """The columns between which a forecast reaches."""

    cutoff: Name = Field(alias="from", description="The column with the last time that the model knew.")
    time: Name = Field(alias="to", description="The column with the time that it forecast.")


def _horizon(value: Any) -> Any:
    """Checked here, or each form would report a mistake."""
    return value if isinstance(value, str) else Horizon.model_validate(value)


class ForecastKeys(KindKeys):
    series: Annotated[Names, AfterValidator(distinct)] = optional(
        "The column or columns that name a series. It is the default group.", default=()
    )
    history: HistoryFile | None = optional("Earlier values, for scaled errors.")
    horizon: Annotated[str | Horizon, BeforeValidator(_horizon)] | None = optional(
        "Makes a slice of each step ahead: {from: COLUMN, to: COLUMN}, or a column of steps."
    )
