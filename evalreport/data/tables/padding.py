"""The spaces around cells. Reading removes them, but a model that was trained through pandas knows them."""

from dataclasses import dataclass

import polars as pl

from evalreport.common.arrays import Ints


@dataclass(frozen=True)
class Padding:
    changes: pl.DataFrame
    """Each `row` from which on the cells have other spaces `before` and `after` them."""

    @staticmethod
    def changes_in(cells: pl.Series, first_row: int) -> pl.DataFrame:
        cell = pl.col("cell").cast(pl.String)
        sides = {"before": cell.str.extract(r"^(\s*)\S"), "after": cell.str.extract(r"\S(\s*)$")}
        spaces = cells.to_frame("cell").select(**sides).with_row_index("row", first_row).drop_nulls()
        return spaces.filter(pl.any_horizontal(pl.col(side).ne_missing(pl.col(side).shift()) for side in sides))

    def __bool__(self) -> bool:
        return bool(((self.changes["before"] + self.changes["after"]) != "").any())

    def restore(self, cells: pl.Series, rows: Ints) -> pl.Series:
        spaces = self.changes[(self.changes["row"].to_numpy().searchsorted(rows, "right") - 1).clip(0)]
        return spaces["before"] + cells.str.strip_chars() + spaces["after"]
