"""Calls the analyses on one task, and then settles their flags over all the tasks."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError, UndefinedError, describe
from evalreport.common.options import plain
from evalreport.common.plugins import describe_in
from evalreport.engine.analysing.agenda import Assignment
from evalreport.engine.analysing.gaps import holm_adjusted
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.engine.analysing.study import Study
from evalreport.models.failures import publishable
from evalreport.results.records import Conclusion, Failure
from evalreport.results.tables import ANALYSIS, TableRow

FALSE_FLAGS = 0.05
"""The chance that noise alone raises any flag of one analysis."""
_NUMPY_TYPES = (np.generic, np.ndarray)


class AnalysisAttempt:
    """One analysis on one task. When it breaks, the rest of the run goes on."""

    def __init__(self, assignment: Assignment, study: Study) -> None:
        self.assignment, self._study, self.task, self._config = assignment, study, study.task, study.config
        self._blank = dict.fromkeys([*ANALYSIS, *assignment.analysis.fields])
        self.rows: list[TableRow] = []
        self.obstacle: str | None = None
        """Why it concluded nothing."""
        self.failures: list[Failure] = []
        self.needs: list[Need] = self._guarded(lambda: list(assignment.analysis.needs(study))) or []

    def conclude(self, gathered: Gathered) -> None:
        analysis, study = self.assignment.analysis, self._study
        del self._study  # which would keep the task's rows in memory
        if study.is_reference:
            self.assignment.learned[study.task.kind] = self._guarded(lambda: analysis.learn(study, gathered))
        else:
            self.rows = self._guarded(lambda: [self._tidy(row) for row in analysis.conclude(study, gathered)]) or []
        names = dict.fromkeys(row["metric"] for row in self.rows if isinstance(row.get("metric"), str))
        self._metric_titles = {name: study.metric_title(name) for name in names}
        self.failures += study.failures

    def _tidy(self, given: TableRow) -> TableRow:
        """With plain Python values, None for NaN, and the fields that every row has."""
        row = {}
        for name, value in given.items():
            value = value.tolist() if isinstance(value, _NUMPY_TYPES) else value
            row[name] = None if isinstance(value, float) and not math.isfinite(value) else value
        p, flagged = row.get("p"), row.get("flagged")
        if p is not None and not 0 <= p <= 1:
            raise ValueError(f"a row's p is {p}, which is not between 0 and 1")
        judged = p is not None or (bool(flagged) if "p" in row else flagged is not None)
        return self._blank | {"judged": judged} | row | {"dataset": self.task.dataset}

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
            shown = publishable(self._config, describe(error))
            message = describe_in(type(self.assignment.analysis).__module__, error).replace(describe(error), shown)
            self.obstacle, self.rows = f"the analysis failed: {message}", []
            self.failures.append(
                Failure(what="analysis", name=self.assignment.name, dataset=self.task.dataset, message=message)
            )
        return None

    def _finding(self) -> str | None:
        """It gives each row its message too."""
        titled = [row | {"unit_plural": self.task.units} for row in self.rows]
        for row, copy in zip(self.rows, titled, strict=True):
            if isinstance(row.get("metric"), str):
                copy["metric_title"] = self._metric_titles[row["metric"]]
            row["message"] = copy["message"] = self.assignment.analysis.describe(copy) if row["judged"] else None
        return self.assignment.analysis.summarise(titled)

    def worded(self) -> Conclusion:
        """Once the flags are settled."""
        assignment, analysis, task = self.assignment, self.assignment.analysis, self.task
        finding = self._guarded(self._finding)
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
            metric_titles=self._metric_titles,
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
