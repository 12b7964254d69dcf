"""Compares the inputs and the models' outputs with those of a reference dataset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import polars as pl
from pydantic import Field

from evalreport import (
    Analysis,
    EveryRowSample,
    Gathered,
    Histogram,
    Histograms,
    Inputs,
    Model,
    Need,
    SomeNames,
    Study,
    TableRow,
    UndefinedError,
    View,
    counted,
    listed,
    shifts_from,
)

_MOST_COLUMNS_DRAWN = 12
_MOST_COLUMNS_LISTED = 60
_MOST_PERIODS_SHOWN = 26
_FEWEST_NAMED_ROWS = 5
_BOUND_TO = "it holds dates or counts the rows, so it is bound to change"
_DATE = r"^([0-9]{4}[-/][0-9]{1,2}([-/]|$)|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2})"
_Variable = tuple[str | None, str]
"""A model's name, or None for an input, and the column."""


class _Reference(NamedTuple):
    histograms: Mapping[_Variable, Histogram]
    skipped: Mapping[str, str]
    """By column, why it is not compared."""


class Drift(Analysis):
    """Each column is compared with the reference. It is flagged when the change is both large (by the population
    stability index, PSI) and beyond noise, allowing for how many columns and periods were looked at. Drift shows
    that the data has changed. It does not show that the model has become worse."""

    name = "drift"
    fields: ClassVar = {
        **{"column": str, "slice": str, "n": int, "psi": float, "p": float},
        **{"bins": list[str], "reference_shares": list[float], "shares": list[float]},
    }

    reference: str
    columns: SomeNames | None = None
    min_psi: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.1

    def inputs(self) -> Inputs:
        return Inputs(columns=self.columns or (), features=not self.columns, reference=self.reference)

    def needs(self, study: Study) -> Iterator[Need]:
        if study.is_reference:
            yield Need(None, EveryRowSample())
        yield from (Need(model, statistic) for model, statistic in self._statistics(study))

    def _statistics(self, study: Study) -> Iterator[tuple[Model | None, Histograms]]:
        if not study.is_reference and study.learned is None:
            raise UndefinedError(f"{self.reference} has no {study.kind.model_noun} to compare with")
        # Clusters that are fitted on each dataset are numbered anew on each.
        models = [] if self.columns else [model for model in study.models if not (model.is_clusterer and model.fitted)]
        for model in (None, *models):
            bins, owner = None, model.name if model else None
            if not study.is_reference:
                known = study.learned.histograms.items()
                bins = tuple((_spelled(study, name), one.bins) for (whose, name), one in known if whose == owner)
            yield model, Histograms("outputs" if model else "columns", None if study.is_reference else "period", bins)

    def _histograms(self, study: Study, gathered: Gathered) -> dict[_Variable, Histogram]:
        return {
            (model.name if model else None, name): histogram
            for model, statistic in self._statistics(study)
            if (tally := gathered.tally(model, statistic))
            for name, histogram in tally.by_name.items()
        }

    def learn(self, study: Study, gathered: Gathered) -> _Reference:
        histograms, sample = self._histograms(study, gathered), gathered.tally(None, EveryRowSample())
        columns, skipped = sample.rows.columns if sample else None, {}
        for name in study.columns:
            if not self.columns and columns is not None and _moves_with_time(columns.get_column(name), study):
                skipped[name] = _BOUND_TO
            elif (None, name) not in histograms:
                skipped[name] = "it holds neither numbers nor up to 1,000 categories"
        compared = {name for name in study.columns if name not in skipped}
        return _Reference({key: one for key, one in histograms.items() if key[0] or key[1] in compared}, skipped)

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        found, reference, task = self._histograms(study, gathered), study.learned, study.task
        parts: dict[str | None, int | None] = {None: None}
        if task.timeline and task.periods:
            parts |= {label: at for at, label in enumerate(task.periods.labels) if label in task.timeline.periods}
        for (model, name), before in reference.histograms.items():
            if (now := found.get((model, name if model else _spelled(study, name)))) is not None:
                rows = self._rows(before, now, parts, study.config.report.shows(name))
                yield from ({"model": model, "column": name} | row for row in rows)
            elif model is None:
                yield {"model": None, "column": name, "note": f"not compared: {task.dataset} has no such feature"}
        for name, reason in reference.skipped.items():
            if _spelled(study, name) in study.columns and not (task.timeline and name == task.timeline.column):
                yield {"model": None, "column": name, "note": f"not compared: {reason}"}
        for one in study.models if not self.columns else ():
            if all(model != one.name for model, _ in found):
                yield {"model": one.name, "note": f"not compared: {self.reference} has no like output of this model"}

    def _rows(
        self, before: Histogram, now: Histogram, parts: Mapping[str | None, int | None], shows_cells: bool
    ) -> Iterator[TableRow]:
        whole, sizes, known = before.of(), now.rows.sum(1).astype(int).tolist(), before.unseen_in()
        what = "new values" if now.bins.known else "text among the numbers" if now.bins.edges else "new categories"
        reference_rows = int(whole.rows.sum())
        for (label, part), shift in zip(parts.items(), shifts_from(whole, map(now.of, parts.values())), strict=True):
            rows = sum(sizes) if part is None else sizes[part]
            if shift is None:
                yield {"slice": label, "n": rows, "note": "every row has a weight of 0"}
                continue
            notes = [] if shift.p is not None else ["too small to judge: under 20 independent rows or groups"]
            if new := {value: count for value, count in now.unseen_in(part).most_common() if value not in known}:
                named = [value for value, count in new.items() if count >= _FEWEST_NAMED_ROWS or shows_cells]
                notes.append(f"{what} in {counted(sum(new.values()))}" + f": {listed(named, 3)}" * bool(named))
            was, has = float(shift.before[-1]), float(shift.after[-1])
            noise = 3 * (max(was, has) * (1 / rows + 1 / reference_rows)) ** 0.5
            if shift.labels[-1] == "(missing)" and abs(has - was) >= max(0.02, noise):
                notes.append(f"missing in {has:.0%} of rows, against {was:.0%} in the reference")
            row = {"slice": label, "n": rows, "psi": shift.psi, "p": shift.p, "note": "; ".join(notes) or None}
            if rows >= _FEWEST_NAMED_ROWS:
                row |= {"bins": shift.labels, "reference_shares": shift.before.round(4), "shares": shift.after.round(4)}
            yield row | {"flagged": False if shift.psi < self.min_psi and shift.p is not None else None}

    def describe(self, row: TableRow) -> str:
        subject = f"The {row['column']} of {row['model']}" if row["model"] else f"'{row['column']}'"
        place = f"on {row['dataset']}" + (f" ({row['slice']})" if row["slice"] else "")
        if row["flagged"]:
            bins = zip(row["bins"], row["reference_shares"], row["shares"], strict=True)
            label, before, after = max(bins, key=lambda one: abs(one[2] - one[1]))
            moved = f"the value '{label}' went from {before:.0%} to {after:.0%} of the {row['unit_plural']}"
            return f"{subject} has drifted {place} by more than luck explains: {moved} (a PSI of {row['psi']:.2f})."
        why = f"under the limit of {self.min_psi:g}" if row["psi"] < self.min_psi else "which noise can explain"
        return f"{subject} has a PSI of {row['psi']:.2f} {place}, {why}."

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        if not (judged := [row for row in rows if row["judged"]]):
            return None
        columns = counted(len({_variable(row) for row in judged}), "column")
        lacking = [row["column"] or row["model"] for row in rows if row["n"] is None and _BOUND_TO not in row["note"]]
        unknown = f" Not compared: {listed(lacking, 5)}." if lacking else ""
        if not (flagged := [row for row in judged if row["flagged"]]):
            return f"No change from {self.reference} is both large and beyond noise, in {columns}.{unknown}"
        drifted = len({_variable(row) for row in flagged})
        largest = max(flagged, key=lambda row: (row["psi"], row["slice"] or ""))
        count = f"Of {columns}, {drifted:,} {'has' if drifted == 1 else 'have'} drifted from {self.reference}."
        return f"{largest['message']} {count}{unknown}"

    @classmethod
    def clause(cls, row: TableRow) -> str:
        return f"its {row['column']} has drifted" if row["model"] else f"'{row['column']}' has drifted"

    @classmethod
    def draw(cls, view: View, rows: Sequence[TableRow], options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The columns in order of size. Each is drawn in its worst flagged period, or else on all its rows."""
        by_variable: dict[_Variable, dict[str | None, TableRow]] = {}
        for row in rows:
            if row["bins"]:
                by_variable.setdefault(_variable(row), {})[row["slice"]] = row
        columns: list[dict[str, Any]] = [
            {"by_slice": own, "shown": max(own.values(), key=lambda row: (row["flagged"], row["flagged"] * row["psi"]))}
            for own in by_variable.values()
        ]
        columns.sort(key=lambda one: (not one["shown"]["flagged"], -one["shown"]["psi"]))
        return {
            "drawn": columns[:_MOST_COLUMNS_DRAWN],
            "columns": columns[:_MOST_COLUMNS_LISTED],
            "compared": len(columns),
            "periods": list(view.task.timeline.periods)[-_MOST_PERIODS_SHOWN:] if view.task.timeline else [],
            "skipped": [row for row in rows if row["n"] is None],
        }


def _variable(row: TableRow) -> _Variable:
    return row["model"], row["column"]


def _spelled(study: Study, name: str) -> str:
    """A column of the reference as this dataset spells it."""
    alike = (own for own in study.columns if own.strip().casefold() == name.strip().casefold())
    return name if name in study.columns else next(alike, name)


def _moves_with_time(sample: pl.Series, study: Study) -> bool:
    """Whether a column that nobody named holds dates, or numbers the rows."""
    known, timeline = sample.drop_nulls(), study.task.timeline
    if sample.dtype.is_temporal() or (timeline and sample.name == timeline.column):
        return True
    if sample.dtype == pl.String:
        return len(known) > 0 and bool(known.str.contains(_DATE).all())
    if not sample.dtype.is_integer() or known.n_unique() < max(len(sample), 20):
        return False
    ordered = known.sort()
    return bool(ordered[-1] - ordered[0] < 2 * study.task.rows)
