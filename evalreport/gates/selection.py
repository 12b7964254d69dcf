"""Which values each gate covers. A gate that covers none would pass forever, so it is refused."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from evalreport.common.errors import Problems, RefusedError, did_you_mean
from evalreport.config.schema import AgainstDataset, AgainstModel, Config, GateSpec
from evalreport.core.task import Task
from evalreport.data.spelling import canonical, unified
from evalreport.gates.drops import Measurement
from evalreport.results.records import Definition
from evalreport.results.results import Results

Identify = Callable[[str], str | None]
"""From a metric as a gate names it to its name in the results, or None if the run has no such metric."""
_EVERY_CLASS = "*"


class Place(NamedTuple):
    """Where a metric was measured. It holds keys, since two slices can share a label and `true` is also `1`."""

    dataset: str
    model: str
    class_key: str | None
    slice_key: str | None


class Gate:
    """A gate on a metric, tied to one run's results. It refuses itself if the data shows it to match nothing."""

    def __init__(self, number: int, config: Config, results: Results, identify: Identify) -> None:
        spec = config.gates[number]
        metric = identify(spec.metric) or spec.metric
        if (definition := definition_of(results, metric, spec.dataset)) is None:
            raise RefusedError(f"No model here has the metric '{spec.metric}', so the gate matches nothing.")
        if spec.max_drop is not None and definition.better is None:
            raise RefusedError(f"'{metric}' has no better direction, so it cannot drop. Use `min` or `max`.")
        kinds = {one.kind for one in results.definitions if one.name == metric}
        tasks = [task for task in results.tasks if task.kind in kinds and spec.dataset in (None, task.dataset)]
        self.number, self.spec, self.definition = number, spec, definition
        self.rival, self.reference_dataset = _rival(spec), _reference_dataset(spec)
        earlier = "the baseline" if spec.against == "baseline" else "the last passing run"
        self.against = self.rival or self.reference_dataset or earlier
        """What `max_drop` compares with, in words."""
        self._slicings, self._labels = _slicings(spec, tasks), _labels(spec, tasks, config)
        self.rows = self.rows_in(results, metric)
        self._require_rows(tasks)
        self._require_references(tasks, results)

    def rows_in(self, results: Results, metric: str) -> dict[Place, Measurement]:
        """The values that it covers, in this run or in an earlier one."""
        spec = self.spec
        slices = {
            (task.dataset, key)
            for task in results.tasks
            for slicing in task.slicings
            if (task.dataset, slicing.name) in self._slicings
            for key in slicing.keys
        }
        # A dataset without a target is covered only by name, or for a metric that needs no truth.
        unlabelled = {task.dataset for task in results.tasks if task.pending and not task.target} - {spec.dataset}
        rows = {
            place: row
            for place, row in measurements(results, metric, spec.class_ is not None).items()
            if covers(spec, place.dataset, place.model)
            and (not self._labels or unified(self._labels.get(place.dataset, "")) == place.class_key)
            and (place.slice_key is None or spec.period or (place.dataset, place.slice_key) in slices)
            and (row.n or place.dataset not in unlabelled)
        }
        return _latest(rows, results.tasks) if spec.period else rows

    def is_overall(self, place: Place) -> bool:
        """Whether the gate asks for this very row, rather than for each slice or class that turns up."""
        return (place.slice_key is None or bool(self.spec.period)) and self.spec.class_ != _EVERY_CLASS

    @property
    def rule(self) -> str:
        """The gate in words."""
        spec, subject = self.spec, self.definition.name
        if spec.class_ is not None:
            subject += f" of class {next(iter(self._labels.values()))}" if self._labels else " of each class"
        if spec.max_drop is None:
            limits = (("at least", spec.min), ("at most", spec.max))
            demand = " and ".join(f"{words} {limit:.12g}" for words, limit in limits if limit is not None)
        else:
            demand = f"at most {spec.max_drop:.12g} worse" if spec.max_drop else "no worse"
            demand += f" than {self.against}"
        return f"{subject} {demand}{scope_in_words(spec)}"

    def _require_rows(self, tasks: Sequence[Task]) -> None:
        spec, name = self.spec, self.definition.name
        if self.rows:
            if spec.slices and all(place.slice_key is None for place in self.rows):
                raise RefusedError(f"There are no values of '{name}' by slice for this gate. Remove its `slices`.")
        elif not any(covers(spec, task.dataset, model.name) for task in tasks for model in task.models):
            raise RefusedError(f"The gate matches no model that has '{name}'. Check its `model` and `dataset`.")
        elif all(task.pending and not task.target for task in tasks):
            raise RefusedError(f"'{name}' needs the truth. Give the dataset a `target`.")
        elif spec.class_ is None:
            raise RefusedError(f"The gate's models have no '{name}', so it matches nothing.")
        elif "positive" in self.definition.averaging.values():
            raise RefusedError(f"'{name}' is measured for the positive class alone. Give the metric `average: macro`.")
        else:
            raise RefusedError(f"'{name}' has no value for each class here. Remove the gate's `class`.")

    def _require_references(self, tasks: Sequence[Task], results: Results) -> None:
        datasets = {place.dataset for place in self.rows}
        here = [model.name for task in tasks if task.dataset in datasets for model in task.models]
        if self.rival and self.rival not in here:
            raise RefusedError(_unknown("model", self.rival, here))
        there = {one.name for task in results.tasks if task.dataset == self.reference_dataset for one in task.models}
        if self.reference_dataset and (lacking := sorted({place.model for place in self.rows} - there)):
            raise RefusedError(
                f"Model '{lacking[0]}' is not evaluated on {self.against}, so there is nothing to compare it with. "
                "Add that to its `datasets`, or limit the gate with `model`."
            )


def select_gates(results: Results, config: Config, identify: Identify) -> list[Gate]:
    problems, gates = Problems(), []
    for number in (number for number, spec in enumerate(config.gates) if spec.metric):
        with problems.gather(config.where("gates", number)):
            gates.append(Gate(number, config, results, identify))
    # When something broke, that is why rows are missing. The page and the exit status report it already.
    if not results.failures:
        problems.refuse_if_any()
    return gates


def check_gates(config: Config, identify: Identify) -> None:
    """Refuse the gates that the config alone shows to match nothing."""
    Problems(
        f"{config.where('gates', number, key)}: {problem}"
        for number, spec in enumerate(config.gates)
        for key, problem in _mistakes(spec, config, identify)
    ).refuse_if_any()


def _mistakes(spec: GateSpec, config: Config, identify: Identify) -> Iterator[tuple[str, str]]:
    named = {name: dataset for name, dataset in config.datasets.items() if spec.dataset in (None, name)}
    datasets = [dataset for name, dataset in named.items() if name != _reference_dataset(spec)]
    if spec.period and datasets and not any(dataset.time for dataset in datasets):
        yield "period", "The gate judges a period, but its data has none. Add `time` to the dataset."
    if spec.analysis and analysis_named(config, spec.analysis) is None:
        hint = did_you_mean(spec.analysis, [one.alias or one.name for one in config.analyses])
        yield "analysis", f"This run has no analysis '{spec.analysis}'.{hint or ' List it under `analyses`.'}"
    if spec.metric and identify(spec.metric) is None:
        listed = [metric.alias or metric.name for metric in config.metrics or ()]
        hint = did_you_mean(spec.metric, listed) or " Name one from `evalreport metrics`, under `metrics` too."
        yield "metric", f"This run has no metric '{spec.metric}' to gate.{hint}"
    sliced = any(dataset.slices or dataset.time or (dataset.split and dataset.split.folds) for dataset in datasets)
    if spec.slices and datasets and not sliced:
        yield "slices", "The gate covers slices, but its data has none. Add `slices` to the dataset."


def analysis_named(config: Config, name: str) -> str | None:
    """The name in the results of the analysis that a gate calls `name`."""
    known = [spec.alias or spec.name for spec in config.analyses]
    renamed = [spec.alias for spec in config.analyses if spec.name == name]
    return name if name in known else renamed[0] if len(renamed) == 1 else None


def covers(spec: GateSpec, dataset: str, model: str) -> bool:
    """A gate on a sweep's name covers every model of the sweep."""
    named = spec.model in (None, model) or model.startswith(f"{spec.model}[")
    return named and spec.dataset in (None, dataset) and model != _rival(spec) and dataset != _reference_dataset(spec)


def scope_in_words(spec: GateSpec) -> str:
    words = (f" for {spec.model}" if spec.model else "") + (f" on {spec.dataset}" if spec.dataset else "")
    if spec.period:
        words += " in the latest period"
    if spec.slices:
        words += f", overall and by {'slice' if spec.slices is True else ' and '.join(spec.slices)}"
    return words


def measurements(results: Results, metric: str, classes: bool) -> dict[Place, Measurement]:
    """The values of one metric: those for each class if `classes`, else the others."""
    table = results.metrics.filter(pl.col("metric") == metric, pl.col("class").is_not_null() == classes)
    nouns = {(task.dataset, model.name): task.units for task in results.tasks for model in task.models}
    rows = {}
    for row in table.iter_rows(named=True):
        dataset, model, _, class_key, slice_key = json.loads(row["key"])
        rows[Place(dataset, model, class_key, slice_key)] = Measurement(
            row, results.replicates.get(row["key"]), results.provenance.seed, nouns.get((dataset, model), "rows")
        )
    return rows


def definition_of(results: Results, metric: str, dataset: str | None = None) -> Definition | None:
    """Two kinds may each have a metric of one name, and `dataset` then says which is meant."""
    kinds = {task.kind for task in results.tasks if task.dataset == dataset}
    named = [one for one in results.definitions if one.name == metric]
    return min(named, key=lambda one: one.kind not in kinds, default=None)


def periods_of(tasks: Sequence[Task], dataset: str) -> dict[str, str]:
    """The label of each period's key, oldest first."""
    for task in reversed(tasks):
        if task.dataset == dataset and task.timeline and task.periods:
            slices = zip(task.periods.keys, task.periods.labels, strict=True)
            return {key: label for key, label in slices if label in task.timeline.periods}
    return {}


def _latest(rows: dict[Place, Measurement], tasks: Sequence[Task]) -> dict[Place, Measurement]:
    """For each model and class, the newest period that is large enough, or else just the newest."""
    found = []
    for series in dict.fromkeys(place._replace(slice_key=None) for place in rows):
        places = (series._replace(slice_key=key) for key in reversed(periods_of(tasks, series.dataset)))
        if newest_first := [place for place in places if place in rows]:
            found.append(next((place for place in newest_first if not rows[place].small), newest_first[0]))
    return {place: rows[place] for place in found}


def _rival(spec: GateSpec) -> str | None:
    return spec.against.model if isinstance(spec.against, AgainstModel) else None


def _reference_dataset(spec: GateSpec) -> str | None:
    return spec.against.dataset if isinstance(spec.against, AgainstDataset) else None


def _slicings(spec: GateSpec, tasks: Sequence[Task]) -> set[tuple[str, str]]:
    """The dataset and name of each slicing that a gate covers."""
    every = [(task.dataset, slicing.name) for task in tasks for slicing in task.slicings]
    if isinstance(spec.slices, bool):
        return set(every if spec.slices else ())
    names = [name for _, name in every]
    for wanted in spec.slices:
        if wanted.casefold() not in map(str.casefold, names):
            raise RefusedError(_unknown("slice column", wanted, names))
    return {pair for pair in every if pair[1].casefold() in map(str.casefold, spec.slices)}


def _labels(spec: GateSpec, tasks: Sequence[Task], config: Config) -> dict[str, str]:
    """By dataset, a gate's one class as the results spell it. `1.0` and `true` name 1, and `labels` renames it."""
    if spec.class_ is None or spec.class_ == _EVERY_CLASS:
        return {}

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


def _unknown(what: str, name: str, known: Iterable[str]) -> str:
    names = list(dict.fromkeys(known))
    listing = f" There are: {', '.join(names[:12])}{', ...' * (len(names) > 12)}." if names else ""
    return f"There is no {what} '{name}' for this gate.{did_you_mean(name, names) or listing}"
