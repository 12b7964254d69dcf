"""Everything that one run found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import polars as pl

from evalreport.common.arrays import Floats
from evalreport.common.phrases import readable
from evalreport.core.task import Task
from evalreport.results.records import Conclusion, Definition, EarlierRun, Failure, Provenance, SectionData, Verdict
from evalreport.results.tables import COMPARISONS, GATES, METRICS, THRESHOLDS

Status = Literal["passed", "failed", "error"]


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """Tidy tables, and all else that a page is drawn from."""

    name: str
    title: str
    description: str | None
    provenance: Provenance
    tasks: tuple[Task, ...]
    definitions: tuple[Definition, ...]
    metrics: pl.DataFrame
    comparisons: pl.DataFrame
    slices: pl.DataFrame
    majority: pl.DataFrame
    """What always predicting the commonest class scores, with the class shares as its probabilities."""
    verdicts: tuple[Verdict, ...] = ()
    sections: tuple[SectionData, ...] = ()
    warnings: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    gates: pl.DataFrame = field(default_factory=GATES.to_frame)
    replicates: Mapping[str, Floats] = field(default_factory=dict)
    """By row key, the first resampled values minus the value. Subtracting two of them pairs shared rows."""
    run: str | None = None
    """The name of its folder under `runs/`, once it is saved."""
    earlier: tuple[EarlierRun, ...] = ()
    analyses: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By name, the rows of each analysis."""
    conclusions: tuple[Conclusion, ...] = ()
    own_rows: pl.DataFrame = field(default_factory=METRICS.to_frame)
    """Like `metrics`, for each gated model that lost rows to a rival's gaps, on all the rows that it answered."""
    own_tasks: tuple[Task, ...] = ()
    """The task that each of those models has alone."""
    thresholds: pl.DataFrame = field(default_factory=THRESHOLDS.to_frame)
    """Those that were chosen from the data."""
    training: pl.DataFrame = field(default_factory=METRICS.to_frame)
    """Like `metrics`, for a sweep's models on some of the rows that they were fitted on."""
    pairs: pl.DataFrame = field(default_factory=COMPARISONS.to_frame)
    """Like `comparisons`, on all rows and classes, for the other pairs among the best models."""
    recovered_from: str = ""
    """The run before this one, if that did not pass and this one does."""
    lost_alerts: int = 0
    """How many alerts were due and not delivered. They are sent after the run is saved, so this is not."""

    def rows_of(self, conclusion: Conclusion) -> pl.DataFrame:
        """The rows that one analysis gave for one task."""
        earlier = self.conclusions[: self.conclusions.index(conclusion)]
        start = sum(one.rows for one in earlier if one.name == conclusion.name)
        return self.analyses[conclusion.name].slice(start, conclusion.rows)

    def metric_title(self, name: str) -> str:
        """What a person reads for a metric: `ROC AUC` for `roc_auc`."""
        return self._metric_titles.get(name) or readable(name)

    @cached_property
    def _metric_titles(self) -> dict[str, str]:
        titles = {name: title for one in self.conclusions for name, title in one.metric_titles.items()}
        return titles | {one.name: one.title for one in self.definitions}

    @property
    def status(self) -> Status:
        if self.failures:
            return "error"
        tolerated = self.gates["passed"] | (self.gates["severity"] == "warn")
        return "passed" if tolerated.all() else "failed"

    def __repr__(self) -> str:
        headlines = "".join(f" {verdict.dataset}: {verdict.headline}" for verdict in self.verdicts)
        return f"<Results '{self.name}', {self.status}, {len(self.metrics):,} values.{headlines}>"
