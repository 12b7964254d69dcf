"""What only all the queries together can show."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from evalreport import Cells, RefusedError, listed
from evalreport.kinds.retrieval.lists import Judgments, Lists

MAKE_IDS_AGREE = "Ids are compared as text. Make them agree, or check that the files belong together."
_USES_OF_A_PRODUCT = 3  # a document is seldom relevant to several queries, but a product suits many users


class Survey:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._longest, self._highest = 0, -np.inf
        self._items = pl.Series("item", [], pl.String)
        self._unmatched: dict[str, pl.Series | None] = {}
        """By model, its items for as long as none of them has had a judgment."""

    def add(self, dataset: Cells, judgments: Judgments, models: Mapping[str, Lists]) -> None:
        self._dataset, least = dataset, dataset.keys.relevant_from
        self._counts.update(
            judgments=len(judgments.grade),
            relevant=int((judgments.grade >= least).sum()),
            zeros=int((judgments.grade == 0).sum()),
            hopeless=int((judgments.relevant(least) == 0).sum()),
            unanswered=sum(int((lists.counts == 0).sum()) for lists in models.values()),
        )
        self._highest = max(self._highest, judgments.grade.max(initial=-np.inf))
        self._items = _united(self._items, judgments)
        for name, lists in models.items():
            self._longest = max(self._longest, int(lists.length.max(initial=0)))
            so_far = self._unmatched.get(name, self._items.clear())
            self._unmatched[name] = None if so_far is None or lists.items["grade"].count() else _united(so_far, lists)

    def details(self) -> dict[str, Any]:
        """Refuses what would score 0 for a reason other than the models."""
        dataset, counts, keys = self._dataset, self._counts, self._dataset.keys
        if not counts["judgments"]:
            raise RefusedError(f"On {dataset.name}, every list of relevant items is empty.")
        if not counts["relevant"]:
            raise RefusedError(
                f"On {dataset.name}, nothing is relevant: the highest grade is {self._highest:g}, and "
                f"`relevant_from` is {keys.relevant_from:g}. Lower that, or check which column holds the grades."
            )
        for name, items in self._unmatched.items():
            # A weak model may miss with items that other queries have. With unknown items, the ids must differ.
            if items is not None and not items.is_in(self._items.implode()).any():
                theirs = f"Its ids start {listed(items[:3])}" if len(items) else "It lists nothing"
                raise RefusedError(
                    f"On {dataset.name}, no item of the model '{name}' matches a judgment. {theirs}, and the "
                    f"judgments' ids start {listed(self._items[:3])}. {MAKE_IDS_AGREE}"
                )
        recurs = counts["judgments"] >= _USES_OF_A_PRODUCT * len(self._items)
        return {
            **dataset.settled["details"],
            **{name: counts[name] for name in ("judgments", "relevant", "hopeless")},
            "unanswered": bool(counts["unanswered"]),
            "longest": self._longest,
            "relevant_from": keys.relevant_from,
            "catalog_size": keys.catalog_size,
            "has_catalog": bool(keys.catalog_size or recurs),
            "is_pooled": bool(counts["zeros"]),
        }


def _united(items: pl.Series, more: Judgments | Lists) -> pl.Series:
    return pl.concat([items, more.items["item"]]).unique(maintain_order=True)
