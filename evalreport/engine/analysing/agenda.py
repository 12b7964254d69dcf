"""From the config's list of analyses to what each dataset must supply."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from evalreport.common.errors import PluginError, Problems, RefusedError, did_you_mean
from evalreport.common.phrases import joined
from evalreport.config.schema import Config
from evalreport.core.task import Kind
from evalreport.data.columns.finding import Header
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.sources import models_on
from evalreport.engine.analysing.base import ANALYSES
from evalreport.engine.analysing.study import Study
from evalreport.metrics.selection import Named, resolve_metric


@dataclass(frozen=True)
class Supplied:
    """Where an analysis finds its inputs in one dataset's batches."""

    columns: tuple[str, ...] = ()
    slicings: tuple[int, ...] = ()


class Assignment:
    """One entry of the config's `analyses`. It refuses the mistakes that the config alone shows."""

    def __init__(self, config: Config, index: int, metrics: Sequence[Named]) -> None:
        spec, problems = config.analyses[index], Problems()
        self.name, self.model, self.where = spec.alias or spec.name, spec.model, config.where("analyses", index)
        try:
            self.analysis = ANALYSES.get(spec.name).configured(spec.options)
        except PluginError as error:
            raise PluginError(f"{self.where}: {error}") from error
        self.inputs, self.read_by_metrics = self.analysis.inputs(), list[str]()
        self.supplied: dict[str, Supplied] = {}
        """By dataset, the reference included."""
        self.learned: dict[Kind, Any] = {}
        for written in self.inputs.metrics:
            with problems.gather():
                self.read_by_metrics += resolve_metric(written, metrics).metric.columns()
        reference = self.inputs.reference
        for name in filter(None, [reference, spec.dataset]):
            if name not in config.datasets:
                problems.add(f"there is no dataset named '{name}'.{did_you_mean(name, config.datasets)}")
        entry = spec.model and (spec.model if spec.model in config.models else spec.model.partition("[")[0])
        if entry and entry not in config.models:
            problems.add(f"there is no model named '{spec.model}'.{did_you_mean(entry, config.models)}")
        if any(self.name == (earlier.alias or earlier.name) for earlier in config.analyses[:index]):
            problems.add(f"'{self.name}' is listed twice. Give one of them another name with `as`.")
        problems.refuse_if_any()
        if not (named := [name for name in config.datasets if spec.dataset in (None, name) and name != reference]):
            raise RefusedError(f"'{spec.name}' needs another dataset to compare with its reference, '{reference}'.")
        self.datasets = [name for name in named if any(entry in (None, one) for one in models_on(config, name))]
        """Those that it concludes on, which the reference is not."""
        if not self.datasets:
            lacking = f"the model '{entry}' is not" if entry else "no model is"
            raise RefusedError(f"{lacking} evaluated on the datasets that '{spec.name}' is about.")

    def narrowed(self, whole: Study) -> Study | None:
        """Its own view of a task, if it applies to that."""
        task = whole.task
        chosen = [one for one in task.models if self.model in (None, one.name, one.family, one.name.partition("[")[0])]
        if task.dataset not in self.supplied or not chosen or task.kind not in (self.analysis.kinds or [task.kind]):
            return None
        return replace(
            whole,
            models=[model for model in chosen if model.error is None],
            slicings=[task.slicings[place] for place in self.supplied[task.dataset].slicings] or whole.slicings,
            columns=self.supplied[task.dataset].columns,
            is_reference=task.dataset == self.inputs.reference,
            learned=self.learned.get(task.kind),
            failures=[],
        )

    def supply(self, layout: Layout) -> Layout:
        """The layout with the columns and slices that the analysis asks for."""
        header, inputs, where = Header(layout, layout.table), self.inputs, self.where
        named = header.find_all(inputs.columns, where)
        named = list(dict.fromkeys([*named, *layout.features, *layout.sliced] if inputs.features else named))
        carried = {one.called: one for one in (*layout.carried, *named, *header.find_all(self.read_by_metrics, where))}
        asked = dict.fromkeys(header.slicer(cross, where) for cross in inputs.slices)
        slicers = tuple(dict.fromkeys([*layout.slicers, *asked]))
        header.problems.refuse_if_any()
        self.supplied[layout.name] = Supplied(tuple(one.called for one in named), tuple(map(slicers.index, asked)))
        return replace(layout, carried=tuple(carried.values()), slicers=slicers)


class Agenda:
    """The analyses of one run."""

    def __init__(self, config: Config, metrics: Sequence[Named], problems: Problems) -> None:
        self.assignments: list[Assignment] = []
        self.hidden: dict[str, range] = {}
        """By dataset, the places of the slicings that only analyses use."""
        for index in range(len(config.analyses)):
            with problems.gather(config.where("analyses", index)):
                self.assignments.append(Assignment(config, index, metrics))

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
                    by_name[name] = one.supply(by_name[name])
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
