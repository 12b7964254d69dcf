"""Which items the lists of all the queries reach together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport import Batch, Model, Statistic, Task


@dataclass(frozen=True)
class Reached:
    items: pl.DataFrame
    """By `item`: whether it is `judged`, the weight of its `lists`, and the log chance that all have `missed` it."""

    def __add__(self, other: "Reached") -> "Reached":
        return Reached(_by_item(self.items, other.items))

    def catalog(self, task: Task) -> tuple[float, int]:
        """How many of the catalogue's items are in some list, and how many it has."""
        size = task.details.get("catalog_size")
        items = self.items if size else self.items.filter("judged")
        return float(-np.expm1(np.sort(items["missed"].to_numpy())).sum()), size or len(items)

    def share_of_commonest(self, count: int) -> float:
        """The share of all the places in the lists that this many items take."""
        return float(self.items["lists"].top_k(count).sum()) / (float(self.items["lists"].sum()) or 1)


@dataclass(frozen=True)
class Reach(Statistic[Reached]):
    k: int

    def tally(self, batch: Batch, model: Model, survey: None) -> Reached:
        if batch.weight is not None:
            batch = batch.take(np.flatnonzero(batch.weight))
        lists = batch.predictions[model.name].values
        chance = pl.Series(lists.within(self.k) / lists.tied)
        weighted = chance if batch.weight is None else chance * batch.weight[lists.query]
        listed = lists.items.select(pl.col("item").hash(), judged=False, lists=weighted, missed=(-chance).log1p())
        judged = batch.target.items.select(pl.col("item").hash().unique(), judged=True, lists=0.0, missed=0.0)
        return Reached(_by_item(listed.filter(pl.col("lists") > 0), judged))


def _by_item(*frames: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(frames).group_by("item").agg(pl.col("judged").any(), pl.col("lists", "missed").sum())
