# True boxes in one table, and each detector's in another. COCO and YOLO files need only their `path`.
title: Street scenes
description: >-
  Two detectors are judged by COCO's mAP, by day and by night, with the score at which to cut and the causes of their
  mistakes. The data is synthetic.

datasets:                             # made up by data/make_street.py
  street:
    path: data/synthetic_street.csv   # an image without objects has a row with an empty box
    id: image
    target: label
    box: {xyxy: [x1, y1, x2, y2]}
    slices: [light]

models:
  production: {path: data/synthetic_street_production.csv, score: score}
  challenger: {path: data/synthetic_street_challenger.csv, score: score}

metrics: [map, map_50, map_small, mar@100]

report:
  examples: [image]
