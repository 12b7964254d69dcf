"""COCO's files, and tables with a row for each box. Only predictions have scores."""

from collections.abc import Sequence

from evalreport.guessing.files import DataFile
from evalreport.guessing.tools import Keys, Tool
from evalreport.kinds.detection.reading.coco import is_coco_annotations, is_coco_results

_NEEDS = "one {} of true boxes, and one of scored boxes for each detector"
_BOXES = (
    ("xyxy", ["x1", "y1", "x2", "y2"]),
    ("xyxy", ["xmin", "ymin", "xmax", "ymax"]),
    ("xyxy", ["x_min", "y_min", "x_max", "y_max"]),
    ("xywh", ["left", "top", "width", "height"]),
    ("cxcywh", ["cx", "cy", "w", "h"]),
)
_IMAGES = ("image", "image_id", "file_name", "filename", "file", "frame")
_CLASSES = ("label", "class", "category", "category_id", "class_id", "name")
_SCORES = ("score", "confidence", "conf")


class Coco(Tool):
    name = "COCO"

    def recognises(self, file: DataFile) -> bool:
        return is_coco_annotations(file.file, file.options) or is_coco_results(file.file, file.options)

    def draft(self, files: Sequence[DataFile]) -> Keys:
        self.require(files)
        results = [file for file in files if is_coco_results(file.file, file.options)]
        return self.against(
            [one for one in files if one not in results], results, _NEEDS.format("file"), task="detection"
        )


class BoxTables(Tool):
    name = "tables of boxes"

    def recognises(self, file: DataFile) -> bool:
        return bool(_box(file) and _first(file, _IMAGES) and _first(file, _CLASSES))

    def draft(self, files: Sequence[DataFile]) -> Keys:
        self.require(files)
        scored = [file for file in files if _first(file, _SCORES)]
        truths = [file for file in files if file not in scored]
        config = self.against(truths, scored, _NEEDS.format("table"), task="detection")
        config["datasets"][""] |= {
            "id": _first(truths[0], _IMAGES),
            "target": _first(truths[0], _CLASSES),
            "box": _box(truths[0]),
        }
        for file in scored:
            config["models"][file.name] |= {
                "prediction": _first(file, _CLASSES),
                "score": _first(file, _SCORES),
                "box": _box(file),
            }
        return config


def _first(file: DataFile, names: Sequence[str]) -> str | None:
    return next((name for name in names if file.has(name)), None)


def _box(file: DataFile) -> Keys | None:
    return next(({order: names} for order, names in _BOXES if file.has(*names)), None)
