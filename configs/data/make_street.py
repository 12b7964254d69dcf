"""Writes synthetic_street.csv and the detections of two models. The scenes and the detectors are made up."""

from pathlib import Path

import numpy as np
import polars as pl

from evalreport.kinds.detection.synthetic import detect, scenes

FILE = Path(__file__).with_name("synthetic_street.csv")
IMAGES, CLASSES = 150, np.array(["car", "person", "bicycle", "dog"])
random = np.random.default_rng(5)
truth, is_night = scenes(random, IMAGES, len(CLASSES), objects=4), random.random(IMAGES) < 0.3


def table(boxes, **more):
    corners = {"x1": boxes.x, "y1": boxes.y, "x2": boxes.x + boxes.width, "y2": boxes.y + boxes.height}
    rounded = {name: values.round().astype(int) for name, values in corners.items()}
    return pl.DataFrame({"image": boxes.unit + 1, "label": CLASSES[boxes.label], **rounded, **more})


def detector(name, by_day, by_night):
    parts = []
    for skill, night in ((by_day, False), (by_night, True)):
        boxes = detect(random, truth, skill, false=1)
        boxes = boxes.only(is_night[boxes.unit] == night)
        parts.append(table(boxes, score=boxes.score.round(3)))
    pl.concat(parts).sort("image", maintain_order=True).write_csv(FILE.with_stem(f"{FILE.stem}_{name}"))


images = pl.DataFrame({"image": np.arange(IMAGES) + 1, "light": np.where(is_night, "night", "day")})
images.join(table(truth), "image", "left", maintain_order="left_right").write_csv(FILE)
detector("production", 1.7, 0)
detector("challenger", 1.8, 1.7)
