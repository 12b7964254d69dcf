"""The tally of a detector: how each of its detections fared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.core.batch import Batch, concatenate
from evalreport.core.task import Model, Task
from evalreport.kinds.detection.boxes import MOST_DETECTIONS, Boxes, match_boxes
from evalreport.kinds.matching.greedy import Lanes
from evalreport.kinds.matching.items import places_in_runs
from evalreport.statistics.base import Sets, SetStatistic, Summable
from evalreport.statistics.counting import count

_BYTES_OF_AN_IMAGE = 10_000  # a hundred detections, and their sorted copy


class Wanted(NamedTuple):
    """True boxes."""

    label: Ints
    bucket: Ints
    weight: Floats
    counted: Lanes


class Judged(NamedTuple):
    """Detections."""

    label: Ints
    bucket: Ints
    weight: Floats
    score: Floats
    image: Ints
    """The image's position, which orders equal scores."""
    rank: Ints
    """Its place among those of its class in its image, from 0."""
    hit: Lanes
    ignored: Lanes

    def only(self, chosen: Bools | Ints) -> "Judged":
        return Judged._make(column[chosen] for column in self)


class Cuts(NamedTuple):
    """At an IoU of 0.5, what keeping the detections down to each score gives."""

    score: Floats
    precision: Floats
    recall: Floats
    f1: Floats

    @staticmethod
    def of(judged: Judged, true: float) -> "Cuts":
        kept = np.flatnonzero((judged.ignored & 1 == 0) & (judged.weight > 0))
        kept = kept[np.argsort(-judged.score[kept])]
        score, weight = judged.score[kept], judged.weight[kept]
        last = np.diff(score, append=-np.inf) < 0
        hits, detections = (weight * (judged.hit[kept] & 1)).cumsum()[last], weight.cumsum()[last]
        return Cuts(score[last], hits / detections, hits / (true or 1), 2 * hits / (detections + true))


@dataclass(frozen=True)
class MatchTally(Summable):
    classes: int
    buckets: int
    parts: tuple[tuple[Wanted, Judged], ...]

    not_summed = ("classes", "buckets")

    @cached_property
    def detections(self) -> Judged:
        """By class, and then by falling score."""
        found = concatenate([judged for _, judged in self.parts])
        return found.only(np.lexsort((found.image, -found.score, found.label)))

    @cached_property
    def cuts(self) -> Cuts:
        """Of all the classes together."""
        return Cuts.of(self.detections, self.true_boxes(0).sum())

    def true_boxes(self, lane: int) -> Floats:
        """Classes by buckets: the weight of the boxes that are to be found."""
        wanted = concatenate([wanted for wanted, _ in self.parts])
        return self.table(wanted, wanted.weight * (wanted.counted >> np.uint64(lane) & np.uint64(1)))

    def table(self, boxes: Wanted | Judged, amounts: Floats) -> Floats:
        return count([boxes.label, boxes.bucket], (self.classes, self.buckets), amounts)


@dataclass(frozen=True)
class Matches(SetStatistic[MatchTally]):
    most: int = MOST_DETECTIONS
    """How many detections of one class in one image count."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[MatchTally]:
        truth, ranked = batch.target, batch.predictions[model.name].values.ranked(self.most)
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight.astype(float)

        def described(boxes: Boxes) -> tuple[Ints, Ints, Floats]:
            return boxes.label.astype(np.min_scalar_type(boxes.classes)), batch.bucket[boxes.unit], weight[boxes.unit]

        def divided(columns: Any, boxes: Boxes) -> list[Any]:
            members = [slice(None)] if sets.count == 1 else sets.take(boxes.unit).members
            return [columns._make(column[some] for column in columns) for some in members]

        hit, ignored, _ = match_boxes(truth, ranked)
        image, rank = np.asarray(batch.position)[ranked.unit], places_in_runs(ranked.group).astype(np.int32)
        wanted = divided(Wanted(*described(truth), truth.counted), truth)
        judged = divided(Judged(*described(ranked), ranked.score, image, rank, hit, ignored), ranked)
        return [MatchTally(truth.classes, batch.buckets, (part,)) for part in zip(wanted, judged, strict=True)]

    def size(self, task: Task, model: Model, rows: int) -> int:
        return rows * _BYTES_OF_AN_IMAGE
