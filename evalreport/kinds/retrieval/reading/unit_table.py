"""One row for each query, with its judgments and each model's list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from evalreport import Sources, UnitTable, counted, listed
from evalreport.common.errors import Problems, RefusedError
from evalreport.common.threads import reuse_freed_memory
from evalreport.config.mistakes import MAX_MODELS
from evalreport.config.schema import ModelSpec
from evalreport.data.spelling import natural_order
from evalreport.kinds.retrieval.lists import Judgments
from evalreport.kinds.retrieval.reading.judgments import ROW, Judged
from evalreport.kinds.retrieval.reading.ranking import Ranker, ScatteredError, regrouped
from evalreport.kinds.retrieval.reading.runs import Run
from evalreport.kinds.retrieval.reading.survey import MAKE_IDS_AGREE

_TRUTH, _COUNTS, _TEXT = "(judgments)", "(counts)", "(text)"
_BYTES_A_ROW = 1000  # so that a part of a run that is sorted takes a small share of the memory
_COPIES = 10  # of the kept entries, as measured: they are joined and counted, and polars is slow to give memory back


def unit_table(sources: Sources, depth: int) -> UnitTable:
    """`depth` is how many of the first items of each list are needed, judged or not."""
    judged, problems = Judged(sources), Problems()
    judged.check()
    runs = {}
    for name, spec in sources.models.items():
        with problems.gather():
            if not (spec.function or spec.estimator or spec.pipeline or spec.load):
                runs[name] = Run(judged, name, spec)
    problems.refuse_if_any()
    rows, truth = judged.queries()
    reader = _Reader(judged, rows.to_series(), truth, depth)
    models = {name: spec for name, spec in sources.models.items() if name not in runs}
    columns, described = [truth.alias(_TRUTH)], {}
    for run in runs.values():
        for name, lists, measures in reader.members(run):
            named = {measure: f"({measure} of {name})" for measure in measures}
            columns += [lists.alias(f"(list of {name})"), *(measures[one].alias(named[one]) for one in named)]
            models[name] = ModelSpec.model_validate(
                {"datasets": sources.name, "prediction": f"(list of {name})", "measures": named}
            )
            described[name] = {"source": run.source, "details": {"ties": "by item" if run.origin.is_trec else "mean"}}
    place = {name: at for at, name in enumerate(sources.models)}
    models = dict(sorted(models.items(), key=lambda one: place.get(one[0], place.get(one[0].partition("[")[0], 0))))
    if left_out := len(judged.without_judgments) + len(reader.strangers):
        reader.warnings.append(f"{_queries(left_out)} without judgments {'is' if left_out == 1 else 'are'} left out.")
    tables = {"the judgments": None if judged.format else judged.own}
    for whose, read in (tables | {f"model '{name}'": run.columns for name, run in runs.items()}).items():
        if read and read.dropped:
            reader.warnings.append(
                f"`missing: drop` leaves {counted(len(read.dropped))} of {read.table.name} out of {whose}."
            )
    dataset = sources.dataset.with_keys(
        id=judged.id if judged.format or judged.own.id else judged.spec.id_columns,
        target=_TRUTH,
        filter=f'"{_COUNTS}"' if truth.has_nulls() else None,
    )
    report, item = sources.config.report, judged.keys.item or "item"
    text = judged.text if report.examples is True else None
    carried = [truth.is_not_null().alias(_COUNTS)] * truth.has_nulls()
    carried += [rows[text].alias(_TEXT)] if text else []
    if item in report.example_columns and item not in rows.columns:  # the page takes the items from the lists
        carried.append(pl.Series(item, [None] * len(rows)))
    details = {"depth": depth, "item": item, "texts": [_TEXT] if text else []}
    return UnitTable(
        rows.hstack(columns + carried).drop(ROW, strict=False),
        dataset,
        models,
        {"target": judged.spec.target or "judgments", "filtered": bool(judged.spec.filter), "details": details},
        described,
        reader.warnings,
        carried=[column.name for column in carried],
        partial_measures=True,
    )


@dataclass
class _Reader:
    """Reads runs against one dataset's judgments."""

    judged: Judged
    ids: pl.Series
    truth: pl.Series
    depth: int
    warnings: list[str] = field(default_factory=list)
    strangers: set[str] = field(default_factory=set)
    """The queries that only runs have."""
    size: float = 0

    def __post_init__(self) -> None:
        self._known, self._counts = pl.Enum(self.ids), self.truth.is_not_null().to_numpy()
        self.size = self.truth.estimated_size()

    def members(self, run: Run) -> Iterator[tuple[str, pl.Series, dict[str, pl.Series]]]:
        """Each model's name, its lists and its measures."""
        seen: dict[Any, None] = {}
        try:
            rankers = self._ranked(run, self._coded(run, seen))
        except ScatteredError:
            parts = 1 + run.origin.rows() * _BYTES_A_ROW // self.judged.sources.memory
            rankers = self._ranked(run, regrouped(self._coded(run, seen), parts))
        if not rankers:
            raise self._unmatched(run, list(seen))
        measures = run.measures()
        for member in sorted(rankers, key=lambda one: natural_order(one or "")):
            name, (lists, repeats) = f"{run.name}[{member}]" if member else run.name, rankers[member]
            self.size += lists.estimated_size()
            if lacking := lists.null_count() - self.truth.null_count():
                self.warnings.append(
                    f"model '{name}' lists nothing for {lacking:,} of the {_queries(self.truth.count())}, and "
                    "scores 0 there."
                )
            if repeats:
                self.warnings.append(
                    f"model '{name}' has {counted(repeats, 'item')} again in the same list. Each counts once, at its "
                    "best rank."
                )
            own = self.ids.to_frame("query")
            if measures is not None:
                own = own.join(
                    measures.filter(member=member) if member else measures, "query", "left", maintain_order="left"
                )
            yield name, lists, {measure: own[str(at)] for at, measure in enumerate(run.spec.measures)}

    def _coded(self, run: Run, seen: dict[Any, None]) -> Iterator[pl.DataFrame]:
        """The run's rows for the queries that count, each with its query's row. `seen` gets its first ids."""
        for block in run.origin.blocks():
            reuse_freed_memory(self.judged.sources.memory)
            spans = block["query"].rle().struct.unnest()
            seen.update(dict.fromkeys(spans["value"].unique(maintain_order=True).head(3 - min(len(seen), 3))))
            codes = spans["value"].cast(self._known, strict=False).to_physical().cast(pl.UInt32)
            self.strangers.update(spans["value"].filter(codes.is_null()).unique())
            rows, lengths = codes.fill_null(0).to_numpy(), spans["len"].to_numpy()
            counts = self._counts[rows] & codes.is_not_null().to_numpy()
            block = block.with_columns(query=pl.Series(np.repeat(rows, lengths))).rename({"value": "score"})
            block = block if counts.all() else block.filter(np.repeat(counts, lengths))
            yield block.drop_nulls("item") if block["item"].has_nulls() else block

    def _ranked(self, run: Run, blocks: Iterable[pl.DataFrame]) -> dict[str | None, tuple[pl.Series, int]]:
        rankers: dict[str | None, Ranker] = {}
        judgments, tags = Judgments(self.truth), []
        for block in filter(len, blocks):
            if run.origin.is_trec and not run.spec.by:
                tags.append(_tags(block))
            members = block.partition_by("member", as_dict=True) if run.spec.by else {(None,): block}
            for (member,), rows in members.items():
                if member not in rankers:
                    if len(rankers) == MAX_MODELS:
                        raise RefusedError(
                            f"{run.where}: `by` makes more than {MAX_MODELS:,} models, which is the limit."
                        )
                    rankers[member] = Ranker(judgments, self.depth, run.origin.is_trec)
                rankers[member].add(rows)
            if (self.size + sum(ranker.size for ranker in rankers.values())) * _COPIES > self.judged.sources.memory:
                raise RefusedError(
                    f"{run.origin.name}: each list's first {self.depth} items and its judged ones are held in memory, "
                    "and they take more than `engine.memory`. Raise it."
                )
        if tags and (distinct := pl.concat(tags).unique(maintain_order=True))["query"].is_duplicated().any():
            raise RefusedError(
                f"{run.where}: {run.origin.name} holds several runs for the same queries, with the tags "
                f"{listed(distinct['tag'].unique(maintain_order=True))}. Set `by: tag` to make a model of each."
            )
        return {member: (ranker.lists(), ranker.repeats) for member, ranker in rankers.items()}

    def _unmatched(self, run: Run, theirs: list[str]) -> RefusedError:
        ours = self.ids.filter(self._counts)[:3]
        if not theirs or set(theirs) & set(ours):
            return RefusedError(f"{run.where}: {run.origin.name} lists no item for any query that has judgments.")
        return RefusedError(
            f"{run.where}: no query of {run.origin.name} matches one that has judgments. Its ids start "
            f"{listed(theirs)}, and the judgments' ids start {listed(ours)}. {MAKE_IDS_AGREE}"
        )


def _tags(block: pl.DataFrame) -> pl.DataFrame:
    """Each query with each of its tags."""
    query, tag = block["query"], block["tag"]
    if (tag == tag[0]).all():
        return query.rle().struct.field("value").unique().to_frame("query").with_columns(tag=pl.lit(tag[0]))
    return pl.DataFrame([query, tag]).unique(maintain_order=True)


def _queries(count: int) -> str:
    return counted(count, "query", "queries")
