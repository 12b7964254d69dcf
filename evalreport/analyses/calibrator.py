"""Gives rows the labels that they will probably get, so that any metric can be computed on them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evalreport import Batch, Floats, Gathered, Metric, Model, Need, Study, Task, UndefinedError, listed

_MOST_KNOTS = 9
_ROWS_A_KNOT = 100
_SMALLEST = 1e-6
_MOST_STEPS, _SMALLEST_STEP = 100, 1e-9
_REPLICATES = 400  # only their spread is used, which takes fewer than their percentiles would


class _Curve:
    """A logistic regression on the score, which may bend at some knots and jump where the model's label changes.

    It is smoother than an isotonic fit, whose steps follow the noise and so flatter a ranking metric.
    """

    def __init__(self, score: Floats, chosen: Floats, truth: Floats, weight: Floats) -> None:
        rarer = min(int(np.count_nonzero(truth)), int(np.count_nonzero(truth == 0)))
        shares = np.linspace(0, 1, 3 + min(_MOST_KNOTS - 1, rarer // _ROWS_A_KNOT))[1:-1]
        self._centre, self._spread = float(np.median(score)), float(score.std()) or 1
        # Half of the knots lie among the rows of the class, however rare it is.
        knots = [np.quantile(rows, shares[side::2]) for side, rows in enumerate((score, score[truth > 0])) if len(rows)]
        self._knots = (np.unique(np.concatenate(knots)) - self._centre) / self._spread
        terms = np.column_stack(self._terms(score, chosen))
        # A trace of each side, so that a class that the rows lack can be fitted too.
        terms, truth = np.vstack([terms, np.zeros((2, terms.shape[1]))]), np.append(truth, [0, 1])
        *self._coefficients, self._intercept = _logistic_regression(terms, truth, np.append(weight, [0.01, 0.01]))

    def _terms(self, score: Floats, chosen: Floats) -> list[Floats]:
        """The straight line and the jump are scaled up, so that the penalty holds back only the bends."""
        scaled = (score - self._centre) / self._spread
        return [10 * scaled, 3 * chosen, *((scaled - knot).clip(0) for knot in self._knots)]

    def __call__(self, score: Floats, chosen: Floats) -> Floats:
        terms = zip(self._coefficients, self._terms(score, chosen), strict=True)
        return _chance(self._intercept + sum(factor * term for factor, term in terms))


def _chance(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(logit, -30, 30))))


def _logistic_regression(terms: Floats, truth: Floats, weight: Floats) -> Floats:
    """The coefficients, with a ridge penalty, and then the intercept.

    It is Newton's method, since importing SciPy's or scikit-learn's optimisers takes longer than most estimates.
    """
    terms, penalty = np.column_stack([terms, np.ones(len(terms))]), np.append(np.ones(terms.shape[1]), 0)

    def loss(fit: Floats) -> float:
        return float(weight @ np.logaddexp(0, (1 - 2 * truth) * (terms @ fit)) + penalty @ fit**2 / 2)

    fit = np.zeros(len(penalty))
    for _ in range(_MOST_STEPS):
        chance, before = _chance(terms @ fit), loss(fit)
        curvature = (terms.T * (weight * chance * (1 - chance))) @ terms + np.diag(penalty)
        step = np.linalg.solve(curvature, (weight * (chance - truth)) @ terms + penalty * fit)
        while loss(fit - step) > before * (1 + 1e-12):
            step /= 2
        fit -= step
        if np.abs(step).max() < _SMALLEST_STEP:
            break
    return fit


class Calibrator:
    """Learns from labelled rows how likely each class is, given what one model said. It is sent to workers."""

    def __init__(self, rows: Batch, model: Model) -> None:
        task = rows.task
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight / rows.weight.mean()
        self.model, self.positive = model, None if task.positive is None else task.classes[task.positive]
        self.curves = {
            task.classes[index]: _Curve(*_inputs(rows, model, index), np.asarray(rows.truth == index), weight)
            for index in (range(len(task.classes)) if task.positive is None else [task.positive])
        }

    def check(self, task: Task, model: Model) -> None:
        """Raises `UndefinedError` if the curves do not suit the same model on another dataset."""
        if model.scores != self.model.scores:
            raise UndefinedError(f"its scores are {self.model.scores} on the reference, and {model.scores} here")
        if (task.positive is None) != (self.positive is None):
            raise UndefinedError("only one of the datasets has a positive class. Give both the same `positive`")
        if task.positive is None and (odd := sorted(set(task.classes) ^ set(self.curves))):
            raise UndefinedError(f"only one of the datasets has {listed(odd)}. Give both the same `classes`")
        if task.positive is not None and self.positive == task.classes[1 - task.positive]:
            raise UndefinedError("the datasets have opposite positive classes. Give both the same `positive`")

    def gather(self, study: Study, needs: Sequence[Need], drawn: bool, labelled_only: bool = False) -> Gathered:
        """Metrics of one model, if each row draws one label, or else counts as every class by its chances."""
        model, task = needs[0].model, study.task
        changes = {"models": (model,), "target": task.target or "estimate", "pending": 0}
        task = task.model_copy(update=changes | ({} if drawn else {"weight": "chance"}))
        keeps_columns = any(isinstance(need.what, Metric) and need.what.columns() for need in needs)
        change = partial(self._labelled, task.models[0], drawn, keeps_columns, labelled_only)
        return study.transformed(task, change, _REPLICATES * drawn).gather(needs)  # only drawn labels vary by chance

    def _labelled(self, model: Model, drawn: bool, keeps_columns: bool, labelled_only: bool, batch: Batch) -> Batch:
        columns, labelled = batch.columns if keeps_columns else None, batch.labelled if labelled_only else None
        batch = replace(batch.only(model.name), feature_columns=(), columns=columns, labelled=labelled)
        chances = self._chances(batch, model)
        classes, rows = chances.shape
        if drawn:
            # A group's rows share one draw, since their real labels may well be correlated.
            unit = batch.row_hash if batch.group_hash is None else batch.group_hash
            draw = ((unit >> np.uint64(12)) + 0.5) / 2.0**52
            return replace(batch, truth=(chances.cumsum(0)[:-1] < draw).sum(0))
        weight = chances if batch.weight is None else chances * batch.weight
        copies = batch.take(np.tile(np.arange(rows), classes))
        return replace(copies, truth=np.repeat(np.arange(classes), rows), weight=weight.ravel())

    def _chances(self, batch: Batch, model: Model) -> Floats:
        """Classes by rows. Each row's add up to 1."""
        task, labels = batch.task, batch.predictions[model.name].labels
        if task.positive is not None:
            chance = self.curves[str(self.positive)](*_inputs(batch, model, task.positive))
            return np.array([1 - chance, chance] if task.positive else [chance, 1 - chance])
        chances = np.array([self.curves[name](*_inputs(batch, model, at)) for at, name in enumerate(task.classes)])
        # The chosen class keeps its chance, so that accuracy is estimated without bias. The others share the rest.
        chosen = np.arange(len(chances))[:, None] == labels
        kept, others = chances * chosen, chances * ~chosen
        return np.asarray(kept + others * (1 - kept.sum(0)) / others.sum(0))


def _inputs(batch: Batch, model: Model, index: int) -> tuple[Floats, Floats]:
    """A class's score, as log-odds if it is a probability, and whether the model chose the class."""
    given = batch.predictions[model.name]
    assert given.scores is not None
    score = given.scores if given.scores.ndim == 1 else given.scores[:, index]
    if model.scores == "probabilities":
        score = score.clip(_SMALLEST, 1 - _SMALLEST)
        score = np.log(score / (1 - score))
    return score, np.zeros(len(score)) if given.labels is None else (given.labels == index).astype(float)
