"""Single rows on the page, with their pictures. This is the one place that decides what is saved of a row."""

import base64
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from pydantic_core import to_json

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.data.tables import ROW_NUMBER
from evalreport.engine.collector import Setting
from evalreport.report.section import ModelSection

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_TEXT = 240
Example = dict[str, Any]
Item = TypeVar("Item")
SIDE = 64
_TURN = 0x0112  # the EXIF tag of the orientation
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # the others are rare, and one runs Ghostscript


def rows_allowed(setting: Setting) -> bool:
    """Whether example rows may be shown at all. Their ids and texts need `config.report.shows` too."""
    return setting.config.report.examples is not False


def shown_columns(rows: Batch, setting: Setting) -> list[str]:
    """The `report.examples` columns that this dataset has."""
    present = [] if rows.columns is None else rows.columns.columns
    return [name for name in setting.config.example_columns() if name in present and name != setting.task.id]


def identities(rows: Batch, setting: Setting) -> list[str]:
    """Each row's number in the file, counted from 1, or its id if the config shows ids."""
    column = setting.task.id if setting.task.id and setting.config.report.shows(setting.task.id) else ROW_NUMBER
    if rows.columns is None or column not in rows.columns:
        return [str(position + 1) for position in rows.position]
    return [_text(value) for value in rows.columns.get_column(column)]


def described(rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
    """Each row's id, its image and the columns that the config chose."""
    names = shown_columns(rows, setting)
    carried = rows.columns_of(model.name)
    columns = [[] if carried is None else carried.get_column(name).to_list() for name in names]
    pictures = thumbnails(rows, setting)
    for place, identity in enumerate(identities(rows, setting)):
        example: Example = {"id": identity}
        if names:
            example["columns"] = [_text(column[place]) for column in columns]
        if picture := next(pictures):
            example["image"] = picture
        yield example


def examples(rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
    """Each row's id, classes, score, image and the columns that the config chose."""
    prediction = rows.predictions[model.name]
    assert rows.truth is not None and prediction.labels is not None
    for place, example in enumerate(described(rows, model, setting)):
        label = int(prediction.labels[place])
        example |= {"truth": int(rows.truth[place]), "label": label}
        if prediction.scores is not None and label < len(rows.task.classes):
            score = prediction.scores[place]
            example["score"] = float(f"{score[label] if np.ndim(score) else score:.6g}")
        elif prediction.confidence is not None:
            example["score"] = float(f"{prediction.confidence[place]:.6g}")
        yield example


def within(budget: int, found: Iterator[Item], least: int = 0) -> list[Item]:
    """The first examples, as many as fit in `budget` bytes."""
    kept: list[Item] = []
    for example in found:
        budget -= len(to_json(example))
        if budget < 0 and len(kept) >= least:
            break
        kept.append(example)
    return kept


def _text(value: object) -> str:
    text = "" if value is None else str(value)
    # A long reply has its answer at the end.
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT // 2 - 1]}…{text[-LONGEST_TEXT // 2 :]}"


class WorstRows(ModelSection):
    """The first rows of one selection, as many as the page has room for."""

    title = "Worst errors"
    order = 600
    uses_examples = True
    most = 15

    def applies(self, model: Model, setting: Setting) -> bool:
        return rows_allowed(setting) and super().applies(model, setting)

    def examples(self, rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
        return examples(rows, model, setting)

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        rows = tallies[0].rows
        kept = within(self.room(setting, 40_000, 0, 40_000), self.examples(rows, model, setting), least=3)
        return {"rows": kept, "columns": shown_columns(rows, setting)}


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


def _from_file(path: Path, read: Callable[["Image"], Item]) -> Item | None:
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
