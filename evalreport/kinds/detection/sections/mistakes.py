from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evalreport import Batch, Floats, Model
from evalreport.kinds.detection.matches import Matches, MatchTally
from evalreport.kinds.detection.outcomes import MISSED, best_cut, outcomes_at
from evalreport.kinds.matching.mistakes import MistakesSection, by_outcome
from evalreport.statistics.base import Statistic, T


@dataclass(frozen=True)
class AtBestCut(Statistic[T]):
    """Its survey is the score at which the detections are cut."""

    def surveys(self) -> Matches:
        return Matches()

    def tally_input(self, survey: MatchTally, so_far: Any) -> float:
        return best_cut(survey)


@dataclass(frozen=True)
class BoxOutcomes(AtBestCut[Floats]):
    def tally(self, batch: Batch, model: Model, survey: float) -> Floats:
        truth, detections, ours, theirs = outcomes_at(survey, batch.target, batch.predictions[model.name].values)
        true, detected = by_outcome(batch, truth, ours, MISSED), by_outcome(batch, detections, theirs, MISSED)
        return np.vstack([true.sum(0), detected[:MISSED], true[MISSED]])


class BoxMistakes(MistakesSection):
    """The mistakes at the best cut, with an IoU of 0.5. A detection counts under the class that it names."""

    name = "box_mistakes"
    title = "Mistakes by cause"
    kinds = ("detection",)
    items = "boxes"
    causes: ClassVar = {
        "Wrong class": "boxes that fit an object of another class",
        "Poor fit": "boxes of the right class with an IoU from 0.1 to 0.5",
        "Duplicate": "further boxes on an object that was found already",
        "Background": "boxes on the background, or far off an object of another class",
        "Missed": "objects that were missed altogether",
    }

    def statistic(self) -> BoxOutcomes:
        return BoxOutcomes()
