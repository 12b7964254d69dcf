"""A line about each run, so that no night has to open the whole history. It is rebuilt when it is lost."""

from datetime import datetime
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import ValidationError

from evalreport.gates.outcome import broken_gates
from evalreport.gates.wording import brief, estimate
from evalreport.results.results import Results, Status
from evalreport.task import Record

INDEX = "history.json"
TREND_RUNS = 120
"""Trends reach this many runs back. Older entries drop their values, which keeps the index small."""
_MOST_SERIES = 400


class Point(Record):
    """A metric's overall value for one model."""

    dataset: str
    model: str
    metric: str
    meaning: str
    """Equal in two runs exactly when their values belong on one line."""
    value: float
    low: float | None
    high: float | None

    @property
    def band(self) -> tuple[float, float]:
        return (self.value, self.value) if self.low is None or self.high is None else (self.low, self.high)

    @property
    def text(self) -> str:
        return estimate(self.value, self.low, self.high)


class Entry(Record):
    run: str
    started: datetime
    status: Status
    title: str
    reason: str
    """Why it did not pass, or else its verdict."""
    config: str
    data: str
    datasets: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    """Of its files. A run whose sizes differ from these is opened again."""
    points: tuple[Point, ...] = ()
    """The first is the leading model's value of the first metric."""

    @classmethod
    def of(cls, results: Results, run: str, sizes: tuple[int, ...]) -> Self:
        return cls(
            run=run,
            started=results.provenance.started,
            status=results.status,
            title=results.title,
            reason=reason(results),
            config=results.provenance.config_fingerprint,
            data=" ".join(task.fingerprint for task in results.tasks),
            datasets=tuple(dict.fromkeys(task.dataset for task in results.tasks)),
            models=tuple(dict.fromkeys(model.name for task in results.tasks for model in task.models)),
            sizes=sizes,
            points=_points(results),
        )


class Index(Record):
    entries: tuple[Entry, ...] = ()
    """Oldest first."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / INDEX).read_bytes())
        except (OSError, ValidationError):
            return cls()

    def text(self) -> str:
        bare = {"points": (), "datasets": (), "models": ()}
        old = [entry.model_copy(update=bare) if entry.models else entry for entry in self.entries[:-TREND_RUNS]]
        return Index(entries=(*old, *self.entries[-TREND_RUNS:])).model_dump_json(exclude_defaults=True)


def reason(results: Results) -> str:
    if results.failures:
        failure = results.failures[0]
        return f"The {failure.what} {failure.name} failed: {failure.message}"
    if results.status == "failed":
        return brief(broken_gates(results)["message"][0])
    return results.verdicts[0].headline if results.verdicts else ""


def _points(results: Results) -> tuple[Point, ...]:
    """The values of the metrics that rank the models or have a gate."""
    ranking = [verdict.metric for verdict in results.verdicts] or results.metrics["metric"].head(1).to_list()
    metrics = list(dict.fromkeys([*ranking, *results.gates["metric"]]))
    overall = results.metrics.filter(
        pl.col("metric").is_in(metrics), pl.col("class").is_null(), pl.col("slice").is_null()
    ).drop_nulls("value")
    revisions = {definition.name: definition.revision for definition in results.definitions}
    positives = {task.dataset: task.classes[task.positive] for task in results.tasks if task.positive is not None}
    points = [
        Point(meaning=f"{row['key']} {revisions.get(row['metric'])} {positives.get(row['dataset'])}", **row)
        for row in overall.iter_rows(named=True)
    ]
    leaders = {(v.dataset, v.ranking[0]) for v in results.verdicts[:1] if v.ranking}
    points.sort(key=lambda point: (metrics.index(point.metric), (point.dataset, point.model) not in leaders))
    return tuple(points[:_MOST_SERIES])
