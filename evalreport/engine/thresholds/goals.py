"""What a threshold is chosen for, and the search for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Bools, Floats
from evalreport.common.errors import Problems, RefusedError
from evalreport.common.phrases import joined
from evalreport.config.schema import Config
from evalreport.core.task import Task
from evalreport.engine.thresholds.formulas import at_thresholds, follows_from_counts
from evalreport.metrics.selection import Named, resolve_metric
from evalreport.results.digits import format_value
from evalreport.statistics.scores.ranked import Ranked
from evalreport.statistics.sorting import distinct

_ROUNDING = 1e-12  # so that 8 of 10 weighted rows count as 0.8
_THRESHOLDS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Limit:
    named: Named
    sign: int
    """1 for at least, and -1 for at most."""
    value: float

    def __str__(self) -> str:
        return f"{self.named.title} at {'least' if self.sign > 0 else 'most'} {self.value:g}"

    def holds(self, values: Floats) -> Bools:
        return np.asarray(self.sign * (values - self.value) >= -_ROUNDING * abs(self.value))


@dataclass(frozen=True)
class Goal:
    where: str
    dataset: str
    best: Named
    limits: tuple[Limit, ...]

    def __str__(self) -> str:
        aim = f"the {'highest' if self.best.metric.better == 'higher' else 'lowest'} {self.best.title}"
        return f"{aim} with {joined([str(limit) for limit in self.limits])}" if self.limits else aim

    def threshold(self, ranked: Ranked, task: Task, whose: str) -> float:
        """One of the scores. On a tie it is the highest."""
        if not (ranked.positives.total and ranked.negatives.total):
            raise RefusedError(
                f"{self.where}: no threshold can be chosen for {whose} on '{self.dataset}', which needs rows both "
                "of the class and outside it."
            )
        scores = np.union1d(distinct(ranked.positives.values), distinct(ranked.negatives.values))[::-1]
        scores = scores if ranked.edges is None else scores[np.isin(scores, ranked.edges)]
        values, *limited = (_values(one, ranked, task, scores) for one in (self.best, *(x.named for x in self.limits)))
        met = [limit.holds(own) for limit, own in zip(self.limits, limited, strict=True)]
        allowed = np.all([np.isfinite(values), *met], axis=0)
        if not allowed.any():
            raise RefusedError(
                f"{self.where}: no threshold of {whose} gives {self} on '{self.dataset}'. "
                + self._best_possible(scores, limited, met)
            )
        merit = np.where(allowed, values if self.best.metric.better == "higher" else -values, -np.inf)
        return float(scores[np.argmax(merit >= merit.max() - _ROUNDING * abs(merit.max()))])

    def _best_possible(self, scores: Floats, limited: Sequence[Floats], met: Sequence[Bools]) -> str:
        """Takes the limits in turn, and says how near the first one that fails can be approached."""
        allowed = np.ones(len(scores), bool)
        for place, (limit, values, holds) in enumerate(zip(self.limits, limited, met, strict=True)):
            if not (allowed & holds).any() and (allowed & np.isfinite(values)).any():
                nearest = int(np.nanargmax(np.where(allowed, limit.sign * values, np.nan)))
                given = f" with {joined([str(one) for one in self.limits[:place]])}" if place else ""
                return (
                    f"The best that can be had{given} is {limit.named.title} {format_value(values[nearest])}, at the "
                    f"threshold {scores[nearest]:.6g}. Loosen a limit."
                )
            allowed &= holds
        return "A metric that it names is undefined at every threshold that is left."


def _values(named: Named, ranked: Ranked, task: Task, scores: Floats) -> Floats:
    sides = ranked.positives, ranked.negatives
    totals = [np.array(side.total) for side in sides]
    blocks = (scores[start : start + _THRESHOLDS_AT_ONCE] for start in range(0, len(scores), _THRESHOLDS_AT_ONCE))
    counts = ([side.at_least(block) for side in sides] for block in blocks)
    return np.concatenate([at_thresholds(named.metric, task, tp, fp, *totals) for tp, fp in counts])


def goals_of(config: Config, listed: Sequence[Named]) -> dict[str, Goal]:
    """By model, for those whose threshold is chosen."""
    problems, goals = Problems(), {}
    for name, model in config.models.items():
        if choice := model.threshold_choice:
            where = config.where("models", name, "threshold")
            bounds = [(key, 1, low) for key, low in choice.at_least.items()]
            bounds += [(key, -1, high) for key, high in choice.at_most.items()]
            with problems.gather():
                limits = tuple(Limit(_of_labels(key, listed, where), sign, value) for key, sign, value in bounds)
                goals[name] = Goal(where, choice.choose_on, _of_labels(choice.best, listed, where), limits)
                if (best := goals[name].best).metric.better is None:
                    raise RefusedError(f"{where}: no value of '{best.name}' is best. Put it under `at_most` instead.")
    problems.refuse_if_any()
    return goals


def _of_labels(written: object, listed: Sequence[Named], where: str) -> Named:
    try:
        named = resolve_metric(written, listed)
    except RefusedError as refusal:
        raise RefusedError(*(f"{where}: {problem}" for problem in refusal.problems)) from None
    if not follows_from_counts(named.metric) or getattr(named.metric, "average", None) == "samples":
        raise RefusedError(
            f"{where}: '{named.name}' does not follow from the counts at a threshold. Use a metric such as f1, "
            "precision, recall, accuracy, cost or selection_rate."
        )
    return named
