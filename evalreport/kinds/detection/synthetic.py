"""Made-up scenes, and detectors that make the usual mistakes on them."""

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.kinds.detection.boxes import Detections, TrueBoxes

WIDTH, HEIGHT = 640, 480


def scenes(random: np.random.Generator, images: int, classes: int, objects: float = 7) -> TrueBoxes:
    """A few classes are common and many are rare, and an image's objects tend to be of one class."""
    counts = random.negative_binomial(2, 2 / (2 + objects), images)
    total, theme = int(counts.sum()), _classes(random, classes, images).repeat(counts)
    label = np.where(random.random(total) < 0.5, theme, _classes(random, classes, total))
    x, y, width, height = _anywhere(random, total)
    return TrueBoxes(classes, counts, label, x, y, width, height, width * height, random.random(total) < 0.01)


def detect(
    random: np.random.Generator, truth: TrueBoxes, skill: float = 1, false: float = 10, margin: float = 2
) -> Detections:
    """Small objects, some classes and some images are harder.

    There are `false` detections of the background in an image, and `margin` sets their scores apart from the others.
    """
    images, unit = len(truth.counts), truth.unit
    ease = skill + 0.7 * np.sin(2.4 * truth.label) + 0.3 * np.log(truth.area / 4000)
    ease += 0.5 * np.sin(truth.x[np.cumsum(truth.counts)[unit] - 1]) + 0.5 * np.sin(7 * truth.y)
    seen = np.flatnonzero(random.logistic(size=len(unit)) < ease + 0.7)
    seen = np.concatenate([seen, twice := seen[random.random(len(seen)) < 0.1]])
    slips = random.normal(size=(4, len(seen))) * 0.12 * np.exp(-0.5 * ease[seen])
    width, height = truth.width[seen], truth.height[seen]
    near = [truth.x[seen] + slips[0] * width, truth.y[seen] + slips[1] * height, *np.exp(slips[2:]) * [width, height]]
    is_confused = random.logistic(size=len(seen)) > ease[seen] + 1.5
    label = np.where(is_confused, _classes(random, truth.classes, len(seen)), truth.label[seen])
    logit = margin - 1 + 0.5 * ease[seen] - 3 * np.abs(slips).mean(0) - is_confused
    logit[len(seen) - len(twice) :] -= 1.5
    extra = random.integers(images, size=random.poisson(false * images))
    unit = np.concatenate([unit[seen], extra])
    order = np.argsort(unit, kind="stable")
    label = np.concatenate([label, _classes(random, truth.classes, len(extra))])[order]
    x, y, width, height = np.concatenate([near, _anywhere(random, len(extra))], axis=1)[:, order]
    logit = np.concatenate([logit, np.full(len(extra), -1.5)])[order] + random.normal(size=len(unit))
    counts = np.bincount(unit, minlength=images)
    return Detections(truth.classes, counts, label, x, y, width, height, width * height, 1 / (1 + np.exp(-logit)))


def _classes(random: np.random.Generator, classes: int, size: int) -> Ints:
    shares = 1 / (np.arange(classes) + 0.5)
    return random.choice(classes, size, p=shares / shares.sum())


def _anywhere(random: np.random.Generator, size: int) -> Floats:
    width, height = np.exp(random.normal(4, 0.8, size) + random.normal(0, 0.3, (2, size))).clip(4, 400)
    return np.array([random.random(size) * (WIDTH - width), random.random(size) * (HEIGHT - height), width, height])
