"""COCO's mean average precision and mean average recall."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from evalreport import Context, Estimate, Floats, Metric, MetricSetup, Model, Resampler, Task
from evalreport.kinds.detection.boxes import MOST_DETECTIONS, THRESHOLDS, lanes_of
from evalreport.kinds.detection.curves import Curves
from evalreport.kinds.detection.matches import Matches, MatchTally
from evalreport.kinds.matching.greedy import Lanes

_LIKELY_BIAS = 0.7  # in simulation, the share of the optimism that is real
_MOST_OPTIMISM = 0.5  # over the root of the true boxes. What exceeds it is a curve that rises, and not chance


class ClassScores(NamedTuple):
    value: Floats
    true: Floats
    """Classes by buckets: the true boxes."""
    credit: Floats
    """Classes by buckets: what the detections add to the value times the true boxes."""
    optimism: Floats


class BoxMetric(Metric):
    """The mean over the classes that have a true box."""

    kind = "detection"
    bounds = (0, 1)
    looks_at = "class"
    rests_on_each_class = True
    undefined_when = "there is no true box"
    size: ClassVar[str] = "all"
    thresholds: ClassVar[slice] = slice(None)

    @abstractmethod
    def by_class(self, tally: MatchTally, lanes: Lanes, resampled: bool) -> ClassScores: ...

    def averaging(self, task: Task) -> str:
        return "macro"

    def allows_for_rare_classes(self, task: Task) -> bool:
        return True

    def is_macro(self, task: Task) -> bool:
        return False  # or the engine would allow for the rare classes a second time

    def unavailable(self, task: Task, model: Model) -> str | None:
        if self.size != "all" and not task.details["in_pixels"]:
            return "the boxes are not in pixels, and the images' sizes are unknown"
        return None

    def signature(self, task: Task) -> str:
        first, *others = THRESHOLDS[self.thresholds]
        iou = f"{first:.2f}-{others[-1]:.2f}" if others else f"{first:.2f}"
        return f"coco|boxes|iou:{iou}|size:{self.size}"

    def estimate(self, tally: MatchTally, context: Context) -> Estimate:
        scores = self.by_class(tally, lanes_of(self.size, self.thresholds), context.resampler is not None)
        if not len(classes := np.flatnonzero(scores.true.any(1))):
            return Estimate.overall(np.nan)
        scores = ClassScores._make(part[classes] for part in scores)
        if context.resampler is None:
            return Estimate.overall(scores.value.mean()).with_classes(Estimate(classes, scores.value))
        unseen = context.resampler.once("unseen boxes", partial(_unseen, tally, context.resampler))
        overall, by_class = _resampled(scores, context.resampler, unseen[..., -1], unseen[..., classes])
        return overall.with_classes(Estimate(classes, scores.value, by_class))


def _unseen(tally: MatchTally, resampler: Resampler) -> Floats:
    """Half a box found and half a box missed, by replicates, by the classes and then their mean."""
    random = resampler.generator(np.sort(tally.detections.score[tally.detections.hit > 0]))
    return np.moveaxis(resampler.pseudo_counts(random, (2, tally.classes + 1)), 1, 0)


def _with_unseen(credit: Floats, boxes: Floats, unseen: Floats) -> Floats:
    return np.asarray((credit + unseen[0]) / (boxes + unseen.sum(0)))


def _resampled(
    scores: ClassScores, resampler: Resampler, of_mean: Floats, of_classes: Floats
) -> tuple[Estimate, Floats]:
    """The mean with its replicates, and each class's replicates.

    Reweighting the images would hardly move a class that is in one or two of them. So a replicate of the mean adds up
    what leaving out each bucket would do, the loss of a whole class included.
    """
    value, true, credit, optimism = scores
    mean, total = float(value.mean()), true.sum(1)
    optimism = optimism.clip(0, _MOST_OPTIMISM / np.sqrt(total / resampler.pseudo_row_weight))
    pull = credit - true * (credit.sum(1) / total)[:, None]
    others = total[:, None] - true
    effects = np.where(others > 1e-9 * true, pull / others, value[:, None] - mean).mean(0)
    boxes, bias = resampler.sums(true.T), float(optimism.mean())
    by_class = _with_unseen((value - _LIKELY_BIAS * optimism) * boxes + resampler.sums(pull.T), boxes, of_classes)
    # Moved replicates keep a comparison or a gate from crediting the more flattered side. The interval moves back.
    shift, effective = _LIKELY_BIAS * bias, len(total) ** 2 / (1 / total).sum()
    drawn = mean - shift + resampler.sums(effects) - effects.sum()
    overall = Estimate.overall(mean, _with_unseen(drawn * effective, effective, of_mean))
    return replace(overall, bias=bias).with_margins(-shift, shift), by_class


class MeanAveragePrecision(BoxMetric):
    """The area under each class's curve of precision against recall, averaged over IoU thresholds from 0.5 to 0.95."""

    name, display_name = "map", "mAP"
    synonyms: ClassVar[tuple[str, ...]] = ("map50-95", "map@0.5:0.95")
    formula = "the mean over 101 recalls of the best precision that reaches each"

    max_detections: Annotated[int, Field(ge=1)] = MOST_DETECTIONS

    def statistic(self, setup: MetricSetup) -> Matches:
        return Matches(self.max_detections)

    def signature(self, task: Task) -> str:
        return f"{super().signature(task)}|max:{self.max_detections}"

    def by_class(self, tally: MatchTally, lanes: Lanes, resampled: bool) -> ClassScores:
        curves = Curves(tally, lanes)
        value = curves.average_precision()
        return ClassScores(value, curves.true, *((curves.credit(), curves.optimism()) if resampled else (value, value)))


class MapAt50(MeanAveragePrecision):
    """mAP where a loose fit is enough: an IoU of 0.5 with the true box."""

    name, display_name = "map_50", "mAP at IoU 0.5"
    synonyms = ("map50", "ap50", "map@50", "map@0.5")
    thresholds = slice(0, 1)


class MapAt75(MeanAveragePrecision):
    """mAP where a box must fit closely: an IoU of 0.75 with the true box."""

    name, display_name = "map_75", "mAP at IoU 0.75"
    synonyms = ("map75", "ap75", "map@75", "map@0.75")
    thresholds = slice(5, 6)


class MapSmall(MeanAveragePrecision):
    """mAP of the objects of up to 32 by 32 pixels."""

    name, display_name, size = "map_small", "mAP of small objects", "small"


class MapMedium(MeanAveragePrecision):
    """mAP of the objects from 32 by 32 to 96 by 96 pixels."""

    name, display_name, size = "map_medium", "mAP of medium objects", "medium"


class MapLarge(MeanAveragePrecision):
    """mAP of the objects of 96 by 96 pixels or more."""

    name, display_name, size = "map_large", "mAP of large objects", "large"


class MeanAverageRecall(BoxMetric):
    """The share of the true boxes that an image's best k detections of each class find, at IoUs from 0.5 to 0.95."""

    name, display_name = "mar", "mAR"
    named_at_k = True
    formula = "found / true"

    k: Annotated[int, Field(ge=1)] = MOST_DETECTIONS

    def statistic(self, setup: MetricSetup) -> Matches:
        return Matches(max(self.k, MOST_DETECTIONS))

    def by_class(self, tally: MatchTally, lanes: Lanes, resampled: bool) -> ClassScores:
        ranked, true = tally.detections, tally.true_boxes(lanes[0])
        hits = np.bitwise_count(ranked.hit & np.bitwise_or.reduce(np.uint64(1) << lanes)) * (ranked.rank < self.k)
        found = tally.table(ranked, hits * ranked.weight)
        return ClassScores(found.sum(1) / true.sum(1) / len(lanes), true, found / len(lanes), np.zeros(len(true)))


class MarSmall(MeanAverageRecall):
    """mAR of the objects of up to 32 by 32 pixels."""

    name, display_name, size, named_at_k = "mar_small", "mAR of small objects", "small", False


class MarMedium(MeanAverageRecall):
    """mAR of the objects from 32 by 32 to 96 by 96 pixels."""

    name, display_name, size, named_at_k = "mar_medium", "mAR of medium objects", "medium", False


class MarLarge(MeanAverageRecall):
    """mAR of the objects of 96 by 96 pixels or more."""

    name, display_name, size, named_at_k = "mar_large", "mAR of large objects", "large", False
