"""The newest periods of a dataset, when `time.last` keeps only those."""

from dataclasses import dataclass

import numpy as np

from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.slices import Axis


@dataclass(frozen=True)
class Window:
    axis: Axis
    days: frozenset[str | None]
    """As the column writes them."""

    def rows(self, chunk: Chunk) -> Chunk:
        inside = self.axis.factor(chunk).among(self.days)
        return chunk if inside.all() else chunk.take(np.flatnonzero(inside))
