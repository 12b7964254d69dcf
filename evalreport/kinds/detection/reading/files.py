"""Chooses the reader for a dataset's annotations and for each model's detections."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evalreport.common.errors import RefusedError, no_effect
from evalreport.data.chunks.factors import Factor
from evalreport.data.columns.sources import Sources
from evalreport.data.tables.table import NoRowsError
from evalreport.kinds.detection.keys import AnnotationKeys, DetectorKeys
from evalreport.kinds.detection.reading import coco, tables, yolo
from evalreport.kinds.detection.reading.listing import Annotations, Listing

_A_TABLE = "as in `box: {xyxy: [x1, y1, x2, y2]}`"


def image_folder_of(sources: Sources) -> Path | None:
    if (written := sources.dataset.keys_of(AnnotationKeys).image_folder) is None:
        labels = _folder(sources, None)
        return labels and yolo.images_beside(labels.absolute())
    if not (folder := sources.config.resolve(written)).is_dir():
        raise RefusedError(f"{sources.where('image_folder')}: there is no folder {written}.")
    return folder.absolute()


def annotations_of(sources: Sources) -> Annotations:
    spec, keys = sources.dataset, sources.dataset.keys_of(AnnotationKeys)
    if keys.box and keys.box.columns:
        if not spec.target or (spec.target_spec and spec.target_spec.path):
            raise RefusedError(f"{sources.where()}: a table of boxes needs `target`, its own column of classes.")
        columns = tables.BoxColumns(spec.id_columns, spec.target, keys.box, crowd=keys.crowd)
        table = sources.table(wanted=[*columns.id, *columns.of_boxes])
        named = [*sources.mentioned, spec.image.column if spec.image else None]
        named += [column for model in sources.models.values() for column in model.measures.values()]
        return tables.read_truth(sources, table, columns, [name for name in named if name and table.find(name)])
    folder = _folder(sources, None)
    files = [] if folder else sources.files()
    if not folder and (len(files) != 1 or ".json" not in files[0].path.name.lower() or spec.target_spec):
        raise RefusedError(
            f"{sources.where()}: boxes come in one COCO file, a folder of YOLO labels, or a table. A table needs `id`, "
            f"`target` and the columns of its boxes, {_A_TABLE}, and the others take no `target`."
        )
    for key in {"crowd", *["box"] * bool(folder)} & spec.given.keys():
        raise no_effect(sources.where(key), key, "the files' format settles it")
    if folder:
        return yolo.read_labels(folder, _name(sources, None), image_folder_of(sources), sources)
    return coco.read_annotations(files[0], spec.read, keys.box.order if keys.box else "xywh", sources)


def detections_of(sources: Sources) -> Iterator[tuple[str, str, Listing]]:
    """Each model's name, its entry in the config, and its boxes."""
    for entry, spec in sources.models.items():
        box, where = spec.keys_of(DetectorKeys).box, sources.where(model=entry)
        if spec.score:
            yield from _of_table(sources, entry)
        elif not spec.path or spec.prediction_columns or spec.by or (box and box.columns):
            raise RefusedError(
                f"{where}: a detector is given by the `path` of its COCO results or YOLO labels, or by a table with "
                "`score`, `prediction` and `box`. It cannot be fitted or called."
            )
        elif folder := _folder(sources, entry):
            if box:
                raise no_effect(sources.where("box", model=entry), "box", "YOLO's format settles it")
            yield entry, entry, yolo.read_predictions(folder, _name(sources, entry), sources)
        elif len(files := sources.files(entry)) == 1 and ".json" in map(str.lower, files[0].path.suffixes):
            yield entry, entry, coco.read_results(files[0], spec.read, box.order if box else "xywh", sources)
        else:
            raise RefusedError(f"{where}: a table of detections needs `score`, the column of their scores.")


def _of_table(sources: Sources, entry: str) -> Iterator[tuple[str, str, Listing]]:
    """In a file of its own, a model's columns are by default named as the dataset's are, or else as COCO's."""
    dataset, spec, where = sources.dataset, sources.models[entry], sources.where(model=entry)
    box, label = spec.keys_of(DetectorKeys).box, spec.prediction
    true = dataset.keys_of(AnnotationKeys).box
    if spec.path and true and true.columns:
        box, label = true if box is None else box._replace(columns=box.columns or true.columns), label or dataset.target
    if not (box and box.columns and label):
        raise RefusedError(
            f"{where}: model '{entry}' needs `prediction`, its column of classes, and `box`, {_A_TABLE}."
        )
    ids = dataset.id_columns or ["image_id"] * (not dataset.target)
    if spec.path and not ids:
        raise RefusedError(f"{where}: a file of detections is joined on the image. Set `id` on '{sources.name}'.")
    if spec.by and not spec.path:
        raise RefusedError(f"{where}: with `by`, the detections need a file of their own. Name it with `path`.")
    columns = tables.BoxColumns(ids, label, box, spec.score, by=spec.by)
    table = sources.table(entry, names := [*columns.id, *columns.of_boxes, *spec.by])
    try:
        frame = tables.read_columns(sources, table, names, where)
    except NoRowsError:
        nothing = Factor[str]([], np.zeros(0, np.intp))
        yield entry, entry, Listing(table.name, nothing, nothing, np.zeros((4, 0)), box.order, str, np.zeros(0))
        return
    for member, rows in tables.members(table, frame, spec.by):
        yield entry + member, entry, tables.read_boxes(table, frame, columns, rows)


def _folder(sources: Sources, model: str | None) -> Path | None:
    """A folder on this machine that may hold YOLO labels."""
    spec = sources.models[model] if model else sources.dataset
    if len(spec.path) != 1 or (model is None and (sources.frame is not None or sources.dataset.target_spec)):
        return None
    return folder if (folder := sources.config.resolve(spec.path[0])).is_dir() else None


def _name(sources: Sources, model: str | None) -> str:
    return sources.config.hide_secrets((sources.models[model] if model else sources.dataset).path[0])
