"""Whether a model's score columns hold probabilities, and the range that their values are held to."""

from collections.abc import Collection, Iterable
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

    def scores(self, chunk: Chunk, column: Column) -> Floats:
        return chunk.numbers(column) if self.limits is None else chunk.numbers(column).clip(*self.limits)


def score_range(rows: TaskRows, model: str, columns: Collection[Column]) -> ScoreRange:
    if not columns:
        return ScoreRange("none")
    lows, highs = zip(*(rows.scan.extents[column] for column in columns), strict=True)
    low, high, warn = min(lows), max(highs), rows.dataset.warnings.append
    if np.isinf([low, high]).any():
        warn(f"model '{model}' has infinite scores. They rank above or below all the others.")
        # Finite stand-ins beyond every other score and threshold keep the ranking, and can be binned and drawn.
        given = rows.dataset.layout.config.models[model].thresholds or 0
        thresholds = list(given.values()) if isinstance(given, dict) else [given]
        finite = np.concatenate([thresholds, *rows.map(partial(_finite_ends, columns))])
        gap = max(1.0, float(np.abs(finite).max()) / 10)
        return ScoreRange("margins", (float(finite.min()) - gap, float(finite.max()) + gap))
    if low >= 0 and high <= 1:
        return ScoreRange("probabilities")
    # Relative to the highest score, so that margins which are all tiny keep their order.
    if low < -_TOLERANCE * min(high, 1) or high > 1 + _TOLERANCE:
        return ScoreRange("margins")
    outside = high if high > 1 else low
    warn(f"model '{model}' has probabilities just outside 0 to 1, such as {outside:.10g}. They are clipped.")
    return ScoreRange("probabilities", (0, 1))


def _finite_ends(columns: Iterable[Column], chunk: Chunk) -> list[float]:
    finite = (values[np.isfinite(values)] for values in map(chunk.numbers, columns))
    return [float(end) for values in finite for end in (values.min(initial=0), values.max(initial=0))]


def check_threshold(threshold: float, scale: Scale, where: str) -> None:
    if scale == "probabilities" and not 0 <= threshold <= 1:
        raise RefusedError(
            f"{where}: the scores lie between 0 and 1, and the `threshold` of {threshold:g} does not. Give it on "
            "the scores' scale."
        )
