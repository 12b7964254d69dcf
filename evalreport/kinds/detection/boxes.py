"""Boxes, their overlaps, and COCO's rule for matching detections to true boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.kinds.matching.greedy import Lanes, match_greedily
from evalreport.kinds.matching.items import Items, as_lists, places_in_runs, ranges

THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""Areas in square pixels. A box on a boundary is in both ranges, as in pycocotools."""
MOST_DETECTIONS = 100
_EVERY_THRESHOLD = (1 << len(THRESHOLDS)) - 1
_EVERY_SIZE = sum(1 << place * len(THRESHOLDS) for place in range(len(SIZES)))
_PAIRS_AT_ONCE = 1 << 17


def lanes_of(size: str, thresholds: slice = slice(None)) -> Lanes:
    """There is a matching for each size and IoU threshold. These are the numbers of their bits."""
    return (list(SIZES).index(size) * len(THRESHOLDS) + np.arange(len(THRESHOLDS))[thresholds]).astype(np.uint64)


@dataclass(frozen=True, eq=False)
class Boxes(Items):
    x: Floats
    """The left edge."""
    y: Floats
    """The top edge."""
    width: Floats
    height: Floats
    area: Floats
    """What decides the size range. COCO's annotations give that of the object's mask."""

    @classmethod
    def of_lists(cls, lists: pl.Series, classes: int) -> Self:
        fields = lists.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
        return cls(classes, lists.list.len().to_numpy().astype(np.int64), *(field.to_numpy() for field in fields))

    def as_lists(self, classes: Sequence[str] = ()) -> pl.Series:
        """A list of boxes for each image, with the classes' names if they are given."""
        fields = {name: getattr(self, name) for name in self.__match_args__[2:]}
        names = {"label": pl.Series(classes).gather(self.label)} if classes else {}
        return as_lists(pl.DataFrame(fields | names).to_struct(), self.counts)

    @cached_property
    def group(self) -> Ints:
        """A number for each class in each image."""
        return self.unit * self.classes + self.label

    @property
    def in_range(self) -> Lanes:
        """The lanes whose size range holds each box."""
        lanes = np.zeros(len(self.area), np.uint64)
        for size, (least, most) in SIZES.items():
            lanes |= ((least <= self.area) & (self.area <= most)) * (_EVERY_THRESHOLD << lanes_of(size)[0])
        return lanes


@dataclass(frozen=True, eq=False)
class TrueBoxes(Boxes):
    crowd: Bools
    """A crowd need not be found, and any number of detections inside it are ignored."""

    @property
    def counted(self) -> Lanes:
        return self.in_range * ~self.crowd


@dataclass(frozen=True, eq=False)
class Detections(Boxes):
    score: Floats

    def ranked(self, most: int) -> "Detections":
        """The best of each class in each image, by class and then by falling score."""
        order = np.lexsort((-self.score, self.group))
        return self.only(order[places_in_runs(self.group[order]) < most])


def overlapping(
    truth: TrueBoxes, detections: Boxes, least: float, *, any_class: bool = False
) -> tuple[Ints, Ints, Floats]:
    """The pairs of a true box and a detection in its image whose IoU is at least `least`, in the detections' order."""
    ours, theirs = (truth.unit, detections.unit) if any_class else (truth.group, detections.group)
    order = np.argsort(ours, kind="stable")
    first = ours[order].searchsorted(theirs)
    lengths = ours[order].searchsorted(theirs, "right") - first
    cuts = lengths.cumsum().searchsorted(np.arange(_PAIRS_AT_ONCE, lengths.sum(), _PAIRS_AT_ONCE))
    found = []
    for some in np.split(np.arange(len(theirs)), cuts):
        true, detected = order[ranges(first[some], lengths[some])], some.repeat(lengths[some])
        iou = _iou(truth, true, detections, detected)
        found.append((true[close := iou >= least], detected[close], iou[close]))
    true, detected, iou = map(np.concatenate, zip(*found, strict=True))
    return true, detected, iou


def _iou(truth: TrueBoxes, true: Ints, detections: Boxes, detected: Ints) -> Floats:
    """With a crowd, it is the share of the detection that lies inside."""

    def shared(start: Floats, length: Floats, other_start: Floats, other_length: Floats) -> Floats:
        end: Floats = np.minimum(start + length, other_start + other_length)
        return (end - np.maximum(start, other_start)).clip(0)

    width, height = detections.width[detected], detections.height[detected]
    true_width, true_height = truth.width[true], truth.height[true]
    both = shared(detections.x[detected], width, truth.x[true], true_width)
    both *= shared(detections.y[detected], height, truth.y[true], true_height)
    either = np.where(truth.crowd[true], width * height, width * height + true_width * true_height - both)
    return np.asarray(np.divide(both, either, out=np.zeros_like(both), where=both > 0))


def match_boxes(truth: TrueBoxes, ranked: Detections) -> tuple[Lanes, Lanes, Lanes]:
    """The lanes in which each detection is a hit, those in which it is ignored, and those in which each box is found.

    Each detection in turn takes the free box of its class that it overlaps most. Failing that, it takes a crowd or a
    box of another size, and is ignored.
    """
    true, detected, iou = overlapping(truth, ranked, THRESHOLDS[0])
    close = ((1 << THRESHOLDS.searchsorted(iou, "right")) - 1).astype(np.uint64) * np.uint64(_EVERY_SIZE)
    counted = truth.counted[true]
    allowed, is_fallback = np.concatenate([close & counted, close & ~counted]), np.repeat([False, True], len(true))
    true, detected, iou = np.tile(true, 2), np.tile(detected, 2), np.tile(iou, 2)
    order = np.lexsort((-true, -iou, is_fallback, detected))
    true, detected, is_fallback = true[order], detected[order], is_fallback[order]
    matched = match_greedily(ranked.group[detected], true, detected, allowed[order], truth.crowd[true])
    hit, excused = np.zeros((2, len(ranked.label)), np.uint64)
    found = np.zeros(len(truth.label), np.uint64)
    np.bitwise_or.at(hit, detected, matched * ~is_fallback)
    np.bitwise_or.at(found, true, matched * ~is_fallback)
    np.bitwise_or.at(excused, detected, matched * is_fallback)
    return hit, excused | ~(hit | ranked.in_range), found
