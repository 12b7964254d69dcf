"""Chooses thresholds on one dataset, and applies them to the feeds of all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.resources import Resources
from evalreport.core.batch import Batch, Feed, Partition, Prediction, Rerun
from evalreport.core.task import Model, Task
from evalreport.data.spelling import unified
from evalreport.engine.counting.counter import Counter, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of
from evalreport.engine.passes import counted_passes
from evalreport.engine.thresholds.goals import Goal
from evalreport.feeds.kind import kind_named
from evalreport.results.tables import TableRow
from evalreport.statistics.scores.ranking import Rankings

_BINNED = "chosen among a sample of the scores, since they did not all fit in memory"


@dataclass
class Chooser:
    goals: Mapping[str, Goal]
    """By the config's name of the model."""
    rows: list[TableRow] = field(default_factory=list)
    """Of the table `thresholds`. As in the other tables, the one value of a binary task has no class."""
    _chosen: dict[tuple[str, str], float] = field(default_factory=dict)
    """By model and class."""

    @property
    def datasets(self) -> set[str]:
        return {goal.dataset for goal in self.goals.values()}

    def _tuned(self, task: Task) -> list[tuple[Model, Goal]]:
        entries = ((model, model.name if model.name in self.goals else model.entry) for model in task.working_models)
        return [(model, self.goals[entry]) for model, entry in entries if entry in self.goals]

    def choose(self, feed: Feed, resources: Resources) -> None:
        task = feed.task
        tuned = [(model, goal) for model, goal in self._tuned(task) if goal.dataset == task.dataset]
        for model, goal in tuned:
            _require_scores(task, model, goal)
        requests = [Request(parts_of(EVERYTHING, task)[0], model.name, Rankings()) for model, _ in tuned]
        passes = counted_passes(Counter(feed, resources, 1), {EVERYTHING: requests}, task, resources, lambda _: {})
        counted = next(passes)[EVERYTHING] if tuned else {}
        for request, (model, goal) in zip(requests, tuned, strict=True):
            if isinstance(tally := counted[request], Exception):
                raise tally
            if tally is None:
                raise RefusedError(f"{goal.where}: '{task.dataset}' has no labelled rows to choose a threshold on.")
            for index, ranked in tally.by_class.items():
                label = task.classes[index]
                whose = f"model '{model.name}'" + (f" for '{label}'" if task.positive is None else "")
                self._chosen[model.name, unified(label)] = value = goal.threshold(ranked, task, whose)
                self.rows.append(
                    {
                        "dataset": task.dataset,
                        "model": model.name,
                        "class": label if task.positive is None else None,
                        "value": value,
                        "rule": str(goal),
                        "note": None if ranked.edges is None else _BINNED,
                    }
                )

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
        chosen = {label: value for (name, label), value in self._chosen.items() if name == model.name}
        wanted = [task.classes[index] for index in kind_named(task.kind).thresholded_classes(task)]
        if lacking := [label for label in wanted if unified(label) not in chosen]:
            raise RefusedError(
                f"{goal.where}: '{goal.dataset}' gave model '{model.name}' no threshold for '{lacking[0]}', which "
                f"'{task.dataset}' needs. The model must work on both datasets, and they must have the same classes."
            )
        return [chosen[unified(label)] for label in wanted]


def _require_scores(task: Task, model: Model, goal: Goal) -> None:
    if model.scores == "none":
        raise RefusedError(f"{goal.where}: model '{model.name}' gives no scores, so it has no threshold to choose.")
    if not kind_named(task.kind).thresholded_classes(task):
        raise RefusedError(f"{goal.where}: a threshold needs a positive class. Set `positive` on '{task.dataset}'.")


Decider = Callable[[Prediction], Prediction]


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
