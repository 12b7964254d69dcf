"""Where a model's lists are: in a file of a known format, or in columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError, no_effect
from evalreport.common.phrases import listed, setting
from evalreport.config.schema import ModelSpec
from evalreport.data.tables import Table
from evalreport.kinds.retrieval.keys import RunKeys
from evalreport.kinds.retrieval.reading import origins
from evalreport.kinds.retrieval.reading.cells import ITEM_NAMES
from evalreport.kinds.retrieval.reading.formats import recognise
from evalreport.kinds.retrieval.reading.judgments import Judged
from evalreport.kinds.retrieval.reading.origins import QUERY_NAMES, Columns, Origin, find

_KEYS = {"datasets", "path", "read", "id", "item", "score", "rank", "prediction", "by", "measures"}
_PLACES = ("rank", "position")


class Run:
    """One entry of `models`. It is settled from headers, before any rows are read."""

    def __init__(self, judged: Judged, name: str, spec: ModelSpec) -> None:
        self.name, self.spec, self._judged, self._keys = name, spec, judged, spec.keys_of(RunKeys)
        self.where = judged.sources.where(model=name)
        self.columns: Columns | None = None
        self._named = spec.prediction or spec.score or self._keys.rank
        if idle := sorted(spec.given.keys() - _KEYS):
            raise no_effect(self.where, idle[0], "a retriever has a run, a `score`, a `rank` or a `prediction`")
        if spec.prediction and spec.score:
            raise RefusedError(f"{self.where}: a retriever takes `prediction` or `score`, not both.")
        if (spec.score or "").lower() in _PLACES:
            as_rank = setting("rank", spec.score)
            raise RefusedError(f"{self.where}: the highest `score` comes first, so write {as_rank} instead.")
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
            if self._named not in (None, "score", self._keys.rank) or spec.measures or spec.by not in ((), ("tag",)):
                raise RefusedError(f"{self.where}: {files[0].name} is a TREC run. It takes `by: tag` and `rank: rank`.")
            number, judged = "rank" if self._keys.rank else "score", self._judged
            return origins.of_trec(files, spec.read, judged.sources.memory, "run", number, judged.is_all_trec, *spec.by)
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


def _has_scores(origin: Origin) -> bool:
    """Whether its first queries have numbers that are finer than grades are."""
    values = next(origin.blocks())["value"]
    return bool((values != values.round(2)).any())


def _has_grades(origin: Origin) -> bool:
    """Whether the numbers of its first queries are small and whole."""
    return bool(next(origin.blocks())["value"].is_in(np.arange(6.0).tolist()).all())
