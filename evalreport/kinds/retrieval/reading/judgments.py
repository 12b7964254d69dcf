"""A dataset's queries, each with its judgments and the columns that describe it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from evalreport import Sources, counted, listed
from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.data.tables import Table, frame_table, open_table
from evalreport.kinds.retrieval.keys import JudgmentKeys, RunKeys
from evalreport.kinds.retrieval.reading import origins
from evalreport.kinds.retrieval.reading.cells import GRADE_NAMES
from evalreport.kinds.retrieval.reading.formats import Format, recognise
from evalreport.kinds.retrieval.reading.origins import QUERY_NAMES, Columns, Origin, find

BEIR = ("query-id", "corpus-id", "score")
_TEXT_NAMES = ("text", "query", "question", "title")
ROW = "(row)"
_SAMPLED_ROWS = 100
_COPIES = 5  # of the judgments, while they are sorted and counted


@dataclass
class Judged:
    """Reads a retrieval dataset."""

    sources: Sources

    def __post_init__(self) -> None:
        self.spec, self.keys = self.sources.dataset, self.sources.dataset.keys_of(JudgmentKeys)
        self.id = self.spec.id or QUERY_NAMES[1]
        self.without_judgments: set[str] = set()
        self.text: str | None = None
        """The column of the queries' texts."""

    def is_recognised(self) -> bool:
        """Whether the files alone show the task. JSON does not, since pandas writes its columns in the same shape."""
        with suppress(RefusedError):  # which the dataset's own kind then reports
            for name, model in self.sources.models.items():
                names_no_column = model.given.keys() <= {"path", "datasets", "read"}
                if names_no_column and any(recognise(file, model.read) for file in self.sources.files(name)[:1]):
                    return True
            is_tsv = any(".tsv" in file.path.suffixes for file in self.sources.files())
            return self.format in ("judgments", "run") or (is_tsv and self.is_beir)
        return False

    def check(self) -> None:
        spec, sources = self.spec, self.sources
        if spec.extract or (spec.target_spec and (spec.target_spec.path or not spec.target)):
            raise RefusedError(f"{sources.where()}: in retrieval, `target` is one column of the dataset, as it stands.")
        if self.format == "run":
            raise RefusedError(
                f"{sources.where('path')}: {sources.files()[0].name} is a TREC run, which belongs in a model's `path`. "
                "A dataset's `path` names the judgments (qrels)."
            )

    @cached_property
    def format(self) -> Format | None:
        files = self.sources.files()
        found = recognise(files[0], self.spec.read) if files else None
        return None if found == "nested" and (self.spec.target or self.keys.item) else found

    @cached_property
    def is_all_trec(self) -> bool:
        sources = self.sources
        runs = (
            recognise(file, model.read) for name, model in sources.models.items() for file in sources.files(name)[:1]
        )
        return self.format == "judgments" and not self.keys.queries and list(runs) == ["run"] * len(sources.models)

    @cached_property
    def whole(self) -> Table:
        """The dataset's own table, before its `filter`."""
        named = [*self.spec.id_columns, self.keys.item, self.spec.target]
        return self.sources.table(wanted=list(filter(None, named)) or BEIR)

    @cached_property
    def is_beir(self) -> bool:
        return all(map(self.whole.find, BEIR))

    @cached_property
    def own(self) -> Columns:
        """The rows of that table that meet the `filter`, unless that is about the table of queries."""
        names = self.spec.id_columns or BEIR[:1] * self.is_beir
        try:
            table = self.whole.where(self.spec.filter, self.sources.where("filter"))
        except RefusedError:
            if not self.keys.queries:
                raise
            table = self.whole
        ids = [find(table, self.sources.where("id"), name) for name in names]
        return Columns(table, [] if self._rows_stand_alone() else ids, drops=self.spec.missing == "drop")

    def _rows_stand_alone(self) -> bool:
        """Whether each row has its judgments and all its lists. Rows that share an id are then samples of a query."""
        models = self.sources.models.values()
        if self.item or self.keys.queries or not self.target:
            return False
        if not all(model.function or (model.prediction and not (model.path or model.by)) for model in models):
            return False
        cells = next(self.whole.chunks([self.target], _SAMPLED_ROWS))().to_series()
        return cells.dtype.is_nested() or bool(
            self.keys.label_separator or cells.cast(str).str.contains(r"^[\[{]").any()
        )

    @cached_property
    def item(self) -> str | None:
        called = self.keys.item or (BEIR[1] if self.is_beir else None)
        return called and find(self.whole, self.sources.where("item"), called)

    @cached_property
    def target(self) -> str | None:
        called = self.spec.target or (BEIR[2] if self.is_beir else None)
        return called and find(self.whole, self.sources.where("target"), called)

    def queries(self) -> tuple[pl.DataFrame, pl.Series]:
        """Every query of the file with its other columns, and its judgments, which are null if it does not count."""
        origin = self.origin
        ids, found = self._judgments(origin)
        if not self.format and self.own.table is not self.whole:  # a query keeps its number whatever the filter
            every = Columns(self.whole, self.own.id, drops=True).chunks()
            ids = pl.concat(about["query"].unique(maintain_order=True) for about, _, _ in every)
        rows = ids.unique(maintain_order=True).drop_nulls().to_frame()
        judgments = rows.join(found, "query", "left", maintain_order="left")["judgments"]
        described = self._described(rows, judgments.is_not_null())
        if self.spec.filter and (self.format or self.own.table is self.whole):
            meets = frame_table(described, origin.name, read=self.spec.read)
            passing = meets.where(self.spec.filter, self.sources.where("filter")).passing().fill_null(False)
            judgments = pl.select(pl.when(passing).then(judgments)).to_series()
        if not judgments.count():
            filtered = " and meets the `filter`" * bool(self.spec.filter)
            raise RefusedError(f"{origin.name} has no query that has a judgment{filtered}.")
        return described, judgments

    @cached_property
    def origin(self) -> Origin:
        sources, spec, where = self.sources, self.spec, self.sources.where()
        if self.format == "judgments":
            return origins.of_trec(sources.files(), spec.read, sources.memory, "judgments", "grade", self.is_all_trec)
        if self.format == "nested":
            return origins.of_nested(sources.files(), spec.read, sources.memory, are_grades=True)
        if self.item or (self.target and self._ranks_own_rows):
            if not self.own.id:
                raise RefusedError(f"{where}: dataset '{sources.name}' needs `id`, the column of queries or users.")
            return self.own.long(self.item, self.target)
        if not self.target:
            raise RefusedError(
                f"{where}: dataset '{sources.name}' needs `item`, the column of documents or products, or a `target` "
                f"whose cells list the relevant ones. The columns are {listed(self.whole.columns, 12)}. "
                "Only TREC's judgments need neither: they have no header, and the fields query 0 item grade."
            )
        advice = (
            "If each row judges one item, name that column under `item`. If a column names the model, set its `by`."
        )
        may_repeat = any(model.by and not model.path for model in sources.models.values())
        return self.own.lists(self.target, self.keys.label_separator, True, None if may_repeat else advice)

    @property
    def _ranks_own_rows(self) -> bool:
        return any((one.score or one.keys_of(RunKeys).rank) and not one.path for one in self.sources.models.values())

    def _judgments(self, origin: Origin) -> tuple[pl.Series, pl.DataFrame]:
        blocks, size = [], 0.0
        for block in origin.blocks():
            blocks.append(block.select("query", "item", grade="value"))
            if (size := size + blocks[-1].estimated_size() + 32 * len(block)) * _COPIES > self.sources.memory:
                raise RefusedError(
                    f"{origin.name}: judgments are held in memory, and the first {sum(map(len, blocks)):,} of about "
                    f"{origin.rows():,} fill `engine.memory`. Raise it."
                )
        rows = pl.concat(blocks)
        del blocks
        ids = rows["query"].unique(maintain_order=True)
        judged = rows.filter(pl.col("grade").is_not_null()).select(pl.col("query").unique())
        rows = rows.drop_nulls("item")
        if len(rows) > rows.select(pl.struct("query", "item").hash().n_unique()).item():
            rows = rows.unique(maintain_order=True)
            if not (self.format or self.item) and rows["item"].str.contains(r"^(-?[0-5](\.0)?|true|false)$").all():
                raise RefusedError(
                    f"{origin.name}: the lists in '{self.target}' repeat a few small numbers, as grades do, but a list "
                    'names the relevant items. Write a map such as {"d1": 2}, or one row for each item.'
                )
            if len(twice := rows.filter(pl.struct("query", "item").is_duplicated())):
                query, item, _ = twice.row(0)
                raise RefusedError(
                    f"{origin.name}: the item '{item}' has several grades for the query '{query}'. Keep one for each "
                    "pair, such as the latest."
                )
        if not rows["grade"].is_finite().all():
            raise RefusedError(
                f"{origin.name} has a grade that is not a finite number. In a list of objects, it needs one of the "
                f"names {listed(GRADE_NAMES)}."
            )
        best_first = rows.sort("grade", "item", descending=[True, False])
        judgments = best_first.group_by("query").agg(judgments=pl.struct("item", "grade"))
        self.without_judgments = set(ids.filter(~ids.is_in(judged["query"].implode())))
        return ids, judged.join(judgments, "query", "left").with_columns(pl.col("judgments").fill_null([]))

    def _described(self, rows: pl.DataFrame, counts: pl.Series) -> pl.DataFrame:
        """The id, then the columns of the dataset that are in use, then those of the table of queries."""
        described = rows.to_series().alias(self.id if self.format or self.own.id else ROW).to_frame()
        for columns in (None if self.format else self._own_columns(), self._table_of_queries(rows.filter(counts))):
            if columns is not None:
                ids, values = columns
                at = rows.join(ids.to_frame().with_row_index(), "query", "left", maintain_order="left")["index"]
                described = described.hstack([one.gather(at) for one in values if one.name not in described.columns])
        table, spec = frame_table(described, self.origin.name), self.spec
        for name in filter(None, [spec.weight, spec.group, *(axis.column for cross in spec.slices for axis in cross)]):
            if not table.find(name):
                known = [*([] if self.format else self.whole.columns), *described.columns]
                hint = did_you_mean(name, known) or " A table of `queries` can add it."
                raise RefusedError(f"{self.sources.where()}: no column '{name}' describes the queries.{hint}")
        return described

    def _own_columns(self) -> tuple[pl.Series, list[pl.Series]] | None:
        table, models = self.whole, self.sources.models.values()
        mentioned = [*self.sources.mentioned, *(() if self.own.id else self.spec.id_columns)]
        wanted = {found for name in mentioned if (found := table.find(name))} - {self.item, self.target}
        # A function without `input`, and a search for weak slices, take every column that describes the query.
        takes_all = self.sources.config.analyses or any(model.function and not model.input_column for model in models)
        named = {table.find(name) for model in models for name in filter(None, [model.prediction, model.score])}
        spare = set(table.columns) - wanted - named - {self.item, self.target} if takes_all else set()
        names = [name for name in dict.fromkeys([*table.columns, *sorted(wanted)]) if name in wanted | spare]
        if not names:
            return None
        parts = [
            about.hstack([one.alias(str(at)) for at, one in enumerate(columns)]).unique(maintain_order=True)
            for about, columns, _ in self.own.chunks(*names)
        ]
        every, kept = pl.concat(parts, how="vertical_relaxed").drop_nulls("query"), []
        firsts = every.filter(pl.col("query").is_first_distinct())
        for at, name in enumerate(names):
            distinct = every.select("query", str(at)).unique(maintain_order=True)["query"]
            if len(distinct) == len(firsts):
                kept.append(firsts[str(at)].alias(name))
            elif name in wanted and name not in self.sources.config.report.example_columns:
                raise RefusedError(
                    f"{table.name}: '{name}' has several values for the query "
                    f"'{distinct.filter(distinct.is_duplicated())[0]}'. Slices, weights and groups are of whole "
                    "queries, so their columns need one value for each. To score only some items, use `filter`."
                )
        return firsts["query"], kept

    def _table_of_queries(self, judged: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]] | None:
        if not (spec := self.keys.queries):
            return None
        at, where = ("datasets", self.sources.name, "queries"), self.sources.where("queries")
        wanted = [spec.id or self.id, *self.sources.mentioned]
        table = open_table(self.sources.config, at, path=spec.path, read=spec.read, wanted=wanted)
        advice = "Name its column of ids with `queries: {path: FILE, id: COLUMN}`."
        key = find(table, where, spec.id or self.spec.id, () if spec.id else (*QUERY_NAMES, "_id", "id"), advice)
        names = list(dict.fromkeys([*table.columns, *filter(None, map(table.find, self.sources.mentioned))]))
        names.remove(key)
        texts = [find(table, where, spec.text)] if spec.text else map(table.find, _TEXT_NAMES)
        self.text = next((name for name in texts if name in names), None)
        chunks = list(Columns(table, [key]).chunks(*names))
        ids = pl.concat(about["query"] for about, _, _ in chunks)
        if ids.is_duplicated().any():
            row = (~ids.is_first_distinct()).arg_true()[0]
            raise RefusedError(f"{table.locate(row)}: the query '{ids[row]}' comes again. Keep one row for each.")
        if len(lacking := judged["query"].filter(~judged["query"].is_in(ids.implode()))):
            raise RefusedError(
                f"{where}: {table.name} lacks {counted(len(lacking), 'query', 'queries')} with judgments "
                f"({listed(lacking, 3)}). Its own ids start {listed(ids[:3])}. Add the rows, or make the ids agree."
            )
        return ids, [pl.concat(parts) for parts in zip(*(columns for _, columns, _ in chunks), strict=True)]
