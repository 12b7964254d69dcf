"""What became of each box once the detections are cut at a score, and why."""

from typing import NamedTuple

import numpy as np

from evalreport.common.arrays import Ints
from evalreport.kinds.detection.boxes import (
    MOST_DETECTIONS,
    THRESHOLDS,
    Detections,
    TrueBoxes,
    match_boxes,
    overlapping,
)
from evalreport.kinds.detection.matches import MatchTally
from evalreport.kinds.matching.items import NOT_COUNTED, RIGHT

WRONG_CLASS, POOR_FIT, DUPLICATE, BACKGROUND, MISSED = range(1, 6)
_TOUCHING = 0.1


class Outcomes(NamedTuple):
    truth: TrueBoxes
    detections: Detections
    true_outcome: Ints
    """A box that only a wrong class or a poor fit points to has that outcome, and is not also missed."""
    detected_outcome: Ints

    def mistakes(self) -> Ints:
        """For each image."""
        return (
            self.truth.only(self.true_outcome == MISSED).counts + self.detections.only(self.detected_outcome > 0).counts
        )


def best_cut(tally: MatchTally) -> float:
    """The score at which F1 is highest."""
    return float(tally.cuts.score[tally.cuts.f1.argmax()]) if len(tally.cuts.score) else np.inf


def outcomes_at(cut: float, truth: TrueBoxes, detections: Detections) -> Outcomes:
    """At an IoU of 0.5. A false detection takes its cause from the true box that it overlaps most."""
    detections = detections.only(detections.score >= cut).ranked(MOST_DETECTIONS)
    hit, ignored, found = (lanes & 1 == 1 for lanes in match_boxes(truth, detections))
    theirs = np.select([hit, ignored], [RIGHT, NOT_COUNTED], BACKGROUND)
    ours = np.select([found, truth.crowd], [RIGHT, NOT_COUNTED], MISSED)
    true, detected, iou = overlapping(truth, detections, _TOUCHING, any_class=True)
    pairs = np.flatnonzero((theirs[detected] == BACKGROUND) & ~truth.crowd[true])
    pairs = pairs[np.lexsort((-iou[pairs], detected[pairs]))]
    pairs = pairs[np.diff(detected[pairs], prepend=-1) > 0]
    true, detected, fits = true[pairs], detected[pairs], iou[pairs] >= THRESHOLDS[0]
    same_class = truth.label[true] == detections.label[detected]
    theirs[detected] = cause = np.select(
        [fits & same_class, fits, same_class], [DUPLICATE, WRONG_CLASS, POOR_FIT], BACKGROUND
    )
    np.minimum.at(ours, true[cause < DUPLICATE], cause[cause < DUPLICATE])
    return Outcomes(truth, detections, ours, theirs)
