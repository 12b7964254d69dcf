"""From the config's list of metrics to the ones that each task gets."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from evalreport.config.schema import Config, MetricSpec
from evalreport.errors import PluginError, Problems, RefusedError
from evalreport.metrics.base import METRICS, Metric
from evalreport.metrics.function import function_metric
from evalreport.task import Kind, Task

_NOISE_SHARE = "noise_share"


@dataclass(frozen=True)
class Named:
    """A metric under the name that its rows carry."""

    name: str
    metric: Metric


class Choice:
    def __init__(self, config: Config, problems: Problems) -> None:
        self.listed: list[Named] = []
        self._places: dict[str, str] = {}
        for index, spec in enumerate(config.metrics or ()):
            try:
                self._list(Named(spec.alias or spec.name, _instance(spec)))
                self._places[self.listed[-1].name] = config.where("metrics", index)
            except RefusedError as refusal:
                for problem in refusal.problems:
                    problems.add(f"{config.where('metrics', index)}: {problem}")
            except PluginError as error:
                raise PluginError(f"{config.where('metrics', index)}: {error}") from error
        self._gated: list[Named] = []
        if config.metrics is None:
            for index, gate in enumerate(config.gates):
                try:
                    if METRICS.knows(gate.metric):  # or else the gates' own check reports it
                        self._gated += _registered([METRICS.get(gate.metric).name])
                except RefusedError as refusal:
                    problems.add(f"{config.where('gates', index, 'metric')}: {refusal}")
        elif any(gate.metric == _NOISE_SHARE for gate in config.gates) and not self.identify(_NOISE_SHARE):
            self._gated += _registered([_NOISE_SHARE])  # it is shown without being listed, so it may be gated too

    def _list(self, named: Named) -> None:
        if any(other.name == named.name for other in self.listed):
            raise RefusedError(f"'{named.name}' is listed twice. Give one of them another name with `as`.")
        self.listed.append(named)

    def columns(self) -> dict[str, str]:
        """The dataset columns that the metrics read, each with one of its readers."""
        return {column: named.name for named in self.listed + self._gated for column in named.metric.columns()}

    def measures_distances(self) -> bool:
        """Whether a clustering task gets a metric that needs features, as the default ones do."""
        by_default = not any(named.metric.kind == "clustering" for named in self.listed)
        return by_default or any("features" in named.metric.needs for named in self.listed)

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
        chosen = [named for named in self.listed if named.metric.kind == task.kind] or _registered(
            default_metrics(task)
        )
        always = _registered([_NOISE_SHARE] if any(model.has_noise for model in task.models) else [])
        for extra in always + self._gated:
            is_new = all(
                extra.metric.identity != other.metric.identity and extra.name != other.name for other in chosen
            )
            if is_new and extra.metric.kind == task.kind:
                chosen.append(extra)
        return chosen

    def check_kinds(self, kinds: Collection[Kind]) -> None:
        """Refuse the metrics that no model has a use for."""
        Problems(
            f"{self._places[named.name]}: '{named.name}' is a {named.metric.kind} metric, but no model "
            f"does {named.metric.kind}. See `evalreport metrics` for the ones that fit."
            for named in self.listed
            if named.metric.kind not in kinds
        ).refuse_if_any()


def _instance(spec: MetricSpec) -> Metric:
    if "." in spec.name:
        return function_metric(spec.name, spec.options)
    return METRICS.get(spec.name).configured(spec.options)


def _registered(names: Iterable[str]) -> list[Named]:
    return [Named(name, METRICS.get(name).configured({})) for name in names]


def default_metrics(task: Task) -> list[str]:
    if task.kind == "clustering":
        agreement = ["adjusted_rand", "normalized_mutual_info"] if task.classes else []
        return ["silhouette", "calinski_harabasz", "davies_bouldin", "wcss", *agreement]
    offered = {model.scores for model in task.working_models}
    names = ["f1", "accuracy", "balanced_accuracy", "precision", "recall", "specificity", "mcc"]
    if offered - {"none"}:
        names.insert(0 if len(task.classes) == 2 and "none" not in offered else len(names), "roc_auc")
        names.append("average_precision")
    return names + (["log_loss", "brier"] if "probabilities" in offered else [])
