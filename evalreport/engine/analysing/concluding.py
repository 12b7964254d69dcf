"""Calls the analyses on one task, and then settles their flags over all the tasks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError, UndefinedError, describe
from evalreport.common.options import plain
from evalreport.common.plugins import describe_in
from evalreport.core.task import Task
from evalreport.engine.analysing.agenda import Assignment
from evalreport.engine.analysing.gaps import holm_adjusted
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.engine.analysing.study import Study
from evalreport.models.failures import publishable
from evalreport.results.records import Conclusion, Failure
from evalreport.results.tables import ANALYSIS, TableRow

FALSE_FLAGS = 0.05
"""The chance that noise alone raises any flag of one analysis."""


@dataclass
class AnalysisAttempt:
    """One analysis on one task. When it breaks, the rest of the run goes on."""

    assignment: Assignment
    task: Task
    rows: list[TableRow] = field(default_factory=list)
    obstacle: str | None = None
    """Why it concluded nothing."""
    failures: list[Failure] = field(default_factory=list)
    metric_titles: dict[str, str] = field(default_factory=dict)

    def needs(self, study: Study) -> list[Need]:
        return self._guarded(lambda: list(self.assignment.analysis.needs(study))) or []

    def conclude(self, study: Study, gathered: Gathered) -> None:
        analysis = self.assignment.analysis
        if study.is_reference:
            self.assignment.learned[study.task.kind] = self._guarded(lambda: analysis.learn(study, gathered))
        else:
            self.rows = self._guarded(lambda: [self._tidy(row) for row in analysis.conclude(study, gathered)]) or []
        names = dict.fromkeys(row["metric"] for row in self.rows if isinstance(row.get("metric"), str))
        self.metric_titles = {name: study.metric_title(name) for name in names}
        self.failures += study.failures

    def _tidy(self, row: TableRow) -> TableRow:
        """With plain Python values, None for NaN, and the fields that every row has."""
        row = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value for name, value in row.items()
        }
        row = {
            name: None if isinstance(value, float) and not np.isfinite(value) else value for name, value in row.items()
        }
        if row.get("p") is not None and not 0 <= row["p"] <= 1:
            raise ValueError(f"a row's p is {row['p']}, which is not between 0 and 1")
        judged = (
            row.get("p") is not None or ("p" not in row and row.get("flagged") is not None) or bool(row.get("flagged"))
        )
        blank = dict.fromkeys([*ANALYSIS, *self.assignment.analysis.fields])
        return blank | {"judged": judged} | row | {"dataset": self.task.dataset}

    def _guarded(self, step: Callable[[], Any]) -> Any:
        if self.obstacle is not None:
            return None
        try:
            with np.errstate(all="ignore"):
                return step()
        except UndefinedError as reason:
            self.obstacle = str(reason)
        except RefusedError as refusal:
            raise RefusedError(*(f"{self.assignment.where}: {one}" for one in refusal.problems)) from refusal
        except Exception as error:
            shown = publishable(self.assignment.config, describe(error))
            message = describe_in(type(self.assignment.analysis).__module__, error).replace(describe(error), shown)
            self.obstacle, self.rows = f"the analysis failed: {message}", []
            self.failures.append(
                Failure(what="analysis", name=self.assignment.name, dataset=self.task.dataset, message=message)
            )
        return None

    def _titled(self, row: TableRow) -> TableRow:
        name = row.get("metric")
        row = row | {"unit_plural": self.task.units}
        return row | ({"metric_title": self.metric_titles[name]} if isinstance(name, str) else {})

    def worded(self) -> Conclusion:
        """Once the flags are settled."""
        assignment, analysis, task = self.assignment, self.assignment.analysis, self.task

        def words() -> str | None:
            titled = [self._titled(row) for row in self.rows]
            for row, copy in zip(self.rows, titled, strict=True):
                row["message"] = copy["message"] = analysis.describe(copy) if row["judged"] else None
            return analysis.summarise(titled)

        finding = self._guarded(words)
        if self.obstacle:
            self.rows = [self._tidy({"note": self.obstacle}) | {"flagged": False}]
        reason = next((row["note"] for row in self.rows if row["note"]), "it found nothing to check")
        return Conclusion(
            name=assignment.name,
            analysis=analysis.name,
            dataset=task.dataset,
            kind=task.kind,
            title=analysis.title or analysis.name.replace("_", " ").capitalize(),
            summary=analysis.summary(),
            finding=finding or f"Not judged: {reason}.",
            options=plain({name: getattr(analysis, name) for name in analysis.defaults()}),
            rows=len(self.rows),
            metric_titles=self.metric_titles,
        )


def settle(attempts: Iterable[AnalysisAttempt]) -> tuple[dict[str, pl.DataFrame], list[Conclusion]]:
    """Each analysis's table, and what it says of each task."""
    by_name: dict[str, list[AnalysisAttempt]] = {}
    for attempt in attempts:
        if attempt.task.dataset in attempt.assignment.datasets:
            by_name.setdefault(attempt.assignment.name, []).append(attempt)
    tables, conclusions = {}, []
    for name, own in by_name.items():
        _flag([row for attempt in own for row in attempt.rows])
        conclusions += [attempt.worded() for attempt in own]
        tables[name] = _table([row for attempt in own for row in attempt.rows], own[0].assignment)
    return tables, conclusions


def _flag(rows: Sequence[TableRow]) -> None:
    families: dict[object, list[TableRow]] = {}
    for row in (row for row in rows if row.get("p") is not None):
        families.setdefault(row.get("test_family"), []).append(row)
    for tested in families.values():
        adjusted = len(families) * holm_adjusted(np.array([row["p"] for row in tested], dtype=float))
        for row, p in zip(tested, adjusted.tolist(), strict=True):
            row["adjusted_p"] = 1.0 if row["flagged"] is False else min(p, 1.0)
    for row in rows:
        row["flagged"] = bool(row["flagged"]) if row["adjusted_p"] is None else row["adjusted_p"] <= FALSE_FLAGS


def _table(rows: Sequence[TableRow], assignment: Assignment) -> pl.DataFrame:
    types = {**pl.Schema(assignment.analysis.fields), **ANALYSIS}
    own = dict.fromkeys(name for row in (assignment.analysis.fields, *rows) for name in row if name not in ANALYSIS)
    names = dict.fromkeys(["dataset", "model", *own, *ANALYSIS])
    return pl.DataFrame(
        pl.Series(name, [row.get(name) for row in rows], types.get(name), strict=False) for name in names
    )
