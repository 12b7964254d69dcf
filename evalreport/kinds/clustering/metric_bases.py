"""Base classes for formulas over clusters: with the features, or against the true classes."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.common.errors import UndefinedError
from evalreport.kinds.clustering.statistics.clusters import Clusters, ClusterSums, Moments
from evalreport.kinds.clustering.statistics.contingency import Contingency, ContingencyTable, ContingencyTally
from evalreport.kinds.clustering.statistics.silhouette import Silhouettes, SilhouetteTally
from evalreport.metrics.base import Metric, Requirement
from evalreport.metrics.estimate import NEEDS_REFITTING, Context, Estimate, MetricSetup, estimate_whole, numbers


class ClusterMetric(Metric):
    """A formula over each cluster's size, centroid and spread."""

    kind = "clustering"
    needs: ClassVar[tuple[Requirement, ...]] = ("features",)

    @abstractmethod
    def compute(self, clusters: Clusters) -> ArrayLike:
        """One number."""

    def statistic(self, setup: MetricSetup) -> Moments:
        return Moments()

    def estimate(self, tally: ClusterSums, context: Context) -> Estimate:
        if "features" in self.needs and not len(tally.observed.sizes):
            raise UndefinedError("every row is noise")
        value = float(numbers(self.compute(tally.observed), ()))
        return Estimate.overall(value, note=NEEDS_REFITTING if context.resampler and np.isfinite(value) else None)


class SilhouetteMetric(Metric):
    """A formula over the rows' silhouettes."""

    kind = "clustering"
    needs = ("features",)
    undefined_when = "there are fewer than two clusters, or each row is a cluster of its own"

    @abstractmethod
    def compute(self, silhouettes: Floats, weights: Floats) -> ArrayLike:
        """One number."""

    def statistic(self, setup: MetricSetup) -> Silhouettes:
        return Silhouettes(setup.seed)

    def estimate(self, tally: SilhouetteTally, context: Context) -> Estimate:
        if not 2 <= np.count_nonzero(tally.centres.sizes) < tally.centres.observations:
            raise UndefinedError(self.undefined_when)
        value = float(numbers(self.compute(tally.values.copy(), tally.weights), ()))
        return Estimate.overall(value, note=tally.note).noting(NEEDS_REFITTING if context.resampler else None)


class ContingencyMetric(Metric):
    """A formula over the table of true classes against clusters."""

    kind = "clustering"
    needs = ("target",)

    @abstractmethod
    def compute(self, table: ContingencyTable) -> ArrayLike:
        """The result has the shape of `table.n`."""

    def statistic(self, setup: MetricSetup) -> Contingency:
        return Contingency()

    def estimate(self, tally: ContingencyTally, context: Context) -> Estimate:
        population = context.population
        resample = partial(tally.resampled, population)
        estimate = estimate_whole(self.compute, tally.table(population), resample, context.resampler).recentred(2)
        # Only an upward shift is the formula's own bias. A downward one comes from the pseudo-row.
        if estimate.replicates is not None and estimate.bias > 2 * np.nanstd(estimate.replicates):
            note = "no interval: with so few rows in each cell, resampling is biased by more than its spread"
            return Estimate.overall(estimate.value[0], note=note)
        return estimate
