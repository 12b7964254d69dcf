"""Refuses boxes that plainly do not fit the annotations, since they would pass for a poor model."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from evalreport import Floats, RefusedError
from evalreport.kinds.detection.boxes import Boxes, Detections, TrueBoxes, overlapping
from evalreport.kinds.detection.keys import ORDERS
from evalreport.kinds.detection.reading.listing import Listing, as_xywh
from evalreport.kinds.matching.items import places_in_runs

_IMAGES = 300
_FEWEST_BOXES, _FEWEST_PAIRS = 5, 10
_GOOD_FIT, _MOSTLY = 0.4, 0.7
Some = TypeVar("Some", bound=Boxes)


def require_inside(truth: TrueBoxes, listing: Listing, sizes: Floats, where: str) -> None:
    """Corners that are read as a width and a height reach far beyond the image. So may the boxes of cut-off objects."""
    beyond = (np.array([truth.x + truth.width, truth.y + truth.height]) > 1.05 * sizes[:, truth.unit]).any(0)
    may_be_corners = listing.order != "xyxy" and (listing.numbers[2:] >= listing.numbers[:2]).all()
    if may_be_corners and beyond.sum() >= max(_FEWEST_BOXES, beyond.size / 5):
        raise RefusedError(
            f"{where}: {beyond.mean():.0%} of the boxes of {listing.name} reach beyond their image when they are read "
            f"as {ORDERS[listing.order]}. Name their order, as in `box: xyxy`, or correct the images' sizes."
        )


def require_fit(
    truth: TrueBoxes, detections: Detections, listings: tuple[Listing, Listing], classes: tuple[str, ...], where: str
) -> None:
    truth, surest = _surest(truth, detections)
    if len(np.unique(surest.x + surest.width)) >= _FEWEST_BOXES:
        _require_same_order(truth, surest, listings, where)
    _require_same_classes(truth, surest, listings[1].name, classes, where)


def fits_far_better(truth: TrueBoxes, other: Detections, present: Detections) -> bool:
    return _fit(*_surest(truth, other)) >= _far_above(_fit(*_surest(truth, present)))


def _far_above(fit: float) -> float:
    return max(_GOOD_FIT, 1.5 * fit, fit + 0.25)


def _surest(truth: TrueBoxes, detections: Detections) -> tuple[TrueBoxes, Detections]:
    """Some images, each with as many of its surest detections as it has true boxes."""
    truth = truth.only(~truth.crowd)
    images = np.flatnonzero(truth.counts * detections.counts)
    images = images[:: len(images) // _IMAGES + 1]
    truth, detections = truth.take(images), detections.take(images)
    order = np.lexsort((-detections.score, detections.unit))
    return truth, detections.only(order[places_in_runs(detections.unit) < truth.counts[detections.unit]])


def _require_same_order(truth: TrueBoxes, surest: Detections, listings: tuple[Listing, Listing], where: str) -> None:
    true, given = listings
    present = _fit(truth, surest)
    readings = [(_fit(truth, _reread(surest, given.order, order)), given, order) for order in [*ORDERS, "yxyx"]]
    readings += [(_fit(_reread(truth, true.order, order), surest), true, order) for order in ORDERS]
    fit, listing, order = max(readings, key=lambda reading: reading[0])
    if fit >= _far_above(present):
        advice = f"Give `box` the order {order}." if order in ORDERS else "Swap their x and y."
        raise RefusedError(
            f"{where}: the boxes of {listing.name} are read as {ORDERS[listing.order]}, but they seem to be {order}. "
            f"The surest detections overlap the true boxes by {fit:.2f} that way, and only {present:.2f} now. {advice}"
        )
    across, down = scales = _middle(truth) / _middle(surest)
    x, y, width, height = np.tile(scales, 2)[:, None] * [surest.x, surest.y, surest.width, surest.height]
    if _fit(truth, replace(surest, x=x, y=y, width=width, height=height)) >= _far_above(present):
        raise RefusedError(
            f"{where}: the boxes of {given.name} fit those of {true.name} only when they are scaled by about "
            f"{across:.2g} across and {down:.2g} down. They seem to be for resized images, so scale them back."
        )


def _middle(boxes: Boxes) -> Floats:
    return np.asarray(np.mean([boxes.x + boxes.width / 2, boxes.y + boxes.height / 2], 1).clip(1e-9))


def _reread(boxes: Some, read_as: str, order: str) -> Some:
    corner, size = np.array([boxes.x, boxes.y]), np.array([boxes.width, boxes.height])
    written = np.vstack([corner + size / 2 * (read_as == "cxcywh"), size + corner * (read_as == "xyxy")])
    x, y, width, height = as_xywh(written[[1, 0, 3, 2]], "xyxy") if order == "yxyx" else as_xywh(written, order)
    return replace(boxes, x=x, y=y, width=width, height=height)


def _fit(truth: TrueBoxes, detections: Detections) -> float:
    """The mean of each detection's best IoU."""
    _, detected, iou = overlapping(truth, detections, 0.01, any_class=True)
    np.maximum.at(best := np.zeros(len(detections.label)), detected, iou)
    return float(best.sum() / max(len(best), 1))


def _require_same_classes(
    truth: TrueBoxes, surest: Detections, name: str, classes: tuple[str, ...], where: str
) -> None:
    """A poor model confuses classes at random. One that numbers them differently swaps them every time."""
    true, detected, _ = overlapping(truth, surest, 0.5, any_class=True)
    if len(true) < _FEWEST_PAIRS:
        return
    actual, said = truth.label[true], surest.label[detected]
    pairs, times = np.unique([said, actual], axis=1, return_counts=True)
    order = np.lexsort((-times, pairs[0]))
    usual = order[places_in_runs(pairs[0, order]) == 0]
    is_telling = len({*pairs[1, usual]}) > 1 or not np.isin(said, truth.label).any()
    is_consistent = is_telling and times[usual].sum() >= _MOSTLY * len(true)
    if is_consistent and 4 * np.count_nonzero(actual == said) < times[usual].sum():
        wrong, right = pairs[:, np.argmax(times * (pairs[0] != pairs[1]))]
        raise RefusedError(
            f"{where}: the boxes of {name} are in the right places but have other classes, such as '{classes[wrong]}' "
            f"for '{classes[right]}'. Its classes seem to be named or numbered differently. Name them with the "
            "model's `class_names`."
        )
