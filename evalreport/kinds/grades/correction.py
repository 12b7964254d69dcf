"""Prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and Zrnic, 2023).

The estimate is the mean of the checked grades, plus a weight times the gap between the judge's mean on the other rows
and on the checked ones. That gap is 0 on average, so the weight changes the estimate's spread and not its aim.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalreport import Batch, Floats, Model, Resampler
from evalreport.core.batch import BUCKETS
from evalreport.statistics.base import Sets, SetStatistic
from evalreport.statistics.census import Census, Population

_LEAST_GROUPS_TO_TUNE = 10
_MOST_STRETCH = 3
_ANOTHER_SCALE = 3


class Sums(NamedTuple):
    """Weighted, with `judge` for the judge's grade and `check` for the grade that corrects it."""

    checked: Floats
    check: Floats
    check_squares: Floats
    judge: Floats
    products: Floats
    others: Floats
    """The weight of the rows that were not checked."""
    judge_elsewhere: Floats
    judge_squares: Floats
    """Of all the rows."""

    @property
    def judge_mean(self) -> Floats:
        return (self.judge + self.judge_elsewhere) / (self.checked + self.others)

    @property
    def gap(self) -> Floats:
        """How much higher the judge grades the other rows than the checked ones."""
        return np.where(self.others > 0, self.judge_elsewhere / self.others - self.judge / self.checked, 0)


@dataclass(frozen=True)
class Checks:
    sums: Floats
    """Buckets by the fields of `Sums`."""
    ranges: Floats
    """The least and the most, for the checks and then for the judge's grades of the checked rows and of all rows."""
    is_yes_or_no: bool
    rows: int
    """Those that have the judge's grade."""
    checked: Population

    def __add__(self, other: "Checks") -> "Checks":
        least, most = np.minimum(self.ranges, other.ranges)[:, 0], np.maximum(self.ranges, other.ranges)[:, 1]
        both = self.is_yes_or_no and other.is_yes_or_no, self.rows + other.rows, self.checked + other.checked
        return Checks(self.sums + other.sums, np.column_stack([least, most]), *both)

    @property
    def total(self) -> Sums:
        return Sums(*self.sums.sum(0))


@dataclass(frozen=True)
class Checked(SetStatistic[Checks]):
    uses_truth = False

    judge: str
    check: str

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Checks]:
        measures = batch.predictions[model.name].measures or {}
        weight = np.where(np.isnan(measures[self.judge]), 0, 1.0 if batch.weight is None else batch.weight)
        checked = np.where(np.isnan(measures[self.check]), 0, weight)
        judge, check, others = (
            np.nan_to_num(measures[self.judge]),
            np.nan_to_num(measures[self.check]),
            weight - checked,
        )
        on_checked = [checked * one for one in (1, check, check**2, judge, check * judge)]
        # Tuning needs the buckets even when no interval does, or a value would depend on whether it has one.
        batch = replace(batch, buckets=BUCKETS, weight=checked)
        terms = [*on_checked, others, others * judge, weight * judge**2]
        sums = np.stack([sets.table([batch.bucket], (BUCKETS,), term) for term in terms], -1)
        few, graded = sets.take(checked > 0), sets.take(weight > 0)
        ranges = few.extents(check[checked > 0]), few.extents(judge[checked > 0]), graded.extents(judge[weight > 0])
        is_yes_or_no = sets.table([], (), checked * (check != 0) * (check != 1)) == 0
        populations = Census().tally_sets(batch, model, sets, surveys)
        return list(
            map(Checks, sums, np.transpose(ranges, (2, 0, 1)), is_yes_or_no.tolist(), graded.rows.tolist(), populations)
        )


def corrected_mean(checks: Checks, resampler: Resampler | None) -> tuple[float, Floats | None]:
    """The estimate, and its replicates, in each of which the weight is tuned anew."""
    total, limits = checks.total, (0, 1) if checks.is_yes_or_no and checks.ranges[2, 1] <= 1 else (-np.inf, np.inf)
    value = float(np.clip(total.check / total.checked + judge_weight(checks) * total.gap, *limits))
    if resampler is None:
        return value, None
    drawn, weight = Sums(*resampler.sums(checks.sums).T), judge_weight(checks, resampler)
    # Half a row of each sort of disagreement is imagined, since a few checked rows may show none.
    resampler = replace(resampler, pseudo_row_weight=checks.checked.pseudo_row_weight)
    imagined = resampler.pseudo_counts(resampler.generator(checks.sums), (2,))
    check, judge = _worst_disagreements(checks)
    drawn = drawn._replace(
        checked=drawn.checked + imagined.sum(1),
        check=drawn.check + imagined @ check,
        judge=drawn.judge + imagined @ judge,
    )
    return value, (drawn.check / drawn.checked + weight * drawn.gap).clip(*limits)


def judge_weight(checks: Checks, resampler: Resampler | None = None) -> Floats:
    """The weight that makes the estimate vary least. It is from 0 to 1, unless the checks are on a far wider scale."""
    total = checks.total
    if checks.checked.lowest_groups is None:
        sums = Sums(*resampler.sums(checks.sums).T) if resampler else total
        shared = sums.products / sums.checked - sums.check * sums.judge / sums.checked**2
        variance = sums.judge_squares / (sums.checked + sums.others) - sums.judge_mean**2
        spread = variance * (1 + sums.checked / sums.others) * checks.rows / max(checks.rows - 1, 1)
    else:  # a judge may err alike on all the rows of a group, which only the buckets' own sums show
        own = Sums(*checks.sums.T)
        check = (own.check - own.checked * total.check / total.checked) / total.checked
        judge = (own.judge - own.checked * total.judge / total.checked) / total.checked
        judge -= (own.judge_elsewhere - own.others * total.judge_elsewhere / total.others) / total.others
        terms = np.column_stack([check * judge * (checks.checked.groups >= _LEAST_GROUPS_TO_TUNE), judge**2])
        shared, spread = (resampler.sums(terms) if resampler else terms.sum(0)).T
    check_span, _, judge_span = np.ptp(checks.ranges, 1)
    if not (judge_span and total.others):
        return np.zeros_like(shared)
    stretch = check_span / judge_span if check_span > _ANOTHER_SCALE * judge_span else 1
    return np.asarray(np.nan_to_num(shared / spread).clip(0, stretch))


def _worst_disagreements(checks: Checks) -> tuple[Floats, Floats]:
    """The checks and the judge's grades of two rows: one that the judge overrates, and one that it underrates."""
    (least, most), seen, everywhere = checks.ranges
    mean, judge_mean = checks.total.check / checks.total.checked, checks.total.judge / checks.total.checked
    if least == most:  # only the judge shows what other grades there are
        least, most = min(least, everywhere[0]), max(most, everywhere[1])
    if checks.is_yes_or_no:
        return np.array([min(least, 0), max(most, 1)]), seen[::-1]
    below, above = mean - least, most - mean
    skew = above / below if below * above > 0 else 1
    check = [mean - below * np.clip(1 / skew, 1, _MOST_STRETCH), mean + above * np.clip(skew, 1, _MOST_STRETCH)]
    return np.array(check), (seen[::-1] + judge_mean) / 2
