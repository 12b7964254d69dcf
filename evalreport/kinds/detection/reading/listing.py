"""Boxes as a file lists them, before their images and classes are looked up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.factors import Factor, factorize
from evalreport.data.spelling import canonical
from evalreport.kinds.detection.keys import ORDERS

ONLY_BOXES = "Only boxes can be evaluated, and not masks or keypoints."
_LARGEST = 1e15


def as_xywh(corners: Floats, order: str) -> Floats:
    """Four rows of numbers in any order that `box` takes, as left, top, width and height."""
    first, second = corners[:2], corners[2:]
    return np.vstack(
        [first - second / 2 if order == "cxcywh" else first, second - first if order == "xyxy" else second]
    )


def names_of(cells: pl.Series) -> Factor[str]:
    return factorize(cells, len(cells) + 1).map(lambda name: canonical(name or ""))


@dataclass(frozen=True)
class Listing:
    name: str
    """The file's, for messages."""
    image: Factor[str]
    label: Factor[str]
    numbers: Floats
    """Four rows, as they are written."""
    order: str
    locate: Callable[[int], str]
    score: Floats | None = None
    area: Floats | None = None
    crowd: Bools | None = None
    is_yolo: bool = False

    def __post_init__(self) -> None:
        self._refuse_any(self.image.among(frozenset({""})), "names no image")
        self._refuse_any(self.label.among(frozenset({""})), "has no class")
        self._refuse_any(~(np.abs(self.numbers) < _LARGEST).all(0), "does not have four numbers")
        if self.score is not None:
            self._refuse_any(~np.isfinite(self.score), "has no score")
        reading = f"read as {ORDERS[self.order]}. If that is the wrong order, name the right one with `box`"
        self._refuse_any((self.xywh[2:] < 0).any(0), f"has a negative width or height when it is {reading}")

    def _refuse_any(self, faulty: Bools | np.bool_, reason: str) -> None:
        if faulty.any():
            raise RefusedError(f"{self.locate(int(faulty.argmax()))}: this box {reason}.")

    @property
    def xywh(self) -> Floats:
        return as_xywh(self.numbers, self.order)

    @property
    def is_relative(self) -> bool:
        """Whether its numbers are shares of the image's size, and not pixels."""
        return self.is_yolo or bool(self.numbers.max(initial=0) < 1.5 and (self.numbers % 1).any())


@dataclass(frozen=True)
class Annotations:
    boxes: Listing
    images: pl.DataFrame
    """A row for each image, with its own columns."""
    keys: Sequence[str]
    """What the boxes call each image."""
    file_names: Sequence[str] = ()
    sizes: Floats | None = None
    """The images' widths and their heights, if all are known."""
    categories: Mapping[str, str] = field(default_factory=dict)
    """The class that each number stands for, if the files say."""
