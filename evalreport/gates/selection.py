"""Which rows each gate covers. A gate that covers none would pass forever, so it is refused."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from evalreport.common.errors import Problems, RefusedError, did_you_mean
from evalreport.config.schema import AgainstDataset, AgainstModel, Config, GateSpec
from evalreport.core.task import Task
from evalreport.data.spelling import canonical, unified
from evalreport.gates.measurements import Measurement, Place, definition_of, latest_rows, rows_of
from evalreport.results.records import Definition
from evalreport.results.results import Results

Identify = Callable[[str], str | None]
"""From a metric as a gate names it to its name in the results, or None if the run has no such metric."""
EVERY_CLASS = "*"


@dataclass(frozen=True)
class Gate:
    """A gate of the config, tied to one run's results."""

    number: int
    spec: GateSpec
    definition: Definition
    slicings: frozenset[tuple[str, str]]
    """The dataset and name of each slicing that it covers."""
    labels: Mapping[str, str]
    """By dataset, its class as the results spell it. Empty for a gate on the overall value."""

    @property
    def label(self) -> str | None:
        return next(iter(self.labels.values()), None)

    def rows(self, results: Results, metric: str) -> dict[Place, Measurement]:
        """The rows that it covers, in this run or in an earlier one."""
        slices = {
            (task.dataset, key)
            for task in results.tasks
            for slicing in task.slicings
            if (task.dataset, slicing.name) in self.slicings
            for key in slicing.keys
        }
        # A dataset without a target is covered only by name, or for a metric that needs no truth.
        unnamed = [task for task in results.tasks if task.dataset != self.spec.dataset]
        unlabelled = {task.dataset for task in unnamed if task.pending and not task.target}
        rows = {
            place: row
            for place, row in rows_of(results, metric, classes=self.label is not None).items()
            if covers(self.spec, place.dataset, place.model)
            and (self.label in (None, EVERY_CLASS) or unified(self.labels.get(place.dataset, "")) == place.class_key)
            and (place.slice_key is None or self.spec.period or (place.dataset, place.slice_key) in slices)
            and (row.n or place.dataset not in unlabelled)
        }
        return latest_rows(rows, results.tasks) if self.spec.period else rows

    def is_overall(self, place: Place) -> bool:
        """Whether the gate asks for this very row, rather than for each slice or class that turns up."""
        return (place.slice_key is None or bool(self.spec.period)) and self.label != EVERY_CLASS


def rival_of(spec: GateSpec) -> str | None:
    return spec.against.model if isinstance(spec.against, AgainstModel) else None


def reference_dataset(spec: GateSpec) -> str | None:
    return spec.against.dataset if isinstance(spec.against, AgainstDataset) else None


def covers(spec: GateSpec, dataset: str, model: str) -> bool:
    """A gate on a sweep's name covers every model of the sweep."""
    named = spec.model in (None, model) or model.startswith(f"{spec.model}[")
    return named and spec.dataset in (None, dataset) and model != rival_of(spec) and dataset != reference_dataset(spec)


def check_gates(config: Config, identify: Identify) -> None:
    """Refuse the gates that the config alone shows to match nothing."""
    problems = Problems()
    for number, spec in enumerate(config.gates):
        for key, problem in _mistakes(spec, config, identify):
            problems.add(f"{config.where('gates', number, key)}: {problem}")
    problems.refuse_if_any()


def analysis_named(config: Config, name: str) -> str | None:
    """The name in the results of the analysis that a gate calls `name`."""
    known = [spec.alias or spec.name for spec in config.analyses]
    renamed = [spec.alias for spec in config.analyses if spec.name == name]
    return name if name in known else renamed[0] if len(renamed) == 1 else None


def _mistakes(spec: GateSpec, config: Config, identify: Identify) -> Iterable[tuple[str, str]]:
    named = {name: dataset for name, dataset in config.datasets.items() if spec.dataset in (None, name)}
    datasets = [dataset for name, dataset in named.items() if name != reference_dataset(spec)]
    if spec.period and datasets and not any(dataset.time for dataset in datasets):
        yield "period", "The gate judges a period, but its data has none. Add `time` to the dataset."
    if spec.analysis:
        if analysis_named(config, spec.analysis) is None:
            hint = did_you_mean(spec.analysis, [one.alias or one.name for one in config.analyses])
            yield "analysis", f"This run has no analysis '{spec.analysis}'.{hint or ' List it under `analyses`.'}"
        return
    if identify(spec.metric) is None:
        listed = [metric.alias or metric.name for metric in config.metrics or ()]
        hint = did_you_mean(spec.metric, listed) or " Name one from `evalreport metrics`, under `metrics` too."
        yield "metric", f"This run has no metric '{spec.metric}' to gate.{hint}"
    sliced = any(dataset.slices or dataset.time or (dataset.split and dataset.split.folds) for dataset in datasets)
    if spec.slices and datasets and not sliced:
        yield "slices", "The gate covers slices, but its data has none. Add `slices` to the dataset."


def _unknown(what: str, name: str, known: Iterable[str]) -> str:
    names = list(dict.fromkeys(known))
    listing = f" There are: {', '.join(names[:12])}{', ...' * (len(names) > 12)}." if names else ""
    return f"There is no {what} '{name}' for this gate.{did_you_mean(name, names) or listing}"


def select_gates(results: Results, config: Config, identify: Identify) -> list[Gate]:
    """Tie each gate to the results, and refuse those that the data shows to match nothing."""
    problems, gates = Problems(), []
    for number, spec in enumerate(config.gates):
        if spec.analysis:
            continue
        try:
            gates.append(_select(number, config, results, identify(spec.metric) or spec.metric))
        except RefusedError as refusal:
            problems.add(f"{config.where('gates', number)}: {refusal}")
    # When something broke, that is why rows are missing. The page and the exit status report it already.
    if not results.failures:
        problems.refuse_if_any()
    return gates


def _select(number: int, config: Config, results: Results, metric: str) -> Gate:
    spec = config.gates[number]
    definition = definition_of(results, metric, spec.dataset)
    if definition is None:
        raise RefusedError(f"No model here has the metric '{spec.metric}', so the gate matches nothing.")
    if spec.max_drop is not None and definition.better is None:
        raise RefusedError(f"'{metric}' has no better direction, so it cannot drop. Use `min` or `max`.")
    kinds = {one.kind for one in results.definitions if one.name == metric}
    tasks = [task for task in results.tasks if task.kind in kinds and spec.dataset in (None, task.dataset)]
    gate = Gate(number, spec, definition, _slicings(spec, tasks), _labels(spec, tasks, config))
    places = gate.rows(results, metric)
    if not places:
        raise RefusedError(_why_nothing(gate, tasks))
    if spec.slices and all(place.slice_key is None for place in places):
        raise RefusedError(f"There are no values of '{metric}' by slice for this gate. Remove its `slices`.")
    if (rival := rival_of(spec)) is not None:
        datasets = {place.dataset for place in places}
        models = [model.name for task in tasks if task.dataset in datasets for model in task.models]
        if rival not in models:
            raise RefusedError(_unknown("model", rival, models))
    if (dataset := reference_dataset(spec)) is not None:
        there = {model.name for task in results.tasks if task.dataset == dataset for model in task.models}
        if lacking := sorted({place.model for place in places} - there):
            raise RefusedError(
                f"Model '{lacking[0]}' is not evaluated on {dataset}, so there is nothing to compare it with. "
                "Add that to its `datasets`, or limit the gate with `model`."
            )
    return gate


def _slicings(spec: GateSpec, tasks: list[Task]) -> frozenset[tuple[str, str]]:
    every = [(task.dataset, slicing.name) for task in tasks for slicing in task.slicings]
    if isinstance(spec.slices, bool):
        return frozenset(every if spec.slices else ())
    names = [name for _, name in every]
    for wanted in spec.slices:
        if wanted.casefold() not in map(str.casefold, names):
            raise RefusedError(_unknown("slice column", wanted, names))
    return frozenset(pair for pair in every if pair[1].casefold() in map(str.casefold, spec.slices))


def _labels(spec: GateSpec, tasks: list[Task], config: Config) -> dict[str, str]:
    """Like any label in the config: `1.0` and `true` name the class 1, and `labels` renames it."""
    if spec.class_ is None:
        return {}
    if spec.class_ == EVERY_CLASS:
        return {task.dataset: EVERY_CLASS for task in tasks}

    def plain(label: str) -> str:
        return unified(canonical(label))

    wanted, labels = plain(spec.class_), {}
    for task in tasks:
        classes = {plain(label): label for label in task.classes}
        renamed = {plain(old): plain(new) for old, new in config.datasets[task.dataset].labels.items()}
        if label := classes.get(wanted) or classes.get(renamed.get(wanted, "")):
            labels[task.dataset] = label
        elif any(covers(spec, task.dataset, model.name) for model in task.models):
            unknown = _unknown("class", spec.class_, task.classes)
            raise RefusedError(f"On {task.dataset}: {unknown} Or limit it with `dataset`." if tasks[1:] else unknown)
    return labels


def _why_nothing(gate: Gate, tasks: list[Task]) -> str:
    models = [(task.dataset, model.name) for task in tasks for model in task.models]
    if not any(covers(gate.spec, *pair) for pair in models):
        return f"The gate matches no model that has '{gate.definition.name}'. Check its `model` and `dataset`."
    if all(task.pending and not task.target for task in tasks):
        return f"'{gate.definition.name}' needs the truth. Give the dataset a `target`."
    if "positive" in gate.definition.averaging.values() and gate.label is not None:
        return f"'{gate.definition.name}' is measured for the positive class alone. Give the metric `average: macro`."
    if gate.label is not None:
        return f"'{gate.definition.name}' has no value for each class here. Remove the gate's `class`."
    return f"The gate's models have no '{gate.definition.name}', so it matches nothing."
