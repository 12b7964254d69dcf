"""A line about each run, so that no run has to open the whole history. It is rebuilt when it is lost."""

from datetime import datetime
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import ValidationError

from evalreport.common.phrases import readable
from evalreport.core.task import Record
from evalreport.data.spelling import unified
from evalreport.gates.outcome import Standing, broken_gates, standing
from evalreport.report.findings.story import story_of
from evalreport.results.digits import format_estimate
from evalreport.results.results import Results, Status
from evalreport.results.tables import OVERALL, part_of

INDEX = "history.json"
TREND_RUNS = 120
"""Trends reach this many runs back. Older entries drop their values, which keeps the index small."""
_MOST_OVERALL, _MOST_SLICES = 400, 100
_LONGEST_DESCRIPTION = 500


class Point(Record):
    """A metric's value for one model, overall or in a slice or class."""

    dataset: str
    model: str
    metric: str
    title: str = ""
    """The metric's readable name, where its key does not give it."""
    part: str | None = None
    """The slice or class, if the value is not the overall one."""
    key: str
    meaning: str
    """The metric's revision and the positive class."""
    value: float
    low: float | None
    high: float | None
    broken: bool = False
    """Whether a check of this value did not pass."""
    limits: dict[str, float] = {}
    """That run's strictest `floor`, `ceiling` and `allowed`, which is how far a `max_drop` gate let it go."""

    @property
    def line(self) -> tuple[str, str]:
        """Equal in two runs exactly when their values belong on one line."""
        return self.key, self.meaning

    @property
    def band(self) -> tuple[float, float]:
        return (self.value, self.value) if self.low is None or self.high is None else (self.low, self.high)

    @property
    def text(self) -> str:
        return format_estimate(self.value, self.low, self.high)


class Entry(Record):
    run: str
    started: datetime
    status: Status
    standing: Standing
    title: str
    description: str = ""
    headline: str = ""
    reason: str
    """The first finding that needs attention, if any does."""
    recovered: bool = False
    config: str
    data: str
    datasets: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    """Of its files. A run whose sizes differ from these is opened again."""
    points: tuple[Point, ...] = ()
    """The first is the one to show: that of the worst check, else a gated model's, else the leading model's."""

    @classmethod
    def of(cls, results: Results, run: str, sizes: tuple[int, ...]) -> Self:
        story = story_of(results)
        return cls(
            run=run,
            started=results.provenance.started,
            status=results.status,
            standing=standing(results),
            title=results.title,
            description=(results.description or "")[:_LONGEST_DESCRIPTION],
            headline=story.headline,
            reason=next(map(story.line, story.concerns), ""),
            recovered=bool(results.recovered_from),
            config=results.provenance.config_fingerprint,
            data=" ".join(task.fingerprint for task in results.tasks),
            datasets=tuple(dict.fromkeys(task.dataset for task in results.tasks)),
            models=tuple(dict.fromkeys(model.name for task in results.tasks for model in task.models)),
            sizes=sizes,
            points=points_of(results),
        )


class _Index(Record):
    entries: tuple[Entry, ...] = ()


def read_index(report: Path) -> list[Entry]:
    """Oldest first. Empty if the file is lost, damaged or lacks a field, so that it is rebuilt from the runs."""
    try:
        return list(_Index.model_validate_json((report / INDEX).read_bytes()).entries)
    except (OSError, ValidationError):
        return []


def index_text(entries: list[Entry]) -> str:
    bare = {"description": "", "points": (), "datasets": (), "models": ()}
    old = [entry.model_copy(update=bare) if entry.models else entry for entry in entries[:-TREND_RUNS]]
    return _Index(entries=(*old, *entries[-TREND_RUNS:])).model_dump_json(exclude_defaults=True)


def points_of(results: Results, every_metric: bool = False) -> tuple[Point, ...]:
    """The values of the metrics that rank the models or have a gate, unless every metric is wanted."""
    ranking = [verdict.metric for verdict in results.verdicts] or results.metrics["metric"].head(1).to_list()
    others = [one.name for one in results.definitions if every_metric]
    metrics = list(dict.fromkeys([*ranking, *results.gates["metric"], *others]))
    gated = pl.col("key").is_in(results.gates["key"].drop_nulls().to_list())
    broken = pl.col("key").is_in(broken_gates(results)["key"].drop_nulls().to_list())
    rows = results.metrics.filter(pl.col("metric").is_in(metrics)).drop_nulls("value").with_columns(broken=broken)
    parts = rows.filter(~OVERALL, broken | ((gated | pl.col("class").is_null()) & ~pl.col("small").fill_null(False)))
    parts = parts.sort(~broken, ~gated, maintain_order=True).head(_MOST_SLICES)
    revisions = {definition.name: definition.revision for definition in results.definitions}
    titles = {one.name: one.title for one in results.definitions if one.title != readable(one.name)}
    positives = {t.dataset: unified(t.classes[t.positive]) for t in results.tasks if t.positive is not None}
    limits = _limits(results)
    points = [
        Point(
            meaning=f"{revisions.get(row['metric'])} {positives.get(row['dataset'])}",
            title=titles.get(row["metric"], ""),
            part=part_of(row) or None,
            limits=limits.get(row["key"], {}),
            **row,
        )
        for row in pl.concat([rows.filter(OVERALL), parts]).to_dicts()
    ]
    worst = broken_gates(results)["key"].head(1).to_list()
    gates = {key: place for place, key in reversed(list(enumerate(results.gates["key"])))}
    gated_models = set(results.gates.drop_nulls("key").select("dataset", "model").rows())
    leaders = {(v.dataset, v.ranking[0]) for v in results.verdicts[:1] if v.ranking}
    points.sort(
        key=lambda one: (
            one.key not in worst,
            one.part is not None,
            (one.dataset, one.model) not in gated_models,
            metrics.index(one.metric),
            gates.get(one.key, len(results.gates)),
            (one.dataset, one.model) not in leaders,
        )
    )
    return tuple(points[: _MOST_OVERALL + _MOST_SLICES])


def _limits(results: Results) -> dict[str, dict[str, float]]:
    """By row key."""
    rises = pl.col("metric").is_in([one.name for one in results.definitions if one.better == "lower"])
    low, high = pl.col("reference") - pl.col("max_drop"), pl.col("reference") + pl.col("max_drop")
    allowed = pl.when(rises.first()).then(high.min()).otherwise(low.max())
    found = results.gates.group_by("key").agg(floor=pl.col("min").max(), ceiling=pl.col("max").min(), allowed=allowed)
    return {row.pop("key"): {name: one for name, one in row.items() if one is not None} for row in found.to_dicts()}
