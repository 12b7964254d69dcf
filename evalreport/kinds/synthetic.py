"""Made-up rows from which the kinds build their examples."""

from collections.abc import Sequence

import numpy as np

from evalreport.common.arrays import Floats, Ints


def overlapping_classes(rows: int, classes: Sequence[str]) -> tuple[Ints, Floats, dict[str, Floats]]:
    """Each row's class, and its features as a matrix and by name: one for each class, which is higher in that class."""
    random, size = np.random.default_rng(1), len(classes)
    truth = random.integers(size, size=rows)
    features = random.normal(size=(rows, size)) + 1.5 * np.eye(size)[truth]
    return truth, features, {f"x{index}": column for index, column in enumerate(features.T)}
