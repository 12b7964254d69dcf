"""Predicts an estimator's test rows again with one feature taken from other rows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.core.batch import Prediction
from evalreport.data.splits import Fold
from evalreport.models.fitting.jobs import Matrix, Trained
from evalreport.models.outputs import Output


class FittedRerun:
    """It holds a fit for each fold."""

    def __init__(
        self,
        trained: Sequence[Trained],
        matrix: Matrix,
        columns: Mapping[str, slice],
        folds: Sequence[Fold],
        joined: Callable[[Sequence[Output]], Prediction],
    ) -> None:
        """`columns` says where each feature is in the matrix."""
        self.features, self._columns, self._joined = list(columns), columns, joined
        self._trained = trained
        self._tested = matrix.values[np.concatenate([fold.test for fold in folds])]
        self._ends = np.cumsum([len(fold.test) for fold in folds]).tolist()

    def __call__(self, feature: str | None, donors: Ints) -> Prediction:
        values = self._tested
        if feature is not None and isinstance(values, np.ndarray):
            values = values.copy()
            values[:, self._columns[feature]] = values[donors, self._columns[feature]]
        elif feature is not None and isinstance(values, pl.DataFrame):
            values = values.with_columns(values[feature].gather(donors))
        elif feature is not None:
            values = values[donors]
        spans = zip(self._trained, [0, *self._ends], self._ends, strict=False)
        return self._joined([trained.predict(values[start:end]) for trained, start, end in spans])
