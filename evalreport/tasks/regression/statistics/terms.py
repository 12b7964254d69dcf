"""The sum of a term that each row has, such as its squared error, with the few largest terms kept apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evalreport.arrays import Floats
from evalreport.batch import Batch
from evalreport.statistics.base import Statistic
from evalreport.statistics.census import Population
from evalreport.statistics.resampling import Resampler
from evalreport.task import Model
from evalreport.tasks.regression.statistics.rows import Block, blocks, predicted_by, quantiles_of, truth_of

_KEPT = 32
_HEAVIEST = 1.5
_FEW = 5
_HUGE = {1: 4.5, 2: 11}  # by power, times the usual term: what a normal error of 4.5 deviations would give


class Unseen(NamedTuple):
    """Imagined rows with large errors. Both settings were chosen by simulation."""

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

    @staticmethod
    def empty() -> "Tail":
        return Tail(np.zeros(0), np.zeros(0))

    def __add__(self, other: "Tail") -> "Tail":
        return self.with_rows(other.terms, other.weights)

    def with_rows(self, terms: Floats, weights: Floats | None) -> "Tail":
        least = self.terms[-1] if len(self.terms) == _KEPT else 0
        if not terms.max(initial=0) > least:
            return self
        larger = np.flatnonzero(terms > least)
        if len(larger) > _KEPT:
            larger = larger[np.argpartition(terms[larger], -_KEPT)[-_KEPT:]]
        both = np.append(self.terms, terms[larger])
        order = np.argsort(-both, kind="stable")[:_KEPT]
        return Tail(
            both[order], np.append(self.weights, np.ones(len(larger)) if weights is None else weights[larger])[order]
        )

    @property
    def largest(self) -> float:
        return float(self.terms.max(initial=0))

    def unseen(self, rows: int, reach: float) -> float:
        """A term that more rows may well bring. The heavier the tail by Hill's estimate, the further out it is."""
        top = self.terms[: max(3, round(rows**0.5))]
        scale = np.log(top[:-1] / top[-1]).mean() if len(top) > 1 else 0
        return float(self.largest * np.exp(reach * min(scale, _HEAVIEST)))


@dataclass(frozen=True)
class TermSums:
    total: Floats
    """By bucket, the weighted sum."""
    squares: float
    """The sum of the squared weighted terms."""
    above: Tail
    below: Tail
    """The sizes of the negative terms."""

    @staticmethod
    def empty(buckets: int) -> "TermSums":
        return TermSums(np.zeros(buckets), 0, Tail.empty(), Tail.empty())

    def __add__(self, other: "TermSums") -> "TermSums":
        return TermSums(
            self.total + other.total, self.squares + other.squares, self.above + other.above, self.below + other.below
        )

    def with_block(self, terms: Floats, block: Block, signed: bool = False) -> "TermSums":
        weighted = block.weighted(terms)
        return TermSums(
            self.total + block.sums(weighted, len(self.total)),
            self.squares + float(weighted @ weighted),
            self.above.with_rows(terms, block.weight),
            self.below.with_rows(-terms, block.weight) if signed else self.below,
        )

    def unseen(
        self, population: Population, resampler: Resampler, unseen: Unseen, ceiling: float = np.inf
    ) -> tuple[Floats, Floats]:
        """For each replicate, the weight and the sum of imagined rows with large errors.

        All models get the same weights, since a row that is hard for one is hard for the others.
        """
        tails = [(sign, tail) for sign, tail in ((1, self.above), (-1, self.below)) if len(tail.terms)]
        weights = resampler.pseudo_counts(resampler.generator(population.bucket_weight), (2,), unseen.share)[
            :, : len(tails)
        ]
        terms = [sign * min(tail.unseen(population.counted_rows, unseen.reach), ceiling) for sign, tail in tails]
        return weights.sum(1), weights @ np.array(terms)

    def hangs_on_few(self, population: Population, power: int) -> str | None:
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


@dataclass(frozen=True)
class Terms(Statistic[TermSums]):
    term: Callable[[Floats, Any], Floats]
    """From the truth and the prediction. Metrics that use one function share the tally."""
    signed: bool = False
    of_quantiles: bool = False
    """Whether the prediction is the map from level to predicted quantile."""

    def tally(self, batch: Batch, model: Model, survey: None) -> TermSums:
        truth, sums = truth_of(batch), TermSums.empty(batch.buckets)
        for block in blocks(batch):
            rows = block.rows
            predicted = quantiles_of(batch, model, rows) if self.of_quantiles else predicted_by(batch, model)[rows]
            terms = np.asarray(self.term(truth[rows], predicted), dtype=float)
            if terms.shape != truth[rows].shape:
                raise ValueError(f"expected one number for each row, but got shape {terms.shape}")
            sums = sums.with_block(terms, block, self.signed)
        return sums


@dataclass(frozen=True)
class TermRatio:
    over: TermSums
    under: TermSums

    def __add__(self, other: "TermRatio") -> "TermRatio":
        return TermRatio(self.over + other.over, self.under + other.under)


@dataclass(frozen=True)
class TermsOverTerms(Statistic[TermRatio]):
    over: Terms
    under: Terms

    def tally(self, batch: Batch, model: Model, survey: None) -> TermRatio:
        return TermRatio(self.over.tally(batch, model, None), self.under.tally(batch, model, None))
