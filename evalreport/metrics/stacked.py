"""The base of the metrics that estimate many slices and models in one call of their formula."""

from abc import abstractmethod
from typing import Any

from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, Stack


class StackedMetric(Metric):
    """A subclass with an `estimate` of its own is asked for one tally at a time."""

    @abstractmethod
    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        """An estimate for each tally. If it raises, the engine asks for each alone."""

    def estimate(self, tally: Any, context: Context) -> Estimate:
        return self.estimate_stack(Stack([tally], [context]))[0]
