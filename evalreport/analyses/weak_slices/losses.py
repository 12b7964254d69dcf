"""What each row adds to a metric's shortfall, which steers the search. The metric itself does the testing."""

import numpy as np

from evalreport import (
    Batch,
    ClassMetric,
    ClassShare,
    Floats,
    MeanMetric,
    Metric,
    Model,
    RankingMetric,
    SumsMetric,
    Units,
)


def row_losses(metric: Metric, batch: Batch, model: Model) -> Floats:
    """Higher is worse. NaN stands for a row that the metric does not look at, such as a negative for recall."""
    prediction, positive = batch.predictions[model.name], batch.task.positive
    sign = -1.0 if metric.better == "higher" else 1.0
    if isinstance(metric, MeanMetric):
        return np.multiply(sign, metric.values(batch, model), dtype=float)
    if batch.truth is None and isinstance(metric, SumsMetric) and not isinstance(prediction.values, np.ndarray):
        return sign * metric.influence(Units(batch, model))
    if batch.truth is None:
        assert batch.target is not None
        said = prediction.values if prediction.values is not None else prediction.scores
        assert said is not None
        truth = np.asarray(getattr(batch.target, "has_class", batch.target))
        errors = np.abs(said.reshape(len(batch), -1).astype(float) - truth.reshape(len(batch), -1))
        return np.asarray(errors.mean(1, where=getattr(batch.target, "known", True)))
    if prediction.scores is not None and (prediction.labels is None or "labels" not in metric.needs):
        if positive is None:
            return np.asarray(prediction.scores.max(1) - prediction.scores[np.arange(len(batch)), batch.truth])
        if isinstance(metric, RankingMetric) or model.scores != "probabilities":
            return _share_outranked(prediction.scores, batch.truth == positive)
        return np.asarray(np.square(prediction.scores - (batch.truth == positive)))
    wrong = np.asarray(batch.truth != prediction.labels, dtype=float)
    if not isinstance(metric, ClassMetric) or metric.averaging(batch.task) != "positive":
        return wrong
    actual, predicted = batch.truth == positive, prediction.labels == positive
    cells = {"tp": actual & predicted, "fp": ~actual & predicted, "fn": actual & ~predicted, "tn": ~actual & ~predicted}
    if isinstance(metric, ClassShare):
        return np.where(np.logical_or.reduce([cells[cell] for cell in metric.whole]), sign * cells[metric.part], np.nan)
    return np.where(cells["tn"], np.nan, wrong) if metric.better == "higher" else wrong


def _share_outranked(scores: Floats, is_positive: np.ndarray) -> Floats:
    """For each row, the share of the other class that is on the wrong side of it. Either class's mean is 1 - AUC."""
    losses = np.empty(len(scores))
    for own, signed in ((is_positive, -scores), (~is_positive, scores)):
        other = np.sort(signed[~own])
        losses[own] = (other.searchsorted(signed[own]) + other.searchsorted(signed[own], "right")) / (2 * len(other))
    return losses
