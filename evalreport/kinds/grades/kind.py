import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport import Cells, Prediction, Sources, Task, UnitTable
from evalreport.feeds.kind import Claim, Entrant, Example, TaskKind

SUCCESS = re.compile(
    "(is_?)?(pass(ed|es)?|correct|ok|success(ful)?|(re)?solved|acc(uracy)?|exact_match|reward|grade)", re.IGNORECASE
)
_KEYS = {"datasets", "path", "read", "by", "measures"}


class Grades(TaskKind):
    """Its models have only `measures`, which the core reads for every kind."""

    name = "grades"
    unit, units = "answer", "answers"
    shared_keys = ()
    supervised = False

    def claims(self, entrant: Entrant) -> Claim:
        if entrant.spec.measures and not entrant.predicts:
            return Claim.BY_MODEL
        return super().claims(entrant)

    def problems(self, entrant: Entrant) -> Iterator[str]:
        if not entrant.spec.measures:
            yield f"{entrant.where()}: model '{entrant.name}' needs `measures`, to name the columns of its grades."

    def unit_table(self, sources: Sources) -> UnitTable | None:
        models, spec = sources.models.values(), sources.dataset
        only_grades = all(model.measures and model.given.keys() <= _KEYS for model in models)
        if not (models and only_grades and (spec.path or sources.frame is not None)):
            return None
        from evalreport.kinds.grades.samples import unit_table

        return unit_table(sources)

    def truth(self, cells: Cells) -> None:
        return None

    def prediction(self, cells: Cells) -> Prediction:
        return Prediction()

    def default_metrics(self, task: Task) -> list[Any]:
        """Only a name such as `passed` says that more is better. Any other measure gets its mean, and ranks nothing."""
        names = dict.fromkeys(name for model in task.models for name in model.measures)
        return [
            {"mean": {"of": name, "better": "higher", "as": f"mean_{name}"}}
            for name in names
            if SUCCESS.fullmatch(name)
        ]

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        random = np.random.default_rng(0)
        ease = random.random(rows)
        table = {"model": random.random(rows) < ease + 0.2, "rival": random.random(rows) < ease}
        return Example(pl.DataFrame(table), {}, {name: {"measures": {"passed": name}} for name in table})
