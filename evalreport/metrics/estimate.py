"""What a metric is given, and what it gives back, for one model on one set of rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.core.task import Model, Task
from evalreport.metrics.classical import Classical
from evalreport.statistics.bayesian_bootstrap import NoIntervalError, Resampler
from evalreport.statistics.census import Population
from evalreport.statistics.ordered import OrderedValues

OVERALL = -1
NEEDS_REFITTING = "no interval: the clusters were chosen to suit these rows, so an honest one would need refitting"


@dataclass(frozen=True)
class MetricSetup:
    """What all the metrics of a task are computed for."""

    task: Task
    seed: int = 0
    classical: bool = False
    """Whether textbook intervals and tests are wanted, and valid for these rows."""


@dataclass(frozen=True)
class Context:
    setup: MetricSetup
    model: Model
    population: Population
    resampler: Resampler | None


@dataclass(frozen=True)
class Stack:
    """Tallies of one statistic and one `layout`, from several slices or models, so that one call serves them all.

    Their values have an axis for the tallies in front, unless there is only one. Their replicates share the front
    axis, one tally's after another's.
    """

    tallies: Sequence[Any]
    contexts: Sequence[Context]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the values' front axis."""
        return (len(self.tallies),) if len(self.tallies) > 1 else ()

    @cached_property
    def resamplers(self) -> list[Resampler]:
        """Empty if no intervals are wanted."""
        return [context.resampler for context in self.contexts if context.resampler]

    @cached_property
    def joined(self) -> Any:
        """What the tallies' own `join` makes of them. The metrics share its replicates."""
        return self.tallies[0].join(self.tallies, self.resamplers)

    def values(self, computed: Floats) -> Floats:
        """Always with an axis for the tallies."""
        return computed if self.shape else computed[None]

    def replicates(self, compute: Callable[[], Floats]) -> Sequence[Any]:
        """Each tally's, or None for each if no intervals are wanted."""
        if not self.resamplers:
            return [None] * len(self.tallies)
        drawn, step = compute(), self.resamplers[0].replicates
        return [drawn[start : start + step] for start in range(0, len(drawn), step)]


@dataclass(frozen=True)
class Estimate:
    """Columns of results: the overall value first, then any classes in order."""

    classes: Ints
    value: Floats
    """NaN where undefined."""
    replicates: Floats | None = None
    """Replicates by columns."""
    bias: float = 0.0
    """How far the overall value probably overshoots. Its interval is widened by this on the other side."""
    notes: Mapping[int, str] = field(default_factory=dict)
    classical: Mapping[int, Classical] = field(default_factory=dict)
    margins: Mapping[int, Sequence[float]] = field(default_factory=dict)
    """By class, what to add below and above its interval, for a bias or for rows that resampling cannot show."""
    population: Population | None = None
    """The units that it was computed from, if they are fewer than the rows. They set its degrees of freedom."""
    is_share: bool = False
    """Whether the data keeps it between 0 and 1, whatever the metric's bounds, as yes-or-no grades do a mean."""

    @classmethod
    def overall(cls, value: float, replicates: Floats | None = None, note: str | None = None) -> "Estimate":
        columns = None if replicates is None else replicates[:, None]
        return cls(np.array([OVERALL]), np.array([value], dtype=float), columns, 0.0, {OVERALL: note} if note else {})

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        return cls.overall(np.nan, note=reason)

    def noting(self, note: str | None) -> "Estimate":
        """With a further note on the overall value."""
        if not note:
            return self
        return replace(self, notes={**self.notes, OVERALL: join_notes(self.notes.get(OVERALL), note) or note})

    def with_margins(self, below: float, above: float = 0) -> "Estimate":
        return replace(self, margins={OVERALL: (below, above)})

    def recentred(self, bias_factor: float = 1) -> "Estimate":
        """For an overall value that resampling shifts: move the replicates back, and take the shift as its bias."""
        if self.replicates is None or not (defined := np.isfinite(self.replicates[:, 0])).any():
            return self
        shift = self.replicates[defined, 0].mean() - self.value[0]
        replicates = self.replicates.copy()
        replicates[:, 0] -= shift
        return replace(self, replicates=replicates, bias=float(bias_factor * shift))

    def with_classes(self, by_class: "Estimate") -> "Estimate":
        both = None
        if self.replicates is not None and by_class.replicates is not None:
            both = np.concatenate([self.replicates.T, by_class.replicates.T]).T
        return replace(
            self,
            classes=np.concatenate([self.classes, by_class.classes]),
            value=np.concatenate([self.value, by_class.value]),
            replicates=both,
            notes={**by_class.notes, **self.notes},
            classical={**by_class.classical, **self.classical},
            margins={**by_class.margins, **self.margins},
        )


def join_notes(*notes: str | None) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, notes))) or None


def numbers(computed: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """What `compute` returned, with NaN for infinity. A formula that mixed up the axes is caught here."""
    values = np.asarray(computed, dtype=float)
    if values.shape != shape:
        raise ValueError(
            f"compute returned shape {values.shape} where {shape} was expected. Its arrays may have a replicate "
            "axis in front: use numpy functions, and reduce with axis=-1."
        )
    return values.copy("K") if (finite := np.isfinite(values)).all() else np.where(finite, values, np.nan)


def estimate_whole(
    compute: Callable[[Any], ArrayLike],
    observed: Any,
    resample: Callable[[Resampler], Any],
    resampler: Resampler | None,
) -> Estimate:
    """Apply a formula with a single value to a statistic and to its replicates."""
    value = float(numbers(compute(observed), ()))
    if resampler is None or np.isnan(value):
        return Estimate.overall(value)
    try:
        return Estimate.overall(value, numbers(compute(resample(resampler)), (resampler.replicates,)))
    except NoIntervalError as reason:
        return Estimate.overall(value, note=f"no interval: {reason}")


def estimate_quantile(tally: OrderedValues, share: float, context: Context) -> Estimate:
    resample = partial(tally.resampled, share, context.population.groups)
    return estimate_whole(np.asarray, tally.quantile(share), resample, context.resampler).noting(tally.note)
