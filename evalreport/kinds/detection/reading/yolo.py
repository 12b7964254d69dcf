"""YOLO's folders of labels: a text file for each image, with a class and a box on each line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from evalreport import Floats, RefusedError, Sources, listed
from evalreport.data.spelling import canonical
from evalreport.kinds.detection.reading.listing import ONLY_BOXES, Annotations, Listing, names_of
from evalreport.report.rows import size_of

_CLASS_LIST = "classes.txt"
_BYTES_FOR_A_CHARACTER = 12
_ENOUGH = 10
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


def images_beside(folder: Path) -> Path | None:
    """By YOLO's custom, the images of `labels/val` are in `images/val`. Some tools keep both in one folder."""
    for labels in (folder, *folder.parents):
        if labels.name == "labels" and (images := labels.with_name("images") / folder.relative_to(labels)).is_dir():
            return images
    return folder if _files(folder, _PICTURES) else None


def read_labels(folder: Path, name: str, image_folder: Path | None, sources: Sources) -> Annotations:
    """An image without a file of labels has no objects."""
    files, pictures = _files(folder, [".txt"]), _files(image_folder, _PICTURES) if image_folder else {}
    if not files:
        raise RefusedError(f"{name} has no .txt file of YOLO labels. For a table, set `box`.")
    if image_folder and (lacking := [key for key in files if key not in pictures]):
        raise RefusedError(f"{name} has labels for {listed(lacking, 3)}, but {image_folder.name} has no such image.")
    keys, names = (
        [*(pictures or files)],
        [path.relative_to(image_folder or "").as_posix() for path in pictures.values()],
    )
    images = pl.DataFrame({"id": keys} | ({"file_name": names} if names else {}))
    sizes = [size_of(path) for path in pictures.values()]
    classes = _text(listing, name).splitlines() if (listing := folder / _CLASS_LIST).is_file() else []
    return Annotations(
        _listing(files, name, sources, scored=False),
        images,
        [*map(canonical, keys)],
        names,
        np.array(sizes, float).T if sizes and all(sizes) else None,
        {str(number): canonical(line) for number, line in enumerate(classes) if line.strip()},
    )


def read_predictions(folder: Path, name: str, sources: Sources) -> Listing:
    """The score comes last, as Ultralytics writes it."""
    if not (files := _files(folder, [".txt"])) and any(folder.iterdir()):
        raise RefusedError(f"{name} has no .txt file of YOLO predictions. For a table, set `score` and `box`.")
    return _listing(files, name, sources, scored=True)


def _files(folder: Path, endings: Sequence[str]) -> dict[str, Path]:
    """By their paths within the folder, without the ending."""
    found = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in endings and path.name != _CLASS_LIST)
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in found if path.name[0] != "."}


def _text(path: Path, name: str) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8 text")
        raise RefusedError(f"{path.name} in {name} cannot be read: {reason}.") from None


def _listing(files: dict[str, Path], name: str, sources: Sources, scored: bool) -> Listing:
    sources.hold(name, _BYTES_FOR_A_CHARACTER * sum(path.stat().st_size for path in files.values() if path.exists()))
    texts = pl.Series([_text(path, name) for path in files.values()], dtype=pl.String)
    lines = pl.DataFrame({"image": pl.Series([*files], dtype=pl.String), "text": texts.str.split("\n")})
    lines = lines.with_columns(line=pl.int_ranges(1, pl.col("text").list.len() + 1)).explode("text", "line")
    lines = lines.with_columns(pl.col("text").str.extract_all(r"\S+")).filter(pl.col("text").list.len() > 0)

    def locate(place: int) -> str:
        return f"{lines['image'][place]}.txt in {name}, line {lines['line'][place]}"

    fields, wanted = lines["text"], 5 + scored
    if len(odd := (fields.list.len() != wanted).arg_true()):
        found, advice = len(fields[odd[0]]), "A line has a class, the centre's x and y, a width and a height"
        advice += ", and then a score, which Ultralytics writes with `save_conf=True`." if scored else "."
        raise RefusedError(f"{locate(odd[0])} has {found} numbers. {advice}" + f" {ONLY_BOXES}" * (found > 6))
    numbers = np.array([fields.list.get(at).cast(pl.Float64, strict=False).to_numpy() for at in range(1, wanted)])
    if len(outside := np.flatnonzero((np.abs(numbers[:4] - 0.5) > 1).any(0))):
        raise RefusedError(f"{locate(int(outside[0]))}: a YOLO box is in shares of the image's size, from 0 to 1.")
    if scored and len(fields) >= _ENOUGH and _share_outside(numbers[:4]) > 0.3 + _share_outside(numbers[1:]):
        raise RefusedError(f"{name} seems to have each score before its box. Write it last, as Ultralytics does.")
    image, label, score = names_of(lines["image"]), names_of(fields.list.first()), numbers[4] if scored else None
    return Listing(name, image, label, numbers[:4], "cxcywh", locate, score, is_yolo=True)


def _share_outside(boxes: Floats) -> float:
    return float(np.mean((np.abs(boxes[:2] - 0.5) + boxes[2:] / 2 > 0.51).any(0)))
