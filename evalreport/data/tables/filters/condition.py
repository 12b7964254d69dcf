"""A SQL condition on single rows, ready to run on any block of them."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.cells.parsing import Use

ADVICE = "Write a SQL condition, such as region = 'north' AND age >= 18."


class Mention(NamedTuple):
    column: str
    use: Use


class Filter:
    def __init__(self, written: str, place: str) -> None:
        self.written, self.place = written, place
        self.mentions: list[Mention] = []
        self.sql = ""
        """For polars. It calls the column of each mention by `alias`."""

    def mention(self, column: str, use: Use) -> str:
        self.mentions.append(Mention(column, use))
        return self.alias(len(self.mentions) - 1)

    def alias(self, at: int) -> str:
        return f"{self.mentions[at].column} #{at + 1}"

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(f"{self.place}: in the filter `{self.written}`, {reason}")

    def keeps(self, mentioned: Sequence[pl.Series]) -> pl.Series:
        """Which rows meet the condition, given the column of each mention in the type that its use needs."""
        inputs = pl.DataFrame([column.alias(self.alias(at)) for at, column in enumerate(mentioned)])
        try:
            kept = inputs.select(pl.sql_expr(self.sql)).to_series()
        except pl.exceptions.PolarsError as error:
            reason = str(error).partition("\n")[0]
            raise self.refusal(f"{reason}. {ADVICE}") from None
        if kept.dtype not in (pl.Boolean, pl.Null):
            raise self.refusal("the result is not true or false. Compare it with something.")
        return kept.cast(pl.Boolean).fill_null(False)
