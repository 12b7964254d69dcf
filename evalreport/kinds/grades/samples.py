"""Gives each sample a row where a problem's grades come as a list, or in a file for each model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport import RefusedError, Sources, UnitTable, counted, listed
from evalreport.data.chunks.chunk import Block
from evalreport.data.tables import Table
from evalreport.data.tables.cells.nested import decode, decoded

_PROBLEM, _SAMPLE = "(problem)", "(sample)"
_ROWS_SAMPLED = 1000


@dataclass(frozen=True)
class _File:
    table: Table
    ids: Sequence[str]
    grades: dict[str, tuple[str, bool]]
    """By its name among the samples, each measure's column and whether that may have gaps."""

    def has_lists(self) -> bool:
        names = list(dict.fromkeys(name for name, _ in self.grades.values()))
        first = next(self.table.chunks(names, _ROWS_SAMPLED))() if names else ()
        return any(isinstance(cell, list) and len(cell) > 1 for column in first for cell in decoded(column))

    def problems(self) -> pl.Series:
        return Block(self.table, self.table.read(self.ids)).keys(*self.ids).cast(pl.String)

    def samples(self, sources: Sources) -> pl.DataFrame:
        """A measure with one value beside the lists, such as the cost, goes to the first sample."""
        names = dict.fromkeys([*self.table.columns, *(name for name, _ in self.grades.values())])
        frame = sources.read_whole(self.table, list(names))
        lists = {name: _as_lists(frame[name]) for name, _ in self.grades.values()}
        counts = np.max([np.ones(len(frame), int), *(one.list.len().to_numpy() for one in lists.values())], axis=0)
        rows = np.arange(len(frame)).repeat(counts)
        place = pl.Series(np.arange(len(rows)) - (counts.cumsum() - counts)[rows])
        problems = self.problems() if self.ids else pl.int_range(1, len(frame) + 1, eager=True)
        found = frame[rows].with_columns(problems.gather(rows).alias(_PROBLEM))
        for called, (name, may_lack) in self.grades.items():
            cells = lists[name].gather(rows)
            block = Block(self.table, cells.list.get(place, null_on_oob=True).to_frame(name), places=rows)
            grades = pl.Series(called, block.numbers(name, graded=True))
            if not may_lack and len(gaps := (grades.is_nan() & (place < cells.list.len())).arg_true()):
                raise RefusedError(
                    f"{self.table.locate(int(rows[gaps[0]]))}: a value of '{name}' is missing. Fill it in, or set "
                    "`missing: drop` on the dataset to take the measure over the other samples."
                )
            found = found.with_columns(grades)
        return found.with_columns(pl.int_range(pl.len()).over(_PROBLEM).alias(_SAMPLE))


def unit_table(sources: Sources) -> UnitTable | None:
    spec, models = sources.dataset, sources.models
    files: dict[str | None, _File] = {}
    for owner in [None, *(name for name, model in models.items() if model.path)]:
        called = {
            f"({measure} of {name})": (column, spec.missing == "drop" or measure in sources.extra.partial_measures)
            for name, model in models.items()
            for measure, column in model.measures.items()
            if (name if model.path else None) == owner
        }
        table = sources.table(owner, wanted := [*spec.id_columns, *(column for column, _ in called.values())])
        if len(names := {one: name for one in wanted if (name := table.find(one))}) < len(set(wanted)):
            return None  # and the column is reported as any other is
        table = table if owner else table.where(spec.filter, sources.where("filter"))
        grades = {key: (names[column], may_lack) for key, (column, may_lack) in called.items()}
        files[owner] = _File(table, [names[one] for one in spec.id_columns], grades)
    joins = len(files) > 1 and bool(spec.id) and not any(model.by for model in models.values())
    if not any(file.has_lists() or (joins and file.problems().is_duplicated().any()) for file in files.values()):
        return None
    if len(files) > 1 and not spec.id:
        raise RefusedError(f"{sources.where()}: set `id` to the column that names the problem in each file.")
    found = {owner: file.samples(sources) for owner, file in files.items()}
    rows = every = found.pop(None)
    for name, theirs in found.items() if joins else ():
        rows = _joined(rows, theirs.select(_PROBLEM, _SAMPLE, *files[name].grades), files[name], files[None], sources)
    lost = every[_PROBLEM].n_unique() - rows[_PROBLEM].n_unique()
    read = spec.read.model_copy(update={"decimal": files[None].table.decimal})
    dataset = spec.with_keys(read=read, **{} if spec.id else {"id": _PROBLEM, "group": spec.group or _PROBLEM})
    rewritten = {
        name: model.with_keys(
            measures={measure: f"({measure} of {name})" for measure in model.measures},
            **dict.fromkeys(["path", "read"] * joins),
        )
        for name, model in models.items()
    }
    own = {} if joins else {name: theirs for name, theirs in found.items() if name}
    warnings = [f"`missing: drop` left out {counted(lost, 'problem')} that a model lacks."] * bool(lost)
    return UnitTable(rows, dataset, rewritten, warnings=warnings, model_rows=own, partial_measures=True)


def _joined(rows: pl.DataFrame, theirs: pl.DataFrame, file: _File, dataset: _File, sources: Sources) -> pl.DataFrame:
    """A problem gets as many rows as the model with the most samples of it needs."""
    spec, keys = sources.dataset, [_PROBLEM, _SAMPLE]
    for ours, other, holder, lacker in [
        (rows, theirs, dataset, file),
        *[(theirs, rows, file, dataset)] * (not spec.filter),
    ]:
        lacking = ours.join(other, _PROBLEM, "anti", maintain_order="left")[_PROBLEM].unique(maintain_order=True)
        if len(lacking) and (spec.missing != "drop" or len(lacking) == ours[_PROBLEM].n_unique()):
            raise RefusedError(
                f"The ids do not match: {lacker.table.name} lacks {listed(lacking, 3)} of {holder.table.name}. Make "
                "them agree, or set `missing: drop` to evaluate the problems that are in both."
            )
    firsts = rows.filter(pl.col(_SAMPLE) == 0).select(_PROBLEM, pl.selectors.by_name(dataset.table.columns))
    further = theirs.select(keys).join(rows, keys, "anti", maintain_order="left")
    rows = pl.concat([rows, further.join(firsts, _PROBLEM, maintain_order="left")], how="diagonal")
    return rows.join(theirs, _PROBLEM, "semi", maintain_order="left").join(theirs, keys, "left", maintain_order="left")


def _as_lists(cells: pl.Series) -> pl.Series:
    values = ((decode(cell) if isinstance(cell, str) else cell, cell) for cell in cells.to_list())
    lists = (value or [None] if isinstance(value, list) else [cell] for value, cell in values)
    return pl.Series([[None if one is None else str(one) for one in own] for own in lists], dtype=pl.List(pl.String))
