"""Learns from labelled rows how likely each class is, given what a classifier said."""

from dataclasses import dataclass, replace

import numpy as np

from evalreport import Batch, Floats, Model, Task, UndefinedError, listed

_MOST_KNOTS = 9
_ROWS_A_KNOT = 100
_SMALLEST = 1e-6


@dataclass(frozen=True)
class _Curve:
    """A logistic regression on the score, which may bend at some knots and jump where the model's label changes.

    It is smoother than an isotonic fit, whose steps follow the noise and so flatter a ranking metric.
    """

    centre: float
    spread: float
    knots: Floats
    coefficients: Floats
    intercept: float

    @staticmethod
    def fit(score: Floats, chosen: Floats, truth: Floats, weight: Floats) -> "_Curve":
        rarer = min(int(np.count_nonzero(truth)), int(np.count_nonzero(truth == 0)))
        shares = np.linspace(0, 1, 3 + min(_MOST_KNOTS - 1, rarer // _ROWS_A_KNOT))[1:-1]
        centre, spread = float(np.median(score)), float(score.std()) or 1
        # Half of the knots lie among the rows of the class, however rare it is.
        knots = [np.quantile(rows, shares[side::2]) for side, rows in enumerate((score, score[truth > 0])) if len(rows)]
        curve = _Curve(centre, spread, (np.unique(np.concatenate(knots)) - centre) / spread, np.zeros(0), 0)
        terms = np.column_stack(curve._terms(score, chosen))
        # A trace of each side, so that a class that the rows lack can be fitted too.
        terms, truth = np.vstack([terms, np.zeros((2, terms.shape[1]))]), np.append(truth, [0, 1])
        *coefficients, intercept = _logistic_regression(terms, truth, np.append(weight, [0.01, 0.01]))
        return replace(curve, coefficients=np.array(coefficients), intercept=float(intercept))

    def _terms(self, score: Floats, chosen: Floats) -> list[Floats]:
        """The straight line and the jump are scaled up, so that the penalty holds back only the bends."""
        scaled = (score - self.centre) / self.spread
        return [10 * scaled, 3 * chosen, *((scaled - knot).clip(0) for knot in self.knots)]

    def __call__(self, score: Floats, chosen: Floats) -> Floats:
        terms = zip(self.coefficients, self._terms(score, chosen), strict=True)
        logit = np.clip(self.intercept + sum(factor * term for factor, term in terms), -30, 30)
        return np.asarray(1 / (1 + np.exp(-logit)))


def _logistic_regression(terms: Floats, truth: Floats, weight: Floats) -> Floats:
    """The coefficients, with a ridge penalty, and then the intercept. scikit-learn would take a second to import."""
    from scipy.optimize import minimize
    from scipy.special import expit

    terms, penalty = np.column_stack([terms, np.ones(len(terms))]), np.append(np.ones(terms.shape[1]), 0)

    def loss(fit: Floats) -> tuple[float, Floats]:
        logit = terms @ fit
        total = weight @ (np.logaddexp(0, logit) - truth * logit) + penalty @ fit**2 / 2
        return total, (weight * (expit(logit) - truth)) @ terms + penalty * fit

    def curvature(fit: Floats) -> Floats:
        chance = expit(terms @ fit)
        return np.asarray((terms.T * (weight * chance * (1 - chance))) @ terms + np.diag(penalty))

    return np.asarray(minimize(loss, np.zeros(len(penalty)), jac=True, hess=curvature, method="trust-exact").x)


@dataclass(frozen=True)
class Calibrator:
    """One model's curves: for the positive class, or else for each class by its name."""

    model: Model
    positive: str | None
    curves: dict[str, _Curve]

    @staticmethod
    def fit(rows: Batch, model: Model) -> "Calibrator":
        task = rows.task
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight / rows.weight.mean()
        curves = {
            task.classes[index]: _Curve.fit(*_inputs(rows, model, index), np.asarray(rows.truth == index), weight)
            for index in (range(len(task.classes)) if task.positive is None else [task.positive])
        }
        return Calibrator(model, None if task.positive is None else task.classes[task.positive], curves)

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

    def chances(self, batch: Batch, model: Model) -> Floats:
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
