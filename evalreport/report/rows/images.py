"""Small pictures of rows, as data URLs."""

import base64
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.engine.collector import Setting

if TYPE_CHECKING:
    from PIL.Image import Image

Found = TypeVar("Found")
SIDE = 64
_TURN = 0x0112  # the EXIF tag of the orientation
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # the others are rare, and one runs Ghostscript


def has_images(setting: Setting) -> bool:
    return setting.task.image_shape is not None or setting.task.image_column is not None


def thumbnails(rows: Batch, setting: Setting) -> Iterator[str | None]:
    """A picture for each row, or None where there is none or its file cannot be read. Made on demand."""
    task = setting.task
    if task.image_column is not None and rows.columns is not None:
        folder = setting.config.resolve(".")
        return (picture(folder / str(name)) for name in rows.columns.get_column(task.image_column))
    if task.image_shape is not None and rows.features is not None and len(rows):
        return _from_pixels(rows.features, task.image_shape)
    return repeat(None, len(rows))


def _from_pixels(features: Floats, shape: tuple[int, ...]) -> Iterator[str]:
    from PIL import Image

    darkest, span = min(features.min(), 0), features.max() - min(features.min(), 0)
    levels = np.rint((features - darkest) * (255 / (span or 1))).astype(np.uint8)
    shape = shape[:2] if shape[2:] == (1,) else shape
    return (_data_url(Image.fromarray(row.reshape(shape))) for row in levels)


def picture(path: Path, side: int = SIDE) -> str | None:
    """A file's picture, at most `side` pixels wide and high."""
    from PIL import ImageOps

    def shrunk(image: "Image") -> str:
        image.thumbnail((side, side))
        return _data_url(ImageOps.exif_transpose(image).convert("RGBA"), side)

    return _from_file(path, shrunk)


def size_of(path: Path) -> tuple[int, int] | None:
    """The width and height of a file's picture when it is turned upright."""
    return _from_file(
        path, lambda image: image.size[::-1] if image.getexif().get(_TURN) in (5, 6, 7, 8) else image.size
    )


def _from_file(path: Path, read: Callable[["Image"], Found]) -> Found | None:
    from PIL import Image

    try:
        if not path.is_file():
            return None
        with Image.open(path, formats=_FORMATS) as opened:
            return read(opened)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _data_url(image: "Image", side: int = SIDE) -> str:
    """Tiny images stay exact, and larger ones are compressed."""
    image.thumbnail((side, side))
    image.info.clear()
    saved = BytesIO()
    image.save(saved, "WEBP", lossless=max(image.size) <= 16, quality=60, method=2)
    return f"data:image/webp;base64,{base64.b64encode(saved.getvalue()).decode()}"
