"""Whether a model's score columns hold probabilities, and the range that their values are held to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.rows.task_rows import TaskRows
from evalreport.models.outputs import Scale

DEFAULT_THRESHOLD = 0.5
NO_THRESHOLD = "Its scores are not between 0 and 1, so it has no labels until it is given a `threshold`."
_TOLERANCE = 0.001


@dataclass(frozen=True)
class ScoreRange:
    scale: Scale
    limits: tuple[float, float] | None = None
    """What to clip the scores to, if any lie outside."""
    extent: tuple[float, float] = (0, 1)

    def clipped(self, scores: Floats) -> Floats:
        return scores if self.limits is None else scores.clip(*self.limits)

    def check_threshold(self, threshold: float, where: str) -> None:
        if self.scale == "probabilities" and not 0 <= threshold <= 1:
            raise RefusedError(
                f"{where}: the scores lie between 0 and 1, and the `threshold` of {threshold:g} does not. Give it on "
                "the scores' scale."
            )

    def warnings(self, model: str) -> Iterator[str]:
        low, high = self.extent
        if self.limits and self.scale == "probabilities":
            outside = high if high > 1 else low
            yield f"model '{model}' has probabilities just outside 0 to 1, such as {outside:.10g}. They are clipped."
        elif self.limits:
            yield f"model '{model}' has infinite scores. They rank above or below all the others."


def score_range(rows: TaskRows, columns: Sequence[Column], thresholds: Iterable[float]) -> ScoreRange:
    if not columns:
        return ScoreRange("none")
    lows, highs = zip(*(rows.scan.extents[column] for column in columns), strict=True)
    low, high = extent = min(lows), max(highs)
    if np.isinf(extent).any():
        # Finite stand-ins beyond every other score keep the ranking, and can be binned and drawn.
        finite = np.concatenate([[0.0, *thresholds], *rows.map(partial(_finite_ends, columns))])
        gap = max(1.0, float(np.abs(finite).max()) / 10)
        return ScoreRange("margins", (float(finite.min()) - gap, float(finite.max()) + gap), extent)
    # Relative to the highest score, so that margins which are all tiny keep their order.
    if low >= -_TOLERANCE * min(high, 1) and high <= 1 + _TOLERANCE:
        return ScoreRange("probabilities", (0, 1) if low < 0 or high > 1 else None, extent)
    return ScoreRange("margins", None, extent)


def _finite_ends(columns: Sequence[Column], chunk: Chunk) -> list[float]:
    finite = (values[np.isfinite(values)] for values in map(chunk.numbers, columns))
    return [float(end) for values in finite for end in (values.min(initial=0), values.max(initial=0))]
