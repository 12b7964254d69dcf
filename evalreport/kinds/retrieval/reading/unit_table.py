"""One row for each query, with its judgments and each model's list."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import Problems, RefusedError, no_effect
from evalreport.common.phrases import counted, listed
from evalreport.common.threads import reuse_freed_memory
from evalreport.config.rules import MAX_MODELS
from evalreport.config.schema import ModelSpec
from evalreport.data.spelling import natural_order
from evalreport.data.tables import Table
from evalreport.feeds.unit_table import Sources, UnitTable
from evalreport.kinds.retrieval.keys import RunKeys
from evalreport.kinds.retrieval.lists import Judgments
from evalreport.kinds.retrieval.reading import origins
from evalreport.kinds.retrieval.reading.cells import ITEM_NAMES
from evalreport.kinds.retrieval.reading.formats import recognise
from evalreport.kinds.retrieval.reading.judgments import ROW, Judged
from evalreport.kinds.retrieval.reading.origins import QUERY_NAMES, Columns, Origin, find
from evalreport.kinds.retrieval.reading.ranking import Ranker, ScatteredError, regrouped
from evalreport.kinds.retrieval.reading.survey import MAKE_IDS_AGREE

_TRUTH, _COUNTS, _TEXT = "(judgments)", "(counts)", "(text)"
_KEYS = {"datasets", "path", "read", "id", "item", "score", "rank", "prediction", "by", "measures"}
_BYTES_A_ROW = 1000  # so that a part of a run that is sorted takes a small share of the memory
_COPIES = 3  # of the kept entries, while they are joined and counted


def unit_table(sources: Sources, depth: int) -> UnitTable:
    """`depth` is how many of the first items of each list are needed, judged or not."""
    judged, problems = Judged(sources), Problems()
    judged.check()
    runs = {}
    for name, spec in sources.models.items():
        with problems.gather():
            if not (spec.function or spec.estimator or spec.pipeline or spec.load):
                runs[name] = _Run(judged, name, spec)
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


class _Run:
    """Where a model's lists are. It is settled from headers, before any rows are read."""

    def __init__(self, judged: Judged, name: str, spec: ModelSpec) -> None:
        self.name, self.spec, self._judged, self._keys = name, spec, judged, spec.keys_of(RunKeys)
        self.where = judged.sources.where(model=name)
        self.columns: Columns | None = None
        self._named = spec.prediction or spec.score or self._keys.rank
        if idle := sorted(spec.given.keys() - _KEYS):
            raise no_effect(self.where, idle[0], "a retriever has a run, a `score`, a `rank` or a `prediction`")
        if spec.prediction and spec.score:
            raise RefusedError(f"{self.where}: a retriever takes `prediction` or `score`, not both.")
        self.origin = self._of_file() or self._of_table()
        paths = judged.sources.config.hide_secrets(", ".join(spec.path))
        self.source = " of ".join(filter(None, [self.columns and f"column '{self._named}'", paths]))

    def _of_file(self) -> Origin | None:
        spec, sources = self.spec, self._judged.sources
        files = sources.files(self.name)
        format_ = recognise(files[0], spec.read) if files else None
        if format_ == "judgments":
            raise RefusedError(
                f"{self.where}: {files[0].name} has the four fields of TREC judgments, which belong in a dataset's "
                "`path`. A run has six: query Q0 item rank score tag. Name other columns with `read.header`."
            )
        if format_ == "run":
            if spec.prediction or spec.measures or spec.by not in ((), ("tag",)):
                raise RefusedError(f"{self.where}: {files[0].name} is a TREC run. It takes `by: tag` and `rank: rank`.")
            return origins.of_trec(files, spec.read, "run", "rank" if self._keys.rank else "score", *spec.by)
        if format_ == "nested" and not (self._named or spec.by or spec.measures):
            origin = origins.of_nested(files, spec.read, sources.memory, are_grades=False)
            if self._judged.format == "nested" and _has_scores(self._judged.origin) and _has_grades(origin):
                raise RefusedError(
                    f"{self.where}: {origin.name} holds a few small whole numbers, like grades, and the dataset's "
                    "numbers look like scores. A dataset's `path` names the judgments, and a model's its run."
                )
            return origin
        return None

    def _of_table(self) -> Origin:
        spec, judged, keys, where = self.spec, self._judged, self._keys, self.where
        if not spec.path and judged.format:
            raise RefusedError(
                f"{where}: the dataset has only judgments, so '{self.name}' needs a `path` or a `function`."
            )
        if not self._named:
            columns = listed(judged.sources.table(self.name).columns, 12)
            raise RefusedError(
                f"{where}: model '{self.name}' needs `score`, `rank` or `prediction`, to name one of {columns}. Only a "
                "TREC run needs none: it has no header, and the fields query Q0 item rank score tag between spaces."
            )
        table, ids = self._own_file() if spec.path else (judged.own.table, judged.own.id)
        column = find(table, where, self._named)
        if not spec.path and column == judged.target:
            raise RefusedError(f"{where}: '{column}' is the target, so the model would be compared with itself.")
        self.columns = Columns(table, ids, [find(table, where, one) for one in spec.by], judged.spec.missing == "drop")
        if spec.prediction:
            advice = "If a column says which model or attempt a row is from, name it under `by`."
            return self.columns.lists(column, judged.keys.label_separator, False, advice)
        if spec.path:
            advice = "Name its column of documents or products with the model's `item`."
            item = find(table, where, keys.item or judged.keys.item, () if keys.item else ITEM_NAMES, advice)
            return self.columns.long(item, column, is_rank=not spec.score)
        if not judged.target:
            raise RefusedError(f"{where}: it ranks the dataset's own rows, so the dataset needs a `target` of grades.")
        if spec.by and not judged.item:
            raise RefusedError(f"{where}: with `by`, the dataset needs `item`, so that the models' rows can be paired.")
        # Beside other models' columns, an item without a rank is one that this model did not list.
        return self.columns.long(judged.item, column, is_rank=not spec.score, may_lack=not spec.score)

    def _own_file(self) -> tuple[Table, Sequence[str]]:
        """The model's table, and its columns of queries."""
        judged, keys = self._judged, self._keys
        if not (judged.format or judged.own.id):
            raise RefusedError(f"{self.where}: a model's file is joined on the query, so the dataset needs an `id`.")
        called = [keys.id] if keys.id else judged.spec.id_columns or [judged.id]
        wanted = list(filter(None, [*called, keys.item or judged.keys.item, self._named, *self.spec.by]))
        table, usual = judged.sources.table(self.name, wanted), () if keys.id or called[1:] else QUERY_NAMES
        advice = "Name its column of queries with the model's `id`."
        return table, [find(table, self.where, one, usual, advice) for one in called]

    def measures(self) -> pl.DataFrame | None:
        """By query and member, the mean of each measure."""
        if not (self.columns and self.spec.measures):
            return None
        table = self.columns.table
        names = [find(table, self.where, column) for column in self.spec.measures.values()]
        rows = pl.concat(
            about.hstack([table.numbers(one, start).fill_nan(None).alias(str(at)) for at, one in enumerate(columns)])
            for about, columns, start in self.columns.chunks(*names)
        )
        return rows.group_by(rows.columns[: -len(names)]).mean()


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

    def members(self, run: _Run) -> Iterator[tuple[str, pl.Series, dict[str, pl.Series]]]:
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

    def _coded(self, run: _Run, seen: dict[Any, None]) -> Iterator[pl.DataFrame]:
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

    def _ranked(self, run: _Run, blocks: Iterable[pl.DataFrame]) -> dict[str | None, tuple[pl.Series, int]]:
        rankers: dict[str | None, Ranker] = {}
        judgments, tags = Judgments(self.truth), []
        for block in filter(len, blocks):
            if run.origin.is_trec and not run.spec.by:
                tags.append(_tags(block))
            for (member,), rows in (
                block.partition_by("member", as_dict=True).items() if run.spec.by else [((None,), block)]
            ):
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

    def _unmatched(self, run: _Run, theirs: list[str]) -> RefusedError:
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
        return query.rle().struct.field("value").to_frame("query").with_columns(tag=pl.lit(tag[0]))
    return pl.DataFrame([query, tag]).unique(maintain_order=True)


def _has_scores(origin: Origin) -> bool:
    """Whether its first queries have numbers that are finer than grades are."""
    values = next(origin.blocks())["value"]
    return bool((values != values.round(2)).any())


def _has_grades(origin: Origin) -> bool:
    """Whether the numbers of its first queries are small and whole."""
    return bool(next(origin.blocks())["value"].is_in(np.arange(6.0).tolist()).all())


def _queries(count: int) -> str:
    return counted(count, "query", "queries")
