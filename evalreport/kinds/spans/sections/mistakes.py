from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evalreport import Batch, Floats, Model, Statistic, Units
from evalreport.kinds.matching.items import NOT_COUNTED
from evalreport.kinds.matching.mistakes import MistakesSection, by_outcome
from evalreport.kinds.spans.spans import SPURIOUS, pairing_of


@dataclass(frozen=True)
class SpanOutcomes(Statistic[Floats]):
    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        truth, predicted, ours, theirs = pairing_of(Units(batch, model))
        true = by_outcome(batch, truth, ours, SPURIOUS)
        spurious = by_outcome(batch, predicted, np.where(theirs == SPURIOUS, SPURIOUS, NOT_COUNTED), SPURIOUS)
        return np.vstack([true.sum(0), true + spurious])


class SpanMistakes(MistakesSection):
    """Each true span is paired with at most one predicted span that overlaps it, and counts under its own class."""

    name = "span_mistakes"
    title = "Mistakes by cause"
    kinds = ("spans",)
    items = "spans"
    causes: ClassVar = {
        "Wrong boundary": "spans of the right type that start or end in the wrong place",
        "Wrong type": "spans that were given another type",
        "Missed": "true spans that were missed altogether",
        "Spurious": "predicted spans with no true span of their own",
    }

    def statistic(self) -> SpanOutcomes:
        return SpanOutcomes()
