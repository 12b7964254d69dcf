"""From rows of query, item and score to each query's `ENTRIES`, a block at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats, Hashes, Ints
from evalreport.data.tables.scratch import Scratch
from evalreport.kinds.retrieval.lists import ENTRIES, Judgments

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class ScatteredError(Exception):
    """A query's rows came again after others, so the run must be `regrouped`."""


class Ranker:
    """Takes one model's rows. `query` is a row of the judgments, and a higher `score` is better."""

    def __init__(self, judgments: Judgments, depth: int, ties_by_item: bool = False) -> None:
        self._judgments, self._depth, self._ties_by_item = judgments, depth, ties_by_item
        self._done = np.zeros(len(judgments), bool)
        self._waiting: list[pl.DataFrame] = []
        self._parts = [pl.DataFrame(schema={"query": pl.UInt32, "entries": ENTRIES})]
        self.repeats = 0
        """How many rows named an item that their list already had."""
        self.size = 0.0
        """The bytes of what is kept."""

    def add(self, rows: pl.DataFrame) -> None:
        """The last query waits, since the next block may have more of it."""
        rows = pl.DataFrame([rows["query"].rechunk(), rows["item"], rows["score"]])
        query = rows["query"].to_numpy()
        others = query != (query[-1] if len(query) else 0)
        last = len(query) - int(others[::-1].argmax()) if others.any() else 0
        if last or (len(query) and self._waiting and self._waiting[-1]["query"][0] != query[0]):
            if not others[:last].all():
                rows, last = pl.concat([rows.filter(others), rows.filter(~others)]), int(others.sum())
            self._rank([*self._waiting, rows[:last]])
            self._waiting = []
        self._waiting += [rows[last:]] if len(query) else []

    def lists(self) -> pl.Series:
        """For every query of the judgments, its entries, or null."""
        if self._waiting:
            self._rank(self._waiting)
        every = pl.select(query=pl.int_range(len(self._judgments), dtype=pl.UInt32))
        return every.join(pl.concat(self._parts), "query", "left", maintain_order="left")["entries"]

    def _rank(self, blocks: list[pl.DataFrame]) -> None:
        rows = _best_first(pl.concat(blocks))
        keys = _keys(rows["query"].to_numpy(), rows["item"])
        if not _changes(np.sort(keys)).all():
            first = pl.Series(keys).is_first_distinct()
            rows, keys = rows.filter(first), keys[first.to_numpy()]
            self.repeats += len(first) - len(rows)
        query, score = rows["query"].to_numpy(), rows["score"].to_numpy()
        starts = np.flatnonzero(opens := _changes(query))
        if self._done[query[starts]].any():
            raise ScatteredError
        self._done[query[starts]] = True
        judged, grades = self._look_up(keys, query[starts])

        ties = np.flatnonzero(np.append(opens | _changes(score), True))  # where each set of equal scores starts
        ends = np.append(starts[1:], len(rows))
        top_ends = ties[ties.searchsorted(np.minimum(starts + self._depth, ends))]
        kept = np.zeros(len(rows), bool)
        kept[_ranges(starts, top_ends)] = kept[judged] = kept[ends - 1] = True
        if self._ties_by_item:  # the rank of an item then depends on all that are tied with it
            tie = np.unique(ties.searchsorted(np.flatnonzero(kept), "right"))
            kept[_ranges(ties[tie - 1], ties[tie])] = True
        places = np.flatnonzero(kept)
        tie, start = ties.searchsorted(places, "right"), starts[starts.searchsorted(places, "right") - 1]
        grade = np.full(len(places), np.nan)
        grade[places.searchsorted(judged)] = grades
        items = rows["item"].filter(kept) + ""  # a copy, or they would keep the text of the whole block alive
        entries = pl.DataFrame({"query": query[places], "item": items}).with_columns(
            grade=pl.Series(grade, nan_to_null=True),
            above=pl.Series(ties[tie - 1] - start, dtype=pl.UInt32),
            tied=pl.Series(ties[tie] - ties[tie - 1], dtype=pl.UInt32),
        )
        if not _changes(tie).all():
            entries = entries.sort(pl.Series(tie), "item", descending=[False, True])
        if self._ties_by_item:
            entries = entries.with_columns(above=pl.Series(places - start, dtype=pl.UInt32), tied=pl.lit(1, pl.UInt32))
            matters = (places - start < self._depth) | np.append(_changes(start)[1:], True)
            entries = entries.filter(pl.Series(matters) | pl.col("grade").is_not_null())
        self._parts.append(entries.group_by("query").agg(entries=pl.struct(pl.exclude("query"))))
        self.size += self._parts[-1].estimated_size()

    def _look_up(self, keys: Hashes, queries: Ints) -> tuple[Ints, Floats]:
        """The rows that have a judgment, and their grades."""
        own = Judgments(self._judgments.cells.gather(queries))
        known = _keys(queries[own.query], own.items["item"])
        # Most rows have none, which a table of bits shows far sooner than a join.
        bits = np.zeros(16 << len(known).bit_length(), bool)
        mask = np.uint64(len(bits) - 1)
        bits[(known & mask).view(np.int64)] = True
        likely = np.flatnonzero(bits[(keys & mask).view(np.int64)])
        found = pl.DataFrame({"key": keys[likely], "row": likely}).join(
            pl.DataFrame({"key": known, "grade": own.grade}), "key", maintain_order="left"
        )
        return found["row"].to_numpy(), found["grade"].to_numpy()


def regrouped(blocks: Iterable[pl.DataFrame], parts: int) -> Iterator[pl.DataFrame]:
    """The same rows in blocks that hold whole queries. They wait on disk."""
    scratch, shelved = Scratch(), []
    for block in blocks:
        pieces = block.with_columns(part=pl.col("query") % parts).partition_by("part", as_dict=True, include_key=False)
        shelved.append(({part: at for at, (part,) in enumerate(pieces)}, scratch.put(pieces.values(), "lz4")))
    for part in range(parts):
        if frames := [shelf[places[part]]() for places, shelf in shelved if part in places]:
            yield pl.concat(frames)


def _best_first(rows: pl.DataFrame) -> pl.DataFrame:
    query, score = rows["query"].to_numpy(), rows["score"].to_numpy()
    opens = _changes(query)
    if (opens[1:] | (score[1:] <= score[:-1])).all() and len(np.unique(query[opens])) == np.count_nonzero(opens):
        return rows
    return rows.sort("query", "score", descending=[False, True])


def _keys(query: Ints, items: pl.Series) -> Hashes:
    keys = query.astype(np.uint64)
    keys *= _SPREAD
    keys += items.hash().to_numpy()
    return keys


def _changes(values: Ints | Floats) -> Bools:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _ranges(starts: Ints, ends: Ints) -> Ints:
    lengths = ends - starts
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths))
