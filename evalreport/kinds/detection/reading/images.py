"""Brings the annotations and each model's detections together, in one row for each image."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, TypeVar

import numpy as np
import polars as pl

from evalreport import Ints, RefusedError, Sources, UnitTable, counted, listed
from evalreport.data.spelling import canonical, natural_order
from evalreport.kinds.detection.boxes import Boxes, Detections, TrueBoxes
from evalreport.kinds.detection.keys import DetectorKeys
from evalreport.kinds.detection.reading import fit
from evalreport.kinds.detection.reading.files import annotations_of, detections_of, image_folder_of
from evalreport.kinds.detection.reading.listing import Annotations, Listing
from evalreport.kinds.matching.classes import settle_classes

Some = TypeVar("Some", bound=Boxes)
_TRUTH, _PICTURE = "true boxes", "image file"
_PEEKED = 100


def image_table(sources: Sources) -> UnitTable:
    """The images are in the order of their ids, by which pycocotools ranks equal scores."""
    with ThreadPoolExecutor(1) as thread:  # polars parses the detections without the interpreter's lock
        reading = thread.submit(lambda: list(detections_of(sources)))
        spec, annotations, models = sources.dataset, annotations_of(sources), reading.result()
    joiner = _Joiner(sources, annotations, models)
    truth, warnings = joiner.truth(), []
    if left_out := len(annotations.boxes.label.codes) - len(truth.label):
        warnings.append(f"`classes` leaves out {counted(left_out, 'true box', 'true boxes')} of other classes.")
    columns, specs = {_TRUTH: truth.as_lists()}, {}
    for name, entry, listing in models:
        detections = joiner.detections(entry, listing, truth)
        fit.require_fit(truth, detections, (annotations.boxes, listing), joiner.classes, sources.where(model=entry))
        bare = int(np.count_nonzero(truth.counts * (detections.counts == 0)))
        if len(detections.label) and 2 * bare > np.count_nonzero(truth.counts) and not spec.filter:
            warnings.append(f"model '{name}' has no detection in {counted(bare, 'image')} with objects.")
        columns[f"boxes of {name}"] = detections.as_lists()
        unused = dict.fromkeys(["path", "read", "score", "by", "box", "class_names"])
        specs[name] = sources.models[entry].with_keys(**unused, prediction=f"boxes of {name}")
    images, keys = annotations.images[joiner.order], dict[str, Any].fromkeys(["read", "box", "crowd", "image_folder"])
    if not spec.id_columns and "id" in images.columns:
        keys["id"] = "id"
    elif spec.id == "image_id" and spec.id not in images.columns:
        columns[spec.id] = images["id"]
    if spec.image and spec.image.column in images.columns and (folder := image_folder_of(sources)):
        columns[_PICTURE] = pl.Series([str(folder / str(name)) for name in images[spec.image.column]])
        keys["image"] = {"column": _PICTURE}
    fields = {"classes": joiner.classes, "details": {"in_pixels": joiner.in_pixels}}
    dataset = spec.with_keys(**keys, target=_TRUTH)
    return UnitTable(images.with_columns(**columns), dataset, specs, fields, warnings=warnings)


@dataclass(frozen=True)
class _Joiner:
    """Looks up the images and the classes that the files name."""

    sources: Sources
    annotations: Annotations
    models: Sequence[tuple[str, str, Listing]]

    @cached_property
    def order(self) -> Ints:
        keys = self.annotations.keys
        return np.array(sorted(range(len(keys)), key=lambda place: natural_order(keys[place])))

    @cached_property
    def in_pixels(self) -> bool:
        return self.annotations.sizes is not None or not self.annotations.boxes.is_relative

    @cached_property
    def categories(self) -> Mapping[str, str]:
        """Where the files do not name the numbers of the classes, `classes` may."""
        declared, true = self.sources.dataset.classes or (), self.annotations.boxes.label.counts
        are_numbers = all(label.isdecimal() for label in true) and not true.keys() & {*declared}
        return self.annotations.categories or {str(at): name for at, name in enumerate(declared) if are_numbers}

    @cached_property
    def classes(self) -> tuple[str, ...]:
        renamed = self.sources.dataset.labels
        found = {renamed.get(name, name) for name in self.categories.values()}
        for entry, listing in [(None, self.annotations.boxes), *(model[1:] for model in self.models)]:
            found.update(self._class_names(entry, listing).values())
        return settle_classes(self.sources.where(), self.sources.dataset.classes, found)

    def truth(self) -> TrueBoxes:
        listing, sizes = self.annotations.boxes, self.annotations.sizes
        crowd = np.zeros(len(listing.label.codes), bool) if listing.crowd is None else listing.crowd
        truth = self._boxes(TrueBoxes, None, listing, crowd, by_file=False)
        if sizes is not None and not listing.is_yolo:
            fit.require_inside(truth, listing, sizes[:, self.order], self.sources.where())
        return truth

    def detections(self, entry: str, listing: Listing, truth: TrueBoxes) -> Detections:
        true, scales = self.annotations.boxes, listing.is_yolo or self.annotations.boxes.is_yolo
        if listing.is_relative != true.is_relative and not (scales and self.annotations.sizes is not None):
            relative, pixels = (listing, true) if listing.is_relative else (true, listing)
            advice = "Set `image_folder` so that the sizes are known" if true.is_yolo else "Write both in pixels"
            if pixels.numbers.size:
                raise RefusedError(
                    f"{self.sources.where(model=entry)}: the boxes of {relative.name} are normalised, in shares of "
                    f"the image's size, but those of {pixels.name} are in pixels. {advice}."
                )
        ours, theirs = self._class_names(None, true).values(), self._class_names(entry, listing).values()
        if (
            ours
            and theirs
            and {*map(str.isdecimal, ours)}.isdisjoint(map(str.isdecimal, theirs))
            and not self.categories
        ):
            raise RefusedError(
                f"{self.sources.where(model=entry)}: {listing.name} has the classes {listed(theirs, 3)}, but "
                f"{true.name} has {listed(ours, 3)}. Name the numbers with the model's `class_names`, or with `labels`."
            )
        # 7.jpg need not have the id 7. YOLO's folders go by file, and so does Ultralytics in its COCO results.
        found = self._boxes(Detections, entry, listing, listing.score, by_file=listing.is_yolo)
        pairs = zip(self.annotations.file_names[:_PEEKED], self.annotations.keys, strict=False)
        if not listing.is_yolo and any((stem := _stem(file)).isdecimal() and stem != key for file, key in pairs):
            other = self._boxes(Detections, entry, listing, listing.score, by_file=True)
            return other if fit.fits_far_better(truth, other, found) else found
        return found

    def _boxes(self, kind: type[Some], entry: str | None, listing: Listing, last: Any, by_file: bool) -> Some:
        image, sizes, xywh = self._images(entry, listing, by_file), self.annotations.sizes, listing.xywh
        places = {name: place for place, name in enumerate(self.classes)}
        names = self._class_names(entry, listing)
        label = np.array([places.get(names.get(one, ""), -1) for one in listing.label.values], np.int32)
        label = label[listing.label.codes]
        if sizes is not None and listing.is_relative and (listing.is_yolo or self.annotations.boxes.is_yolo):
            xywh = xywh * np.tile(sizes[:, self.order[image]], (2, 1))
        area = xywh[2] * xywh[3]
        area = area if listing.area is None else np.where(listing.area >= 0, listing.area, area)
        kept = np.flatnonzero(label >= 0)
        kept = kept[np.argsort(image[kept], kind="stable")]
        counts = np.bincount(image[kept], minlength=len(self.order))
        columns: list[Any] = [label, *xywh, area, last]
        return kind(len(places), counts, *(column[kept] for column in columns))

    def _images(self, entry: str | None, listing: Listing, by_file: bool) -> Ints:
        """Each box's place among the sorted images. A model may name them by id or by file."""
        named, best = listing.image.counts.keys(), dict[str, int]()
        ids, files = self.annotations.keys, self.annotations.file_names
        for known in filter(any, (files, ids) if by_file else (ids, files)):
            for ours, theirs in _SPELLINGS:
                places = {ours(known[at]): place for place, at in enumerate(self.order.tolist())}
                found = {name: places[spelt] for name in named if (spelt := theirs(name)) in places}
                is_one_to_one = len(places) == len(self.order) and len({*found.values()}) == len(found)
                if is_one_to_one and len(best := max(best, found, key=len)) == len(named):
                    return np.array([best.get(name, 0) for name in listing.image.values], np.intp)[listing.image.codes]
        true, strays = self.annotations.boxes, [name for name in named if name not in best]
        advice = "Use the annotations that these detections were made for."
        if not self.annotations.categories or true.is_yolo:
            advice += (
                f" An image without objects needs {'an empty file' if true.is_yolo else 'a row with an empty box'}."
            )
        raise RefusedError(
            f"{self.sources.where(model=entry)}: {listing.name} has boxes for the image {listed(strays, 3)}, but the "
            f"images of {true.name} are {listed(self.annotations.keys, 3)}.{f' {advice}' if entry else ''}"
        )

    def _class_names(self, entry: str | None, listing: Listing) -> dict[str, str]:
        """For each of the file's labels. YOLO numbers COCO's categories from 0, without their gaps."""
        spec, categories = self.sources.dataset, self.categories
        own = self.sources.models[entry].keys_of(DetectorKeys).class_names if entry else {}
        if listing.is_yolo and not self.annotations.boxes.is_yolo and self.annotations.categories:
            categories = {str(number): name for number, name in enumerate(categories.values())}
        given = {label: (own or categories).get(label, label) for label in listing.label.counts}
        names = {label: spec.labels.get(name, name) for label, name in given.items()}
        known = {spec.labels.get(name, name) for name in categories.values()}
        strays = sorted((label for label, name in names.items() if name not in known), key=natural_order)
        if categories and strays and not (entry and spec.classes and self.annotations.categories):
            advice = " Name the model's ids with `class_names`, or list the classes to evaluate under `classes`."
            raise RefusedError(
                f"{self.sources.where(model=entry)}: {listing.name} has the class id {listed(strays, 3)}, but the "
                f"categories are {listed(categories, 3)}.{advice if entry else ''}"
            )
        return names


def _path(name: str) -> str:
    return canonical(name.replace("\\", "/"))


def _file(name: str) -> str:
    """Without its folder. COCO's image 139 is in the file 000000000139.jpg."""
    name = canonical(_path(name).rpartition("/")[2])
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _stem(name: str) -> str:
    return _file(PurePosixPath(_path(name)).stem)


_SPELLINGS: Sequence[tuple[Callable[[str], str], ...]] = (
    (str, str),
    (_path, _path),
    (_stem, _file),
    (_file, _file),
)
"""Of the annotations' name for an image, and of a model's."""
