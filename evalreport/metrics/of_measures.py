"""The base class for metrics of the numbers that a model's rows carry."""

from typing import Any, Literal

from evalreport.common.phrases import counted
from evalreport.core.task import Model, Task
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, UndefinedError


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
        return {**super().defaults(), "better": None}

    def unavailable(self, task: Task, model: Model) -> str | None:
        return None if self.of in model.measures else f"the model has no measure '{self.of}'"

    def _noting_gaps(self, estimate: Estimate, rows: int, context: Context) -> Estimate:
        if not rows:
            raise UndefinedError(f"undefined: {self.undefined_when}")
        lacking = context.population.counted_rows - rows
        return estimate.noting(f"without the {counted(lacking)} where '{self.of}' is missing" if lacking else None)
