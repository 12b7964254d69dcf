"""Object detection as a kind of task."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport import Batch, Cells, Model, Sources, Task, UnitTable
from evalreport.feeds.kind import Example, Shown, TaskKind
from evalreport.kinds.detection.boxes import MOST_DETECTIONS, Boxes, Detections, TrueBoxes, match_boxes
from evalreport.kinds.detection.keys import AnnotationKeys, DetectorKeys
from evalreport.kinds.matching.items import as_lists


class Detection(TaskKind):
    name, unit, units, model_noun = "detection", "image", "images", "detector"
    order = 6
    dataset_keys, model_keys = AnnotationKeys, DetectorKeys
    shared_keys = ("prediction", "score")
    group_metrics = ("map",)

    def unit_table(self, sources: Sources) -> UnitTable | None:
        spec = sources.dataset
        if not (spec.task or spec.keys_of(AnnotationKeys).box):
            if spec.target_spec or len(spec.path) != 1 or ".json" not in spec.path[0].lower():
                return None
            from evalreport.kinds.detection.reading.coco import is_coco_annotations

            if not any(is_coco_annotations(file, spec.read) for file in sources.files()[:1]):
                return None
        from evalreport.kinds.detection.reading.images import image_table

        return image_table(sources)

    def truth(self, cells: Cells) -> TrueBoxes:
        return TrueBoxes.of_lists(cells["target"], len(cells.settled["classes"]))

    def prediction(self, cells: Cells) -> Detections:
        return Detections.of_lists(cells["prediction"], len(cells.settled["classes"]))

    def default_metrics(self, task: Task) -> list[Any]:
        by_size = ["map_small", "map_medium", "map_large"] * task.details["in_pixels"]
        return ["map", "map_50", "map_75", *by_size, "mar@100"]

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """The loss is the number of objects that no detection finds at an IoU of 0.5."""
        truth, detections, classes = batch.target, batch.predictions[model.name].values, batch.task.classes
        found = match_boxes(truth, detections.ranked(MOST_DETECTIONS))[2] & 1 == 1
        loss = truth.only(~found & ~truth.crowd).counts.astype(float)
        return {"truth": truth.as_lists(classes), "prediction": detections.as_lists(classes), "loss": loss}

    def facts(self, view: Shown) -> Mapping[str, str]:
        return {"Matching": "boxes, by COCO's rules"}

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        from evalreport.kinds.detection.synthetic import detect, scenes

        def columns(name: str, boxes: Boxes) -> dict[str, pl.Series]:
            numbers = pl.Series(np.column_stack([boxes.x, boxes.y, boxes.width, boxes.height])).arr.to_list()
            items = {"class": pl.Series(classes).gather(boxes.label), "box": numbers}
            items |= {"score": pl.Series(boxes.score)} if isinstance(boxes, Detections) else {}
            return {f"{name}_{key}": as_lists(column, boxes.counts) for key, column in items.items()}

        truth = scenes(random := np.random.default_rng(0), rows, len(classes), objects=2)
        table, models = columns("true", truth), {}
        for name, skill in (("model", 1), ("rival", 0)):
            table |= columns(name, detect(random, truth, skill, false=2))
            models[name] = {"prediction": f"{name}_class", "score": f"{name}_score", "box": {"xywh": f"{name}_box"}}
        dataset = {"task": self.name, "target": "true_class", "box": {"xywh": "true_box"}}
        return Example(pl.DataFrame(table), dataset, models)
