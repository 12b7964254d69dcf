"""Made-up rows from which the kinds build their examples."""

from collections.abc import Sequence

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Kind, Task


def overlapping_classes(kind: Kind, rows: int, classes: Sequence[str]) -> tuple[Batch, Floats]:
    """Rows without a model, and their features: one for each class, which tends to be highest in that class."""
    random, size = np.random.default_rng(1), len(classes)
    truth = random.integers(size, size=rows)
    features = random.normal(size=(rows, size)) + 1.5 * np.eye(size)[truth]
    names = tuple(f"x{index}" for index in range(size))
    task = Task(
        dataset="synthetic",
        kind=kind,
        rows=rows,
        models=(),
        classes=tuple(classes),
        classes_numbered=True,
        features=names,
        target="target",
    )
    return Batch(task, np.arange(rows), {}, truth, feature_columns=tuple(features.T)), features
