"""Chooses thresholds on one dataset, and applies them to the feeds of all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import Problems, RefusedError
from evalreport.common.phrases import joined
from evalreport.common.resources import Resources
from evalreport.config.schema import Config
from evalreport.core.batch import Batch, Feed, Partition, Prediction, Rerun
from evalreport.core.task import Model, Task
from evalreport.data.spelling import unified
from evalreport.engine.counting.counter import Counter, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of
from evalreport.feeds.kind import kind_named
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import numbers
from evalreport.metrics.of_labels import ClassMetric, ConfusionMetric
from evalreport.metrics.selection import Named, resolve_metric
from evalreport.results.digits import format_value
from evalreport.results.tables import TableRow
from evalreport.statistics.confusion import ClassCounts, ConfusionTable
from evalreport.statistics.scores.ranked import Ranked
from evalreport.statistics.scores.ranking import Rankings
from evalreport.statistics.sorting import distinct

_ROUNDING = 1e-12  # so that 8 of 10 weighted rows count as 0.8
_THRESHOLDS_AT_ONCE = 1 << 18
_BINNED = "chosen among a sample of the scores, since they did not all fit in memory"
Decider = Callable[[Prediction], Prediction]


@dataclass(frozen=True)
class Limit:
    named: Named
    sign: int
    """1 for at least, and -1 for at most."""
    value: float

    def __str__(self) -> str:
        return f"{self.named.title} at {'least' if self.sign > 0 else 'most'} {self.value:g}"


@dataclass(frozen=True)
class Goal:
    """What one model's threshold is chosen for."""

    where: str
    dataset: str
    best: Named
    limits: Sequence[Limit]

    def __str__(self) -> str:
        aim = f"the {'highest' if self.best.metric.better == 'higher' else 'lowest'} {self.best.title}"
        return aim + _with(self.limits)

    def threshold(self, ranked: Ranked, task: Task, whose: str) -> float:
        """One of the scores. On a tie it is the highest."""
        if not (ranked.positives.total and ranked.negatives.total):
            raise RefusedError(
                f"{self.where}: no threshold can be chosen for {whose} on '{self.dataset}', which needs rows both "
                "of the class and outside it."
            )
        scores = np.union1d(distinct(ranked.positives.values), distinct(ranked.negatives.values))[::-1]
        scores = scores if ranked.edges is None else scores[np.isin(scores, ranked.edges)]
        refusal = f"{self.where}: no threshold of {whose} gives {self} on '{self.dataset}'."
        for place, limit in enumerate(self.limits):
            values = _values(limit.named.metric, ranked, task, scores)
            holds = limit.sign * (values - limit.value) >= -_ROUNDING * abs(limit.value)
            if not holds.any() and np.isfinite(values).any():
                nearest = np.nanargmax(limit.sign * values)
                raise RefusedError(
                    f"{refusal} The best that can be had{_with(self.limits[:place])} is {limit.named.title} "
                    f"{format_value(values[nearest])}, at the threshold {scores[nearest]:.6g}. Loosen a limit."
                )
            scores = scores[holds]
        merit = _values(self.best.metric, ranked, task, scores) * (1 if self.best.metric.better == "higher" else -1)
        if not np.isfinite(merit).any():
            raise RefusedError(f"{refusal} A metric that it names is undefined at every threshold that is left.")
        return float(scores[np.argmax(merit >= np.nanmax(merit) - _ROUNDING * abs(np.nanmax(merit)))])


def _with(limits: Sequence[Limit]) -> str:
    return f" with {joined([str(limit) for limit in limits])}" if limits else ""


def goals_of(config: Config, listed: Sequence[Named]) -> dict[str, Goal]:
    """By the config's name of each model whose threshold is chosen."""

    def of_labels(written: object) -> Named:
        named = resolve_metric(written, listed)
        if not follows_from_counts(named.metric) or getattr(named.metric, "average", None) == "samples":
            raise RefusedError(
                f"'{named.name}' does not follow from the counts at a threshold. Use a metric such as f1, "
                "precision, recall, accuracy, cost or selection_rate."
            )
        return named

    problems, goals = Problems(), {}
    for name, model in config.models.items():
        if choice := model.threshold_choice:
            where = config.where("models", name, "threshold")
            with problems.gather(where):
                limits = [Limit(of_labels(key), 1, low) for key, low in choice.at_least.items()]
                limits += [Limit(of_labels(key), -1, high) for key, high in choice.at_most.items()]
                if (best := of_labels(choice.best)).metric.better is None:
                    raise RefusedError(f"no value of '{best.name}' is best. Put it under `at_most` instead.")
                goals[name] = Goal(where, choice.choose_on, best, limits)
    problems.refuse_if_any()
    return goals


class Chooser:
    def __init__(self, goals: Mapping[str, Goal]) -> None:
        self.goals, self.datasets = goals, {goal.dataset for goal in goals.values()}
        self.rows: list[TableRow] = []
        """Of the table `thresholds`. As in the other tables, the one value of a binary task has no class."""
        self._chosen: dict[tuple[str, str], float] = {}
        """By model and class."""

    def _tuned(self, task: Task) -> list[tuple[Model, Goal]]:
        entries = ((model, model.name if model.name in self.goals else model.entry) for model in task.working_models)
        return [(model, self.goals[entry]) for model, entry in entries if entry in self.goals]

    def choose(self, feed: Feed, resources: Resources) -> None:
        task = feed.task
        tuned = [(model, goal) for model, goal in self._tuned(task) if goal.dataset == task.dataset]
        for model, goal in tuned:
            _require_scores(task, model, goal)
        requests = [Request(parts_of(EVERYTHING, task)[0], model.name, Rankings()) for model, _ in tuned]
        counted = next(Counter(feed, resources, 1).passes({EVERYTHING: requests}))[EVERYTHING] if tuned else {}
        for request, (model, goal) in zip(requests, tuned, strict=True):
            if isinstance(tally := counted[request], Exception):
                raise tally
            if tally is None:
                raise RefusedError(f"{goal.where}: '{task.dataset}' has no labelled rows to choose a threshold on.")
            for index, ranked in tally.by_class.items():
                label = task.classes[index] if task.positive is None else None
                value = goal.threshold(ranked, task, f"model '{model.name}'" + (f" for '{label}'" if label else ""))
                self._chosen[model.name, unified(task.classes[index])] = value
                row = {"dataset": task.dataset, "model": model.name, "class": label, "value": value, "rule": str(goal)}
                self.rows.append(row | {"note": None if ranked.edges is None else _BINNED})

    def applied(self, feed: Feed) -> Feed:
        task, kind = feed.task, kind_named(feed.task.kind)
        if not (tuned := self._tuned(task)):
            return feed
        changed = {model.name: kind.with_thresholds(model, self._values(task, model, goal)) for model, goal in tuned}
        task = task.model_copy(update={"models": tuple(changed.get(one.name, one) for one in task.models)})
        deciders = {name: partial(kind.decided, task, model) for name, model in changed.items()}
        flattered = [
            f"On {task.dataset}, the figures of '{model.name}' that depend on its threshold are flattering, since it "
            "was chosen on these very rows. Judge it on another dataset."
            for model, goal in tuned
            if goal.dataset == task.dataset
        ]
        reruns = feed.reruns and {
            name: partial(_DecidedRerun, make, deciders[name]) if name in deciders else make
            for name, make in feed.reruns.items()
        }
        return replace(
            feed,
            task=task,
            partitions=lambda: (partial(_decided, task, deciders, one) for one in feed.partitions()),
            warnings=[*feed.warnings, *flattered],
            alone=[partial(lambda make: self.applied(make()), make) for make in feed.alone],
            reruns=reruns,
        )

    def _values(self, task: Task, model: Model, goal: Goal) -> list[float]:
        _require_scores(task, model, goal)
        wanted = [task.classes[index] for index in kind_named(task.kind).thresholded_classes(task)]
        if lacking := [label for label in wanted if (model.name, unified(label)) not in self._chosen]:
            raise RefusedError(
                f"{goal.where}: '{goal.dataset}' gave model '{model.name}' no threshold for '{lacking[0]}', which "
                f"'{task.dataset}' needs. The model must work on both datasets, and they must have the same classes."
            )
        return [self._chosen[model.name, unified(label)] for label in wanted]


def _require_scores(task: Task, model: Model, goal: Goal) -> None:
    if model.scores == "none":
        raise RefusedError(f"{goal.where}: model '{model.name}' gives no scores, so it has no threshold to choose.")
    if not kind_named(task.kind).thresholded_classes(task):
        raise RefusedError(f"{goal.where}: a threshold needs a positive class. Set `positive` on '{task.dataset}'.")


def _decided(task: Task, deciders: Mapping[str, Decider], partition: Partition) -> Batch:
    batch = partition()
    changed = {name: decide(batch.predictions[name]) for name, decide in deciders.items()}
    return replace(batch, task=task, predictions={**batch.predictions, **changed})


class _DecidedRerun:
    def __init__(self, make: Callable[[], Rerun], decide: Decider) -> None:
        self._rerun, self._decide = make(), decide
        self.features = self._rerun.features

    def __call__(self, feature: str | None, donors: Ints) -> Prediction:
        return self._decide(self._rerun(feature, donors))


def _values(metric: Metric, ranked: Ranked, task: Task, scores: Floats) -> Floats:
    sides = ranked.positives, ranked.negatives
    totals = [np.array(side.total) for side in sides]
    blocks = np.array_split(scores, 1 + len(scores) // _THRESHOLDS_AT_ONCE)
    counts = ([side.at_least(block) for side in sides] for block in blocks)
    return np.concatenate([at_thresholds(metric, task, tp, fp, *totals) for tp, fp in counts])


def follows_from_counts(metric: Metric) -> bool:
    return isinstance(metric, ClassMetric | ConfusionMetric) or hasattr(metric, "from_counts")


def at_thresholds(metric: Metric, task: Task, tp: Floats, fp: Floats, positives: Floats, negatives: Floats) -> Floats:
    """The result has the shape of `tp`, to which the totals broadcast. It is NaN where undefined."""
    counts = ClassCounts(tp, fp, (positives - tp).clip(0), (negatives - fp).clip(0))
    with np.errstate(all="ignore"):
        if isinstance(metric, ConfusionMetric):
            return numbers(metric.compute(_table(counts, task)), tp.shape)
        if not isinstance(metric, ClassMetric):
            return numbers(metric.from_counts(counts), tp.shape)  # type: ignore[attr-defined]
        if task.positive is None or metric.averaging(task) == "positive":
            return numbers(metric.compute(counts), tp.shape)
        return _averaged(metric, counts, task)


def _both(first: Floats, second: Floats) -> Floats:
    return np.stack([first, second], axis=-1)


def _averaged(metric: ClassMetric, one: ClassCounts, task: Task) -> Floats:
    counts = ClassCounts(_both(one.tp, one.tn), _both(one.fp, one.fn), _both(one.fn, one.fp), _both(one.tn, one.tp))
    counts = counts.pooled() if metric.averaging(task) == "micro" else counts
    values = numbers(metric.compute(counts), counts.tp.shape)
    weights = counts.tp + counts.fn if metric.averaging(task) == "weighted" else np.ones(values.shape)
    weights = weights * ~np.isnan(values) if metric.undefined_as is None else weights
    return np.asarray((np.nan_to_num(values, nan=metric.undefined_as or 0) * weights).sum(-1) / weights.sum(-1))


def _table(counts: ClassCounts, task: Task) -> ConfusionTable:
    """With the negative class first."""
    classes = task.classes[:: 1 if task.positive else -1] if task.positive is not None else ("without", "with")

    def cells() -> tuple[Ints, Ints, Floats]:
        weights = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], axis=-1)
        return np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), weights

    correct, missed = _both(counts.tn, counts.tp), _both(counts.fp, counts.fn)
    return ConfusionTable(classes, np.arange(2), correct, missed, missed[..., ::-1], cells)
