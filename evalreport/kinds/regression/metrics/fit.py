"""How closely the predictions follow the truth, on a scale that has no units."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from evalreport import Context, Estimate, Floats, MetricSetup
from evalreport.kinds.regression.spreads import CentredSums, RowsToRank, Spread, SpreadMetric, Spreads, ranked

_SHARE_OF_SLOPE = 0.6  # the slope is only estimated; with this share, coverage holds in simulation


class R2(SpreadMetric):
    """The share of the target's variance that the model explains. Always predicting the mean scores 0."""

    name = "r2"
    synonyms = ("r2_score", "r_squared")
    bounds = (-math.inf, 1)
    formula = "1 − Σ (prediction − truth)² / Σ (truth − mean truth)²"
    undefined_when = "every truth is the same"

    def statistic(self, setup: MetricSetup) -> Spreads:
        return Spreads(jointly=False)

    def compute(self, spread: Spread) -> Floats:
        return 1 - spread.error / spread.truth

    def with_errors(self, spread: Spread, squared: Floats, tally: CentredSums) -> Spread:
        """Where large errors go with extreme truths, as in sales, an unseen error adds to the truth's variance too."""
        (truth, errors), seen = tally.excesses, tally.spread()
        slope = np.nan_to_num(np.clip(truth @ errors / (errors @ errors), 0, seen.truth / seen.error))
        return spread._replace(truth=spread.truth + _SHARE_OF_SLOPE * slope * squared, error=spread.error + squared)


class Pearson(SpreadMetric):
    """How close truth and prediction lie to a straight line. It overlooks a wrong offset or scale."""

    name = "pearson"
    display_name = "Pearson correlation"
    bounds = (-1, 1)
    formula = "covariance / (deviation of truth × deviation of prediction)"
    undefined_when = "every truth or every prediction is the same"

    def compute(self, spread: Spread) -> Floats:
        return np.asarray(spread.joint / np.sqrt(spread.truth) / np.sqrt(spread.predicted))

    def with_errors(self, spread: Spread, squared: Floats, tally: CentredSums) -> Spread:
        """An offset or a scale is no error here, so the errors shrink to what the best line leaves of them."""
        left = spread.truth - spread.joint**2 / spread.predicted
        return super().with_errors(spread, squared * np.where(spread.error > left, left / spread.error, 1), tally)


class Spearman(Pearson):
    """Whether the model puts the rows in the right order, whatever the amounts."""

    name = "spearman"
    display_name = "Spearman correlation"
    formula = "Pearson's correlation of the ranks, where ties share their mean rank"

    def statistic(self, setup: MetricSetup) -> RowsToRank:
        return RowsToRank()

    def estimate(self, tally: Any, context: Context) -> Estimate:
        ranks = ranked(tally)
        estimate = replace(super().estimate(ranks.sums, context), notes={})  # no rank is huge
        if not ranks.error_bound or np.isnan(estimate.value[0]):
            return estimate
        return estimate.noting(f"streamed, so it may be off by up to {math.ceil(ranks.error_bound * 1e5) / 1e5:.5f}")


class Concordance(SpreadMetric):
    """Lin's concordance: how close the rows lie to the line where the prediction equals the truth."""

    name = "ccc"
    display_name = "concordance"
    synonyms = ("concordance_correlation",)
    bounds = (-1, 1)
    formula = "2 covariance / (variance of truth + variance of prediction + (difference of the means)²)"
    undefined_when = "every truth and every prediction is the same"

    def compute(self, spread: Spread) -> Floats:
        return 2 * spread.joint / (spread.error + 2 * spread.joint)
