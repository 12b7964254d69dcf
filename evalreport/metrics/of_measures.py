"""The base class for metrics of the numbers that a model's rows carry."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

from evalreport.common.errors import RefusedError, UndefinedError, did_you_mean
from evalreport.common.phrases import setting
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate


class MeasureMetric(Metric):
    """A summary of the measure that `of` names."""

    kind = None
    uses_truth = False
    undefined_when = "no row has the measure"

    of: str
    better: Literal["higher", "lower"] | None = None  # type: ignore[misc]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Only the config knows whether more of a measure is better."""
        return {**super().defaults(), "better": cls.better}

    def summarised(self, measures: Collection[str]) -> str | None:
        """Which of a model's measures it stands for. The others get their mean."""
        return self.of

    def partial_measures(self) -> tuple[str, ...]:
        """Further measures that it reads, and that only some rows need have."""
        return ()

    def check_measures(self, by_model: Sequence[Collection[str]]) -> None:
        """Refuse a config whose models cannot give it a value."""
        known = [name for measures in by_model for name in measures]
        for name in (name for name in (self.of, *self.partial_measures()) if name not in known):
            example = setting("measures", {name: "COLUMN"})
            hint = did_you_mean(name, known) or f" Name its column on the model, as in {example}."
            raise RefusedError(f"No model has the measure '{name}'.{hint}")

    def check_rows(self, task: Task, batches: Iterable[Batch]) -> None:
        """Refuse rows on which its value would mislead. They are read only if it looks at them."""

    def unavailable(self, task: Task, model: Model) -> str | None:
        lacking = [name for name in (self.of, *self.partial_measures()) if name not in model.measures]
        return f"the model has no measure '{lacking[0]}'" if lacking else None

    def _noting_missing(self, estimate: Estimate, rows: int, context: Context) -> Estimate:
        if not rows:
            raise UndefinedError(f"undefined: {self.undefined_when}")
        task, lacking = context.setup.task, context.population.counted_rows - rows
        units = task.unit if lacking == 1 else task.units
        return estimate.noting(f"without the {lacking:,} {units} where {self.left_out_when}" if lacking else None)

    @property
    def left_out_when(self) -> str:
        return f"'{self.of}' is missing" if self.of else "the grade is missing"
