"""Whether a lead belongs to the model or to its threshold."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from evalreport.core.task import Task
from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import EVERYTHING
from evalreport.engine.inference.differences import Pair, differences
from evalreport.engine.inference.estimates import Calculator
from evalreport.engine.inference.evidence import Evidence
from evalreport.engine.tabulator import Tabulator
from evalreport.engine.thresholds import at_thresholds, follows_from_counts
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import OVERALL
from evalreport.metrics.of_labels import ClassShare
from evalreport.metrics.of_scores import RankingMetric
from evalreport.metrics.selection import Named
from evalreport.results.digits import format_estimate
from evalreport.results.records import Verdict
from evalreport.statistics.scores.ranked import Ranking

# Taking the best of many thresholds evens out the replicates, so they vary less than fresh samples do.
_SEARCH_INFLATION = 1.25
_TRIVIAL = (
    "Any model can reach a high or a low {metric} by moving its threshold, so this order may say more of the "
    "thresholds than of the models. Compare them on F1, cost or ROC AUC too."
)


class _Tuned(RankingMetric):
    """Another metric at its best threshold. For one where lower is better, the sign is turned."""

    optimised = True

    of: Metric
    task: Task

    def compute(self, ranking: Ranking) -> ArrayLike:
        none = np.zeros_like(ranking.tp[..., :1])  # a threshold above every score
        tp, fp = (np.concatenate([none, side], axis=-1, dtype=float) for side in (ranking.tp, ranking.fp))
        values = at_thresholds(self.of, self.task, tp, fp, ranking.positives[..., None], ranking.negatives[..., None])
        return np.asarray(np.fmax.reduce(values if self.of.better == "higher" else -values, axis=-1))


class Retuning:
    """For two or more models with scores, ranked on a metric of the labels of two classes."""

    def __init__(self, tabulator: Tabulator) -> None:
        self._tabulator, setup = tabulator, tabulator.calculator.setup
        self._named = named = next((one for one in tabulator.calculator.metrics if one.metric.better), None)
        self._scored = {model.name: model for model in setup.task.working_models if model.scores != "none"}
        metrics = []
        if not named or setup.task.positive is None or len(self._scored) < 2 or not follows_from_counts(named.metric):
            self._named = None
        elif not _is_trivial(named.metric, setup.task):
            metrics.append(Named(named.name, _Tuned(of=named.metric, task=setup.task)))
        self._calculator = Calculator(setup, metrics, tabulator.calculator.replicates)

    def requests(self) -> list[Request]:
        return self._calculator.requests(EVERYTHING) if self._calculator.metrics else []

    def added_to(self, verdict: Verdict, counted: Counted) -> Verdict:
        named, calculator, setup = self._named, self._calculator, self._calculator.setup
        names = [name for name in verdict.ranking[:2] if name in self._scored]
        if len(names) < 2 or not named or self._tabulator.ranked_by is not named:
            return verdict
        sentence, survives = _TRIVIAL.format(metric=named.title), None
        for tuned in calculator.metrics:
            ours, theirs = (calculator.estimate(tuned, self._scored[name], EVERYTHING, counted) for name in names)
            population = calculator.population(EVERYTHING, counted)
            if not population or not np.isfinite(ours.value[0] - theirs.value[0]):
                return verdict
            support = Evidence(setup.task, population).support(tuned.metric, ours.classes, *names)
            pair = Pair(ours, theirs, replace(support, inflation=support.inflation * _SEARCH_INFLATION))
            level = self._tabulator.level or 0.95
            [found] = differences([pair], level, named.metric.bounds, setup.seed)
            lead = (found[OVERALL][part] for part in ("difference", "low", "high", "p"))
            sentence, survives = _in_words(named.title, names[0], names[1], level, *lead)
        return verdict.model_copy(update={"details": (sentence, *verdict.details), "survives_tuning": survives})


def _is_trivial(metric: Metric, task: Task) -> bool:
    """Such as recall, which is best when every row is called positive."""
    is_one_sided = (isinstance(metric, ClassShare) and len(metric.whole) == 2) or metric.grows_with_rows
    return is_one_sided and metric.averaging(task) == "positive"


def _in_words(
    metric: str, leader: str, rival: str, level: float, lead: float, low: float, high: float, p: float
) -> tuple[str, bool | None]:
    ahead, behind = (leader, rival) if lead >= 0 else (rival, leader)
    ends = (None, None) if np.isnan(p) else (low, high) if lead >= 0 else (-high, -low)
    gap = format_estimate(abs(lead), *ends)
    tuned = f"With each at its best threshold, {ahead} leads {behind} on {metric} by {gap}"
    if np.isnan(p):
        return f"{tuned}.", None
    if p >= 1 - level:
        return f"{tuned}, which may be noise. So a lead may come from the thresholds, and not from the models.", False
    if ahead == leader:
        return f"{tuned}, so the lead survives tuning both thresholds.", True
    return f"{tuned}. So the order comes from the thresholds, and not from the models.", False
