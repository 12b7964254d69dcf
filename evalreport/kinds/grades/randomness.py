"""Whether the rows that were checked could be a random part of all the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from evalreport import Batch, Floats, Model, Statistic, Task
from evalreport.core.batch import BUCKETS
from evalreport.statistics.base import Summable

_FALSE_REFUSALS = 1e-4
_MOST_SLICES = 500


@dataclass(frozen=True)
class Balance(Summable):
    """Traits of a row: 1, the powers of its judge's grade up to the fourth, and whether it is in each slice."""

    sums: Floats
    """For all the rows and then the checked ones, traits by buckets."""

    def imbalance(self, task: Task) -> str | None:
        """How the checked rows differ from the others, if chance cannot explain it."""
        rows, checked = self.sums[:, 0].sum(-1)
        if not 0 < checked < rows:
            return None
        labels, tests = (
            [label for place in _slicings(task) for label in task.slicings[place].labels],
            list(self._tests()),
        )
        limit = NormalDist().inv_cdf(1 - _FALSE_REFUSALS / 2 / len(tests))
        for place, (trait, variance) in enumerate(tests):
            if self._z(trait, variance) > limit:
                of_all, of_checked = trait.sum(-1) / (rows, checked)
                if place == 0:
                    return f"the judge's mean is {of_checked:.3g} on them and {of_all:.3g} on all the rows"
                if place == 1:
                    return f"the judge's variance is {of_checked:.3g} on them and {of_all:.3g} on all the rows"
                return (
                    f"{of_checked:.0%} of them are in the slice '{labels[place - 2]}', and {of_all:.0%} of all the rows"
                )
        return None

    def _tests(self) -> Iterator[tuple[Floats, float]]:
        """Each trait's sums, and its variance from row to row."""
        ones, grade, square = self.sums[:, 0], self.sums[:, 1], self.sums[:, 2]
        _, mean, second, third, fourth, *shares = self.sums[0].sum(-1) / ones[0].sum()
        variance = second - mean**2
        yield grade, variance
        central_fourth = fourth - 4 * third * mean + 6 * second * mean**2 - 3 * mean**4
        yield square - 2 * mean * grade + mean**2 * ones, central_fourth - variance**2
        for place, share in enumerate(shares, 5):
            yield self.sums[:, place], share * (1 - share)

    def _z(self, trait: Floats, variance: float) -> float:
        """Against the larger of two errors: that of a random draw of rows or groups, and that of the buckets."""
        rows, checked = self.sums[:, 0]
        share, mean = checked.sum() / rows.sum(), trait[0].sum() / rows.sum()
        if variance <= 1e-9 * mean**2:
            return 0
        excess = trait[1] - mean * checked - share * (trait[0] - mean * rows)
        drawn = variance * max(rows.sum() * share * (1 - share), np.square(checked - share * rows).sum())
        return float(abs(excess.sum()) / np.sqrt(max(drawn, np.square(excess).sum())))


@dataclass(frozen=True)
class Balanced(Statistic[Balance]):
    judge: str
    check: str

    def tally(self, batch: Batch, model: Model, survey: None) -> Balance:
        measures, bucket = batch.predictions[model.name].measures or {}, replace(batch, buckets=BUCKETS).bucket
        graded = ~np.isnan(measures[self.judge]) & (True if batch.weight is None else batch.weight > 0)

        def traits(rows: np.typing.NDArray[np.bool_]) -> Floats:
            found = [np.bincount(bucket[rows], measures[self.judge][rows] ** power, BUCKETS) for power in range(5)]
            for place in _slicings(batch.task):
                cells = batch.slices[place][rows].astype(np.intp) * BUCKETS + bucket[rows]
                found.append(np.bincount(cells, minlength=len(batch.task.slicings[place].labels) * BUCKETS))
            return np.concatenate(found, dtype=float).reshape(-1, BUCKETS)

        return Balance(np.array([traits(graded), traits(graded & ~np.isnan(measures[self.check]))]))


def _slicings(task: Task) -> list[int]:
    return [place for place, slicing in enumerate(task.slicings) if len(slicing.labels) <= _MOST_SLICES]
