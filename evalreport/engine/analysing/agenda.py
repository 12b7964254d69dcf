"""From the config's list of analyses to what each dataset must supply."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from evalreport.common.errors import PluginError, Problems, RefusedError, did_you_mean
from evalreport.common.phrases import joined
from evalreport.config.schema import AnalysisSpec, Config
from evalreport.core.task import Kind
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.inputs import Inputs, Supplied, supply
from evalreport.data.columns.layout import Layout
from evalreport.engine.analysing.base import ANALYSES, Analysis
from evalreport.metrics.selection import Named, resolve_metric


@dataclass(frozen=True)
class Assignment:
    """One entry of the config's `analyses`."""

    name: str
    analysis: Analysis
    inputs: Inputs
    model: str | None
    datasets: Sequence[str]
    """Those that it concludes on, which the reference is not."""
    where: str
    config: Config
    read_by_metrics: Sequence[str] = ()
    supplied: dict[str, Supplied] = field(default_factory=dict)
    """By dataset, the reference included."""
    learned: dict[Kind, Any] = field(default_factory=dict)


class Agenda:
    """The analyses of one run."""

    def __init__(
        self, config: Config, metrics: Sequence[Named], problems: Problems, slice_flags: Analysis | None = None
    ) -> None:
        self.slice_flags = slice_flags
        """Fills the table `slices` in every run."""
        self.assignments: list[Assignment] = []
        self.hidden: dict[str, range] = {}
        """By dataset, the places of the slicings that only analyses use."""
        for index, spec in enumerate(config.analyses):
            where = config.where("analyses", index)
            try:
                self._add(_assignment(config, spec, metrics, where))
            except RefusedError as refusal:
                problems.found += [f"{where}: {problem}" for problem in refusal.problems]
            except PluginError as error:
                raise PluginError(f"{where}: {error}") from error

    def _add(self, assignment: Assignment) -> None:
        if any(other.name == assignment.name for other in self.assignments):
            raise RefusedError(f"'{assignment.name}' is listed twice. Give one of them another name with `as`.")
        self.assignments.append(assignment)

    def check_used(self, concluded: Collection[str]) -> None:
        """Refuse the analyses that applied to no task. A saved model's kind is known only once it has run."""
        Problems(
            f"{one.where}: '{one.name}' applies to none of the models"
            + (f": it is for {joined(one.analysis.kinds)}." if one.analysis.kinds else ". Check its `model`.")
            for one in self.assignments
            if one.name not in concluded
        ).refuse_if_any()

    def supplied(self, layouts: Sequence[Layout]) -> list[Layout]:
        """The layouts with what the analyses read, and each reference before the datasets that depend on it."""
        problems, by_name = Problems(), {layout.name: layout for layout in layouts}
        order = TopologicalSorter[str](dict.fromkeys(by_name, ()))
        for one in self.assignments:
            references = [one.inputs.reference] if one.inputs.reference else []
            for name in (*references, *one.datasets):
                with problems.gather():
                    by_name[name], one.supplied[name] = supply(
                        by_name[name], one.inputs, one.read_by_metrics, one.where
                    )
            for name in one.datasets:
                order.add(name, *references)
        problems.refuse_if_any()
        self.hidden = {one.name: range(len(one.slicers), len(by_name[one.name].slicers)) for one in layouts}
        try:
            return [by_name[name] for name in order.static_order()]
        except CycleError as cycle:
            where = next(one.where for one in self.assignments if one.inputs.reference in cycle.args[1])
            raise RefusedError(
                f"{where}: the datasets '{cycle.args[1][0]}' and '{cycle.args[1][1]}' are each other's reference. "
                "Give each analysis the `dataset` that it is about, or use two configs."
            ) from None


def _assignment(config: Config, spec: AnalysisSpec, metrics: Sequence[Named], where: str) -> Assignment:
    analysis = ANALYSES.get(spec.name).configured(spec.options)
    inputs, problems, columns = analysis.inputs(), Problems(), list[str]()
    for written in inputs.metrics:
        with problems.gather():
            columns += resolve_metric(written, metrics).metric.columns()
    for name in filter(None, [inputs.reference, spec.dataset]):
        if name not in config.datasets:
            problems.add(f"there is no dataset named '{name}'.{did_you_mean(name, config.datasets)}")
    entry = spec.model and (spec.model if spec.model in config.models else spec.model.partition("[")[0])
    if entry and entry not in config.models:
        problems.add(f"there is no model named '{spec.model}'.{did_you_mean(entry, config.models)}")
    problems.refuse_if_any()
    datasets = [name for name in config.datasets if spec.dataset in (None, name) and name != inputs.reference]
    if not datasets:
        raise RefusedError(f"'{spec.name}' needs another dataset to compare with its reference, '{inputs.reference}'.")
    datasets = [name for name in datasets if (entry in models_on(config, name) if entry else models_on(config, name))]
    if not datasets:
        lacking = f"the model '{entry}' is not" if entry else "no model is"
        raise RefusedError(f"{lacking} evaluated on the datasets that '{spec.name}' is about.")
    return Assignment(spec.alias or spec.name, analysis, inputs, spec.model, datasets, where, config, columns)
