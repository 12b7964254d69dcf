"""COCO's files of annotations and of results."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from typing import Any

import numpy as np
import polars as pl

from evalreport import RefusedError, Sources, listed
from evalreport.config.schema import ReadOptions
from evalreport.data.spelling import canonical, natural_order
from evalreport.data.tables.file import File
from evalreport.data.tables.text_files import BLOCK_SIZE, open_text
from evalreport.kinds.detection.reading.listing import ONLY_BOXES, Annotations, Listing, names_of

_PEEKED = 100_000
_BYTES_FOR_A_CHARACTER = 6
_NAMES = {"image_id": pl.String(), "category_id": pl.String(), "bbox": pl.List(pl.Float64)}
_RESULT = _NAMES | {"score": pl.Float64()}
_ANNOTATION = _NAMES | {"area": pl.Float64(), "iscrowd": pl.Float64()}


def _start(file: File, read: ReadOptions | None) -> str:
    if ".json" in map(str.lower, file.path.suffixes[-2:]):
        with suppress(RefusedError), open_text(file, read or ReadOptions()) as text:
            return text.characters(_PEEKED).lstrip()
    return ""


def is_coco_annotations(file: File, read: ReadOptions | None = None) -> bool:
    """Whether a file starts as COCO's annotations do."""
    start = _start(file, read)
    parts = re.findall(r'"(images|annotations|categories)"\s*:\s*\[', start)
    marks = re.search(r'"(bbox|file_name|iscrowd|category_id|supercategory)"\s*:', start)
    is_lines = re.match(r"[^\n]*\}\s*\n\s*\{", start)
    return start.startswith("{") and not is_lines and (len({*parts}) == 3 or bool(parts and marks))


def is_coco_results(file: File, read: ReadOptions | None = None) -> bool:
    """Whether a file starts as COCO's list of detections does."""
    start = _start(file, read)
    return start.startswith("[") and all(f'"{key}"' in start for key in ("image_id", "category_id", "score"))


def read_annotations(file: File, read: ReadOptions, order: str, sources: Sources) -> Annotations:
    document = _parsed(file, _text(file, read, sources))
    images, categories, boxes = (_entries(file, document, part) for part in ("images", "categories", "annotations"))
    keys, codes = _ids(file, images, "image"), _ids(file, categories, "category")
    names = [canonical(str(one.get("name") or code)) for one, code in zip(categories, codes, strict=True)]
    repeated = {name for name, times in Counter(names).items() if times > 1}
    named = {code: f"{name} ({code})" if name in repeated else name for code, name in zip(codes, names, strict=True)}
    fields = dict.fromkeys(
        key for image in images for key, value in image.items() if not isinstance(value, list | dict)
    )
    frame = pl.DataFrame([_column(key, images) for key in fields])
    sizes = np.array([_column(side, images, pl.Float64()).to_numpy() for side in ("width", "height")])
    return Annotations(
        _listing(file, _frame(file, boxes, _ANNOTATION), order, "annotation"),
        frame,
        keys,
        [str(image.get("file_name") or "") for image in images],
        sizes if (sizes > 0).all() else None,
        {code: named[code] for code in sorted(named, key=natural_order)},
    )


def read_results(file: File, read: ReadOptions, order: str, sources: Sources) -> Listing:
    text = _text(file, read, sources)
    # Python's parser is slower, but it takes the NaN that Python writes, and knows where a fault is.
    with suppress(pl.exceptions.PolarsError):
        if re.match(r"\s*\[", text) and not (frame := pl.read_json(StringIO(text), schema=_RESULT))["bbox"].has_nulls():
            return _listing(file, frame, order, "detection")
    document = _parsed(file, text)
    entries = _entries(file, {"annotations": document} if isinstance(document, list) else document, "annotations")
    return _listing(file, _frame(file, entries, _RESULT), order, "detection")


def _text(file: File, read: ReadOptions, sources: Sources) -> str:
    blocks: list[str] = []
    with open_text(file, read) as text:
        while block := text.characters(BLOCK_SIZE):
            sources.hold(file.name, len(block) * _BYTES_FOR_A_CHARACTER)
            blocks.append(block)
    return "".join(blocks)


def _parsed(file: File, text: str) -> Any:
    def without_outline(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"segmentation": True} if entry.get("segmentation") else entry

    try:
        return json.loads(text, object_hook=without_outline)
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"{file.name} is not valid JSON ({error}). If it is truncated, export it again.") from None


def _entries(file: File, document: Any, part: str) -> list[dict[str, Any]]:
    entries = document.get(part) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise RefusedError(f"{file.name} has no list of `{part}`, as a COCO file does. For a table, set `box`.")
    return entries


def _ids(file: File, entries: Sequence[dict[str, Any]], noun: str) -> list[str]:
    if not entries or any(entry.get("id") is None for entry in entries):
        raise RefusedError(f"{file.name} must list each {noun}, with its `id`.")
    ids = [canonical(str(entry["id"])) for entry in entries]
    if repeated := [one for one, times in Counter(ids).items() if times > 1]:
        raise RefusedError(f"{file.name} has the {noun} id {listed(repeated, 3)} more than once.")
    return ids


def _column(key: str, entries: Sequence[dict[str, Any]], dtype: pl.DataType | None = None) -> pl.Series:
    column = _series([entry.get(key) for entry in entries]).alias(key)
    return column if dtype is None else column.cast(dtype, strict=False)


def _series(values: list[Any]) -> pl.Series:
    return pl.Series([None if type(value) in (list, dict) else value for value in values], strict=False)


def _frame(file: File, entries: Sequence[dict[str, Any]], schema: dict[str, pl.DataType]) -> pl.DataFrame:
    for key, noun in (("keypoints", "keypoints"), ("segmentation", "masks"), ("segments_info", "panoptic masks")):
        if any(entry.get(key) and not entry.get("bbox") for entry in entries):
            raise RefusedError(f"{file.name} holds {noun} under `{key}`, without a `bbox`. {ONLY_BOXES}")
    boxes = [box if isinstance(box := entry.get("bbox"), list) and len(box) == 4 else [None] * 4 for entry in entries]
    numbers = _series([number for box in boxes for number in box]).cast(pl.Float64, strict=False)
    bbox = pl.Series("bbox", numbers.to_numpy().reshape(-1, 4)).cast(schema["bbox"])
    return pl.DataFrame([bbox, *(_column(key, entries, dtype) for key, dtype in schema.items() if key != "bbox")])


def _listing(file: File, frame: pl.DataFrame, order: str, noun: str) -> Listing:
    boxes = frame["bbox"]
    numbers = np.array([boxes.list.get(place, null_on_oob=True).to_numpy() for place in range(4)])
    numbers[:, (boxes.list.len() != 4).to_numpy()] = np.nan
    more = {key: frame[key].to_numpy() for key in ("score", "area") if key in frame}
    return Listing(
        file.name,
        names_of(frame["image_id"]),
        names_of(frame["category_id"]),
        numbers,
        order,
        lambda place: f"{file.name}, {noun} {place + 1:,}",
        crowd=(frame["iscrowd"].fill_null(0) != 0).to_numpy() if "iscrowd" in frame else None,
        score=more.get("score"),
        area=more.get("area"),
    )
