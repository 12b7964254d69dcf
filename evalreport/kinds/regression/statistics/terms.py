"""The sum of a term that each row has, such as its squared error, with the few largest terms kept apart."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.kinds.regression.statistics.rows import Block, blocks, predicted_by, quantiles_of, truth_of
from evalreport.statistics.base import Summable
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.census import Population
from evalreport.statistics.sample import lowest
from evalreport.statistics.sets import Sets, SetStatistic

_KEPT = 32
_HEAVIEST = 1.5
_FEW = 5
_HUGE = {1: 4.5, 2: 11}  # by power, times the usual term: what a normal error of 4.5 deviations would give


class Unseen(NamedTuple):
    """Pseudo-rows with large errors. Both settings were chosen by simulation."""

    share: float
    """How many there are, as a share of the resampler's usual number."""
    reach: float
    """How far beyond the largest term they lie, in units of the tail's own scale."""


LIKELY = Unseen(0.5, 0.5)
POSSIBLE = Unseen(1, 1.75)


@dataclass(frozen=True)
class Tail:
    """The largest terms above 0, falling, and their rows' weights."""

    terms: Floats
    weights: Floats

    def __add__(self, other: "Tail") -> "Tail":
        both = np.concatenate([self.terms, other.terms])
        order = np.argsort(-both, kind="stable")[:_KEPT]
        return Tail(both[order], np.concatenate([self.weights, other.weights])[order])

    @property
    def largest(self) -> float:
        return float(self.terms.max(initial=0))

    def unseen(self, rows: int, reach: float) -> float:
        """A plausible term beyond the largest. The heavier the tail by Hill's estimate, the further out it is."""
        top = self.terms[: max(3, round(rows**0.5))]
        scale = np.log(top[:-1] / top[-1]).mean() if len(top) > 1 else 0
        return float(self.largest * np.exp(reach * min(scale, _HEAVIEST)))


@dataclass(frozen=True)
class TermSums(Summable):
    total: Floats
    """By bucket, the weighted sum."""
    squares: float
    """The sum of the squared weighted terms."""
    above: Tail
    below: Tail
    """The sizes of the negative terms."""
    amounts: Floats | None = None
    """By bucket, the weighted sum of the truths' sizes, where the terms are measured against that."""

    def unseen(
        self, population: Population, resampler: Resampler, unseen: Unseen, ceiling: float = np.inf
    ) -> tuple[Floats, Floats]:
        """For each replicate, the weight and the sum of pseudo-rows with large errors.

        All models get the same weights, since a row that is hard for one is hard for the others.
        """
        tails = [(sign, tail) for sign, tail in ((1, self.above), (-1, self.below)) if len(tail.terms)]
        weights = resampler.pseudo_counts(resampler.generator(population.bucket_weight), (2,), unseen.share)[
            :, : len(tails)
        ]
        terms = [sign * min(tail.unseen(population.counted_rows, unseen.reach), ceiling) for sign, tail in tails]
        return weights.sum(1), weights @ np.array(terms)

    def outlier_note(self, population: Population, power: int) -> str | None:
        """A note if a few huge terms make up most of the variance. A term is about an error to this power."""
        terms = np.append(self.above.terms, self.below.terms)
        order = np.argsort(-terms)[:_FEW]
        weighted = (terms * np.append(self.above.weights, self.below.weights))[order]
        rest = self.squares - float(weighted @ weighted)
        if population.counted_rows < 4 * _FEW or not rest < self.squares / 2:
            return None
        outliers = weighted[: population.counted_rows // 30 or 1]
        usual = np.sqrt(max(self.squares - float(outliers @ outliers), 0) / population.squared_weight)
        if terms[order[0]] <= usual * _HUGE[power]:
            return None
        return "the interval hangs on a few huge errors, so it may be too narrow"


class _Largest:
    """The largest terms so far in each set, by set and then falling."""

    def __init__(self, sets: int) -> None:
        self._terms, self._weights, self._sets = np.zeros(0), np.zeros(0), np.zeros(0, np.intp)
        self._bounds, self._least = np.zeros(sets + 1, np.intp), np.zeros(sets)
        self.floor = 0.0
        """No term up to this can enter any set's tail."""

    def add(self, terms: Floats, block: Block) -> None:
        rows = np.flatnonzero(terms > self.floor)
        rows = rows[terms[rows] > self._least[block.sets.codes[rows]]]
        if not len(rows):
            return
        if block.sets.count == 1 and len(rows) > _KEPT:
            rows = rows[np.argpartition(terms[rows], -_KEPT)[-_KEPT:]]
        weights = np.append(self._weights, np.ones(len(rows)) if block.weight is None else block.weight[rows])
        terms, sets = np.append(self._terms, terms[rows]), np.append(self._sets, block.sets.codes[rows])
        kept = lowest(-terms.clip(max=sys.float_info.max), _KEPT, sets if len(self._least) > 1 else None)
        kept = kept[np.argsort(sets[kept], kind="stable")]
        self._terms, self._weights, self._sets = (np.asarray(one[kept]) for one in (terms, weights, sets))
        self._bounds = self._sets.searchsorted(np.arange(len(self._bounds)))
        self._least = np.where(np.diff(self._bounds) == _KEPT, self._terms[self._bounds[1:] - 1], 0)
        self.floor = float(self._least.min())

    def tails(self) -> list[Tail]:
        return [Tail(self._terms[start:end], self._weights[start:end]) for start, end in pairwise(self._bounds)]


class TermAdder:
    """Adds up the terms of each set, a block at a time."""

    def __init__(self, sets: int, buckets: int, signed: bool = False) -> None:
        self._total, self._squares, self._signed = np.zeros((sets, buckets)), np.zeros(sets), signed
        self._above, self._below = _Largest(sets), _Largest(sets)

    def add(self, terms: Floats, block: Block) -> None:
        weighted = block.weighted(terms)
        block.add_to(self._total, weighted)
        block.sets.require_finite(self._total)
        self._squares += weighted @ weighted if block.sets.count == 1 else block.sets.table([], (), weighted**2)
        if terms.max() > self._above.floor:
            self._above.add(terms, block)
        if self._signed and -terms.min() > self._below.floor:
            self._below.add(-terms, block)

    def sums(self) -> list[TermSums]:
        return list(map(TermSums, self._total, self._squares.tolist(), self._above.tails(), self._below.tails()))


@dataclass(frozen=True)
class Terms(SetStatistic[TermSums]):
    term: Callable[[Floats, Any], Floats]
    """From the truth and the prediction. Metrics that use one function share the tally."""
    signed: bool = False
    of_quantiles: bool = False
    """Whether the prediction is the map from level to predicted quantile."""
    with_amounts: bool = False

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[TermSums]:
        truth, adder = truth_of(batch), TermAdder(sets.count, batch.buckets, self.signed)
        amounts = np.zeros((sets.count, batch.buckets))
        for block in blocks(batch, sets):
            rows = block.rows
            if self.with_amounts:
                block.add_to(amounts, block.weighted(np.abs(truth[rows])))
            predicted = quantiles_of(batch, model, rows) if self.of_quantiles else predicted_by(batch, model)[rows]
            terms = np.asarray(self.term(truth[rows], predicted), dtype=float)
            if terms.shape != block.sets.codes.shape:
                raise ValueError(f"expected one number for each row, but got shape {terms.shape}")
            adder.add(terms, block)
        sums = adder.sums()
        return (
            [replace(one, amounts=own) for one, own in zip(sums, amounts, strict=True)] if self.with_amounts else sums
        )
