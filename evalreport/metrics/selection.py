"""From the config's list of metrics to the ones that each task gets."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalreport.common.errors import PluginError, Problems, RefusedError
from evalreport.common.options import plain
from evalreport.common.phrases import readable
from evalreport.config.schema import Config, MetricSpec, metric_spec
from evalreport.core.kinds import KINDS, instance_of, packages_of_kinds, registered_kinds
from evalreport.core.task import Kind, Task
from evalreport.metrics.base import METRICS, Metric
from evalreport.metrics.function import function_metric
from evalreport.metrics.of_rows import MeasureMetric


@dataclass(frozen=True)
class Named:
    """A metric under the name that its rows carry."""

    name: str
    metric: Metric

    @property
    def title(self) -> str:
        """What a person reads. A synonym or an `as` in the config wins over the metric's own `display_name`."""
        declared, (name, at, k) = _declared(self.metric), self.name.partition("@")
        title = declared.get("display_name") if declared.get("name") == name else None
        if not title:
            return readable(name) + at + k
        cut = "" if "{k}" in title else at + k
        for option in self.metric.defaults():
            title = title.replace(f"{{{option}}}", str(plain(getattr(self.metric, option))))
        return f"{title}{cut}"


class Choice:
    """The config's metrics. A name may mean another metric in each kind of task, so it is resolved for each."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self.listed: list[Named] = []
        """Each as the first kind that knows it understands it."""
        self._written: list[tuple[MetricSpec, Named, str]] = []
        """Each with its form and its place in the config."""
        self._chosen: dict[str, Named] = {}
        for index, spec in enumerate(config.metrics or ()):
            place = config.where("metrics", index)
            try:
                named = _first_meaning(spec)
                if any(other.name == named.name for other in self.listed):
                    raise RefusedError(f"'{named.name}' is listed twice. Give one of them another name with `as`.")
                self.listed.append(named)
                self._written.append((spec, named, place))
                if isinstance(named.metric, MeasureMetric):
                    named.metric.check_measures([model.measures for model in config.models.values()])
            except RefusedError as refusal:
                for problem in refusal.problems:
                    problems.add(f"{place}: {problem}")
            except PluginError as error:
                raise PluginError(f"{place}: {error}") from error
        self._gated: dict[str, Named] = {}
        """By the gate's name for it, each metric that is computed only because it is gated."""
        for index, gate in enumerate(config.gates):
            # The gates' own check reports an unknown name.
            if gate.metric and not _identify(gate.metric, self.listed) and _may_be_gated(gate.metric, config):
                try:
                    self._gated[gate.metric] = _by_own_name(_first_meaning(MetricSpec(name=gate.metric)))
                except RefusedError as refusal:
                    problems.add(f"{config.where('gates', index, 'metric')}: {refusal}")

    def columns(self) -> dict[str, str]:
        """The dataset columns that the metrics read, each with one of its readers."""
        known = [*self.listed, *self._gated.values()]
        return {column: named.name for named in known for column in named.metric.columns()}

    def partial_measures(self) -> frozenset[str]:
        summaries = (named.metric for named in self.listed if isinstance(named.metric, MeasureMetric))
        return frozenset(name for metric in summaries for name in metric.partial_measures())

    def measures_distances(self) -> bool:
        """Whether a listed metric needs the features."""
        return any("features" in named.metric.needs for named in self.listed)

    def lists_for(self, kind: Kind) -> bool:
        """Whether this kind of task gets listed metrics of its own, and so no default ones."""
        return _particular(self._listed_for(kind))

    def _listed_for(self, kind: Kind) -> list[Named]:
        return [named for spec, first, _ in self._written if (named := _for_kind(spec, first, kind))]

    def identify(self, name: str) -> str | None:
        """The name in the results of the metric that a gate calls `name`."""
        evaluated = list(self._chosen.values())
        return _identify(name, evaluated) or _identify(name, [*self.listed, *self._gated.values()])

    def for_task(self, task: Task) -> list[Named]:
        """The listed metrics of the task's kind, or the defaults when there are none."""
        kind, chosen = instance_of(KINDS.get(task.kind)), self._listed_for(task.kind)
        if not _particular(chosen) and len(chosen) < max(len(self.listed), 1):
            defaults = _without_truth(task) if task.pending and not task.target else kind.default_metrics(task)
            chosen = _registered(defaults, task.kind) + chosen
        unasked = [name for name, applies in kind.unasked_metrics.items() if applies(task)]
        extras = _registered(unasked + ["labelled_share"] * task.awaits_labels, task.kind)
        summaries = [named.metric for named in chosen if isinstance(named.metric, MeasureMetric)]
        summarised = {metric.summarised(model.measures) for metric in summaries for model in task.models}
        measures = dict.fromkeys(name for model in task.models for name in model.measures if name not in summarised)
        extras += [Named(f"mean_{name}", METRICS.get("mean").configured({"of": name})) for name in measures]
        for extra in extras + list(map(_by_own_name, _registered(self._gated, task.kind))):
            if all(extra.metric.identity != other.metric.identity and extra.name != other.name for other in chosen):
                chosen.append(extra)
        self._chosen |= {named.name: named for named in chosen}
        return chosen

    def check_kinds(self, kinds: Collection[Kind]) -> None:
        """Refuse the metrics that no model has a use for."""
        problems = Problems()
        for spec, named, place in self._written:
            if not any(_for_kind(spec, named, kind) for kind in kinds):
                reason = _why_unused(spec, named, kinds)
                problems.add(f"{place}: {reason} See `evalreport metrics` for the ones that fit.")
        problems.refuse_if_any()


def resolve_metric(written: Any, known: Sequence[Named], kind: Kind | None = None) -> Named:
    """A metric that an option names, in any form that `metrics` takes. A bare name may be one of the `known`."""
    try:
        spec = metric_spec(written)
    except ValueError:
        raise RefusedError(f"{written!r} is not a metric. Write a name, or as in {{fbeta: {{beta: 2}}}}.") from None
    if same := next((named for named in known if named.name == spec.name and not spec.options), None):
        return Named(spec.alias, same.metric) if spec.alias else same
    return _first_meaning(spec, kind)


def _split_k(name: str) -> tuple[str, dict[str, Any]]:
    """`ndcg@10` is short for the metric `ndcg` with the option `k`. So are the forms `P_10`, `P.10` and `pass^5`."""
    cut = re.fullmatch(r"(\w+?\^?)(?:_at_|[_.]|(?<=\^))([0-9]+)", name)
    if cut and not METRICS.knows(name) and METRICS.knows(cut[1]) and any(m.named_at_k for m in METRICS.named(cut[1])):
        return cut[1], {"k": int(cut[2])}
    base, at, k = (part.strip() for part in name.partition("@"))
    if at and not k.isdecimal() and METRICS.knows(name):
        return name, {}
    return base, {"k": int(k) if k.isdecimal() else k} if at else {}


def _configured(metric: type[Metric], spec: MetricSpec) -> Named:
    synonyms = vars(metric).get("synonyms", ())
    name, k = (spec.name, {}) if spec.name.lower() in synonyms else _split_k(spec.name)
    if k and "k" in spec.options:
        raise RefusedError(f"'{spec.name}' has its `k` in its name, so leave out the option.")
    instance = metric.configured(spec.options | k)
    if (k or (metric.named_at_k and "k" in spec.options)) and (cut := getattr(instance, "k", None)) is not None:
        name = f"{metric.name}@{cut}"
    elif name not in synonyms or "." in name:
        name = metric.name
    return Named(spec.alias or name, instance)


def _first_meaning(spec: MetricSpec, kind: Kind | None = None) -> Named:
    """The kind's own metric of this name, or else the first that takes these options."""
    name, k = _split_k(spec.name)
    if "." in name and "@" not in name:
        return Named(spec.alias or spec.name, function_metric(name, spec.options | k))
    if kind and (own := _own_class(spec.name, kind)):
        return _configured(own, spec)
    refusals = {}
    for metric in METRICS.named(name):
        try:
            return _configured(metric, spec)
        except RefusedError as refusal:
            refusals[refusal] = len((spec.options | k).keys() - metric.defaults().keys())
    raise min(refusals, key=refusals.__getitem__)  # that of the metric that knows the most of the options


def _own_class(name: str, kind: Kind) -> type[Metric] | None:
    """The whole name comes first, since the 50 of a detector's `map@50` is no `k`."""
    METRICS.load_packages(packages_of_kinds("metrics", [kind]))
    found = (*METRICS.loaded(name), *METRICS.loaded(_split_k(name)[0]))
    return next((metric for metric in found if metric.kind == kind), None)


def _for_kind(spec: MetricSpec, first: Named, kind: Kind) -> Named | None:
    """The metric as this kind computes it. The kind's own metric of that name comes before one that it borrows."""
    own = _own_class(spec.name, kind)
    try:
        named = first if own in (None, type(first.metric)) else _first_meaning(spec, kind)
    except RefusedError:
        return None
    adopted = instance_of(KINDS.get(kind)).adopt(named.metric)
    return Named(named.name, adopted) if adopted else None


def _why_unused(spec: MetricSpec, named: Named, kinds: Collection[Kind]) -> str:
    for kind in kinds:
        try:
            _first_meaning(spec, kind)
        except RefusedError as refusal:
            return f"In {kind}: {refusal}"
    if (kind := str(named.metric.kind)) in kinds:
        return f"'{named.name}' has options that suit none of the models."
    return (
        f"'{named.name}' is a {kind} metric, but no model does {kind}. "
        f"If that is the task, set `task: {kind}` on the dataset."
    )


def _registered(written: Iterable[Any], kind: Kind) -> list[Named]:
    specs = map(metric_spec, written)
    found = (_for_kind(spec, _first_meaning(spec, kind), kind) for spec in specs)
    return [named for named in found if named]


def _by_own_name(named: Named) -> Named:
    return named if "@" in named.name else Named(named.metric.name, named.metric)


def _may_be_gated(name: str, config: Config) -> bool:
    """With a list of metrics, a gate may name only those, and what is shown without being listed."""
    if config.metrics is None:
        return METRICS.knows(_split_k(name)[0])
    return name == "labelled_share" or any(name in kind.unasked_metrics for kind in registered_kinds())


def _identify(name: str, known: Sequence[Named]) -> str | None:
    if any(named.name == name for named in known):
        return name
    base, k = _split_k(name.lower())

    def is_meant(metric: Metric) -> bool:
        names = [*map(str.lower, (metric.name, *_declared(metric).get("synonyms", ())))]
        return name.lower() in names or (base in names and k.get("k") in (None, getattr(metric, "k", None)))

    same = [named for named in known if is_meant(named.metric)]
    exact = [one for one in same if one.metric.identity == one.metric.name or one.name.endswith(f"@{k.get('k')}")]
    return exact[0].name if exact else same[0].name if len(same) == 1 else None


def _declared(metric: Metric) -> Mapping[str, Any]:
    """The attributes of the class that gave it its name. A subclass with a name of its own is not its parent."""
    return next((vars(one) for one in type(metric).__mro__ if "name" in vars(one)), {})


def _without_truth(task: Task) -> list[str]:
    """What can be said of a dataset that has no target."""
    selects = task.positive is not None and any(model.unlabelled is None for model in task.models)
    return ["selection_rate"] * selects + ["labelled_share"]


def _particular(metrics: Iterable[Named]) -> bool:
    return any(named.metric.kind is not None for named in metrics)
