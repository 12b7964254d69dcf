"""What single rows score, for the sections that show them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from evalreport import Batch, Floats, Metric, Model, Setting, Units
from evalreport.feeds.kind import kind_named
from evalreport.kinds.grades.marking import Marked, plain
from evalreport.report.rows import shown_columns


@dataclass(frozen=True)
class RowScores:
    metric: Metric
    """One that has the method `of_each`."""

    def __call__(self, batch: Batch, model: Model) -> Floats:
        of_each: Callable[[Units], Floats] = self.metric.of_each  # type: ignore[attr-defined]
        units = Units(batch, model)
        return units.once(("of each", self.metric.identity), lambda: of_each(units))

    @property
    def sign(self) -> int:
        return 1 if self.metric.better == "higher" else -1


def leading_scores(setting: Setting) -> tuple[str, RowScores, list[Model]] | None:
    """The first metric that has a direction and scores single rows, by name, with the models that have it."""
    task = setting.task
    for name, metric in ((named.name, named.metric) for named in setting.metrics):
        models = [model for model in task.working_models if not metric.unavailable(task, model)]
        if metric.better and hasattr(metric, "of_each") and models:
            return name, RowScores(metric), models
    return None


def shown_texts(rows: Batch, model: Model, setting: Setting) -> Iterator[dict[str, str]]:
    """By heading, what the config lets each row show: the listed columns, and the references and the reply."""
    config, task, carried = setting.config, setting.task, rows.columns_of(model.name)
    spec, outcomes = (
        config.models.get(model.name) or config.models[model.entry],
        kind_named(task.kind).outcomes(rows, model),
    )
    columns: dict[str, Any] = {} if carried is None else {name: carried[name] for name in shown_columns(rows, setting)}
    for heading, key, column, extracts in (
        ("Reference", "truth", task.target, config.datasets[task.dataset].extract),
        ("Answer" if spec.extract else "Reply", "prediction", spec.prediction, spec.extract),
    ):
        if key in outcomes and config.report.shows(column):
            columns = {name: one for name, one in columns.items() if extracts or name != column} | {
                heading: outcomes[key]
            }
    for place in range(len(rows)):
        yield {heading: "" if (cell := column[place]) is None else str(cell) for heading, column in columns.items()}


def unmarked(texts: dict[str, str]) -> list[tuple[str, Marked]]:
    return [(heading, plain(text)) for heading, text in texts.items()]
