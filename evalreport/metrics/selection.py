"""From the config's list of metrics to the ones that each task gets."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from evalreport.common.errors import PluginError, Problems, RefusedError, did_you_mean
from evalreport.common.metric_titles import readable
from evalreport.common.options import plain
from evalreport.common.phrases import setting
from evalreport.config.schema import Config, MetricSpec, metric_spec
from evalreport.core.task import Kind, Task
from evalreport.feeds.kind import all_kinds, kind_named, packages_of_kinds
from evalreport.metrics.base import METRICS, Metric
from evalreport.metrics.function import function_metric
from evalreport.metrics.of_measures import MeasureMetric


@dataclass(frozen=True)
class Named:
    """A metric under the name that its rows carry."""

    name: str
    metric: Metric

    @property
    def title(self) -> str:
        """What a person reads. A synonym or an `as` in the config wins over the metric's own `display_name`."""
        # A subclass with a name of its own must not pass for its parent.
        owner = next((vars(one) for one in type(self.metric).__mro__ if "name" in vars(one)), None)
        if owner is None or owner["name"] != self.name or not (title := owner.get("display_name")):
            return readable(self.name)
        for option in self.metric.defaults():
            title = title.replace(f"{{{option}}}", str(plain(getattr(self.metric, option))))
        return str(title)


class Choice:
    def __init__(self, config: Config, problems: Problems) -> None:
        self.listed: list[Named] = []
        self._places: dict[str, str] = {}
        for index, spec in enumerate(config.metrics or ()):
            try:
                self._list(Named(spec.alias or spec.name, _instance(spec)))
                self._places[self.listed[-1].name] = config.where("metrics", index)
                _check_measure(self.listed[-1].metric, config)
            except RefusedError as refusal:
                for problem in refusal.problems:
                    problems.add(f"{config.where('metrics', index)}: {problem}")
            except PluginError as error:
                raise PluginError(f"{config.where('metrics', index)}: {error}") from error
        self._gated: list[Named] = []
        if config.metrics is None:
            for index, gate in enumerate(config.gates):
                try:
                    if gate.metric and METRICS.knows(gate.metric):  # or else the gates' own check reports it
                        self._gated += _registered([METRICS.get(gate.metric).name])
                except RefusedError as refusal:
                    problems.add(f"{config.where('gates', index, 'metric')}: {refusal}")
        else:  # what is shown without being listed may be gated too
            unasked = {name for kind in all_kinds() for name in kind.unasked_metrics} | {"labelled_share"}
            gated = dict.fromkeys(gate.metric for gate in config.gates)
            self._gated += _registered(name for name in gated if name in unasked and not self.identify(name))

    def _list(self, named: Named) -> None:
        if any(other.name == named.name for other in self.listed):
            raise RefusedError(f"'{named.name}' is listed twice. Give one of them another name with `as`.")
        self.listed.append(named)

    def columns(self) -> dict[str, str]:
        """The dataset columns that the metrics read, each with one of its readers."""
        return {column: named.name for named in self.listed + self._gated for column in named.metric.columns()}

    def measures_distances(self) -> bool:
        """Whether a listed metric needs the features."""
        return any("features" in named.metric.needs for named in self.listed)

    def lists_for(self, kind: Kind) -> bool:
        """Whether this kind of task gets listed metrics of its own, and so no default ones."""
        return _particular(_adopted(self.listed, kind))

    def identify(self, name: str) -> str | None:
        """The name in the results of the metric that a gate calls `name`."""
        known = self.listed + self._gated
        if any(named.name == name for named in known):
            return name
        same = [named for named in known if name in (named.metric.name, *vars(type(named.metric)).get("synonyms", ()))]
        plain = [named for named in same if named.metric.identity == named.metric.name]
        return plain[0].name if plain else same[0].name if len(same) == 1 else None

    def for_task(self, task: Task) -> list[Named]:
        """The listed metrics of the task's kind, or the defaults when there are none."""
        METRICS.load_packages(packages_of_kinds("metrics", [task.kind]))  # or other kinds' are searched first
        kind, chosen = kind_named(task.kind), _adopted(self.listed, task.kind)
        if not _particular(chosen) and len(chosen) < max(len(self.listed), 1):
            defaults = _adopted(_registered(kind.default_metrics(task)), task.kind)
            chosen = (_without_truth(task) if task.pending and not task.target else defaults) + chosen
        unasked = _registered(name for name, applies in kind.unasked_metrics.items() if applies(task))
        unasked += _registered(["labelled_share"] if task.awaits_labels else [])
        summarised = {named.metric.of for named in chosen if isinstance(named.metric, MeasureMetric)}
        measures = dict.fromkeys(name for model in task.models for name in model.measures if name not in summarised)
        unasked += [Named(f"mean_{name}", METRICS.get("mean").configured({"of": name})) for name in measures]
        for extra in _adopted(unasked + self._gated, task.kind):
            if all(extra.metric.identity != other.metric.identity and extra.name != other.name for other in chosen):
                chosen.append(extra)
        return chosen

    def check_kinds(self, kinds: Collection[Kind]) -> None:
        """Refuse the metrics that no model has a use for."""
        Problems(
            f"{self._places[named.name]}: '{named.name}' "
            + (
                "has options that suit none of the models."
                if named.metric.kind in kinds
                else f"is a {named.metric.kind} metric, but no model does {named.metric.kind}. "
                f"If that is the task, set `task: {named.metric.kind}` on the dataset."
            )
            + " See `evalreport metrics` for the ones that fit."
            for named in self.listed
            if not any(kind_named(kind).adopt(named.metric) for kind in kinds)
        ).refuse_if_any()


def resolve_metric(written: Any, known: Sequence[Named]) -> Named:
    """A metric that an option names, in any form that `metrics` takes. A bare name may be one of the `known`."""
    try:
        spec = metric_spec(written)
    except ValueError:
        raise RefusedError(f"{written!r} is not a metric. Write a name, or as in {{fbeta: {{beta: 2}}}}.") from None
    same = next((named for named in known if named.name == spec.name and not spec.options), None)
    if same and not spec.alias:
        return same
    return Named(spec.alias or spec.name, same.metric if same else _instance(spec))


def _check_measure(metric: Metric, config: Config) -> None:
    known = [name for model in config.models.values() for name in model.measures]
    if isinstance(metric, MeasureMetric) and metric.of not in known:
        example = setting("measures", {metric.of: "COLUMN"})
        hint = did_you_mean(metric.of, known) or f" Name its column on the model, as in {example}."
        raise RefusedError(f"No model has the measure '{metric.of}'.{hint}")


def _without_truth(task: Task) -> list[Named]:
    """What can be said of a dataset that has no target."""
    selects = task.positive is not None and any(model.unlabelled is None for model in task.models)
    return _adopted(_registered(["selection_rate"] * selects + ["labelled_share"]), task.kind)


def _adopted(metrics: Iterable[Named], kind: Kind) -> list[Named]:
    return [Named(named.name, metric) for named in metrics if (metric := kind_named(kind).adopt(named.metric))]


def _particular(metrics: Iterable[Named]) -> bool:
    return any(named.metric.kind is not None for named in metrics)


def _instance(spec: MetricSpec) -> Metric:
    if "." in spec.name:
        return function_metric(spec.name, spec.options)
    return METRICS.get(spec.name).configured(spec.options)


def _registered(names: Iterable[str]) -> list[Named]:
    return [Named(name, METRICS.get(name).configured({})) for name in names]
