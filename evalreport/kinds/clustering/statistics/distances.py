"""Euclidean distances at the speed of a matrix product, without its loss of digits for close points."""

import numpy as np

from evalreport.common.arrays import Floats

# A squared distance this small beside the squared norms has lost too many digits to cancellation.
_SUSPECT = 1e-6


class Points:
    def __init__(self, points: Floats) -> None:
        self._points = np.ascontiguousarray(points)
        centred = self._points - self._points.mean(0)
        self._norms = np.einsum("ij,ij->i", centred, centred)
        ones = np.ones(len(centred))
        self._left = np.column_stack([-2 * centred, self._norms, ones])
        self._right = np.column_stack([centred, ones, self._norms])

    def distances(self, rows: slice, columns: slice, space: Floats) -> Floats:
        """Rows by columns, written into `space`: fresh memory for each block would cost more than the sums."""
        left, right = self._left[rows], self._right[columns]
        squared = np.matmul(left, right.T, out=space[: len(left) * len(right)].reshape(len(left), len(right)))
        # Two close points have about the same norm, so the smaller block maximum bounds theirs.
        limit = _SUSPECT * min(self._norms[rows].max(), self._norms[columns].max())
        if squared.min() <= limit:
            row, column = np.nonzero(squared <= limit)
            step = max(1, (1 << 20) // self._points.shape[1])
            for start in range(0, len(row), step):
                some = slice(start, start + step)
                gaps = self._points[rows][row[some]] - self._points[columns][column[some]]
                squared[row[some], column[some]] = np.einsum("ij,ij->i", gaps, gaps)
        return np.asarray(np.sqrt(squared, out=squared))
