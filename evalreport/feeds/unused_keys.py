"""Refuses keys that would change nothing, since whoever wrote them expects other numbers than they would get."""

from collections.abc import Collection, Iterator, Sequence

from evalreport.common.errors import Problems, no_effect
from evalreport.config.schema import Config, ModelSpec
from evalreport.core.task import Task
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import TaskKind, all_kinds, kind_named
from evalreport.feeds.lineup import Lineup

Unused = Iterator[tuple[str, str]]
"""Each key, with the reason."""


def unused_top_keys(config: Config) -> Iterator[str]:
    """The problems that the config alone shows."""
    for name in config.datasets:
        if not models_on(config, name):
            yield from no_effect(config.where("datasets", name), name, "no model lists it under `datasets`").problems
    for key, reason in _uncertainty(config):
        yield from no_effect(config.where("uncertainty", key), f"uncertainty.{key}", reason).problems


def refuse_idle_keys(layout: Layout, lineups: Sequence[Lineup], tasks: Sequence[Task] = ()) -> None:
    """Most unused keys show before any row is read. Those about classes show once there are `tasks`."""
    unused = [*_split(layout, lineups), *_dataset(layout, lineups), *(_classes(layout, tasks) if tasks else ())]
    refusals = [no_effect(layout.where(*key.split(".")), key, reason) for key, reason in unused]
    for lineup in lineups:
        for name in lineup.names:
            for key, reason in _model(layout.config.models[name], kind_named(lineup.kind)):
                where = layout.config.where("models", name.partition("[")[0], *key.split(".", 1))
                refusals.append(no_effect(where, key, reason))
    Problems(map(str, refusals)).refuse_if_any()


def harmless_keys(layout: Layout, read: Collection[Column]) -> Iterator[str]:
    """Warns of unused keys that promise no other number. Leaving out a section is enough to make some unused."""
    spec, hidden = layout.spec, layout.config.report.examples is False
    if spec.features and set(layout.features).isdisjoint(read):
        yield "no model, metric, analysis or section reads the `features`."
    if spec.image and not spec.builtin and (hidden or (layout.image and layout.image not in read)):
        yield f"no `image` is shown, since {'`report.examples` is false' if hidden else 'no section shows rows'}."
    for name, model in models_on(layout.config, layout.name).items():
        if model.trust and model.load and model.load.lower().endswith(".onnx"):
            yield f"model '{name}' needs no `trust`, since an ONNX file runs no code."


def _uncertainty(config: Config) -> Unused:
    if (options := config.uncertainty) is None:
        return
    if options.reference and len(config.models) == 1 and not any(one.by or one.sweep for one in config.models.values()):
        yield "reference", "there is no other model to compare with it"
    if "false_alarms" in options.given and not any(gate.max_drop is not None or gate.analysis for gate in config.gates):
        yield "false_alarms", "no gate has `max_drop` or `analysis`"


def _split(layout: Layout, lineups: Sequence[Lineup]) -> Unused:
    if (split := layout.spec.split) is None:
        return
    kinds = [kind_named(lineup.kind) for lineup in lineups]
    if not any(kind.supervised for kind in kinds):
        keys = [key for key in ("folds", "test_size", "column", "train") if getattr(split, key)]
        yield ".".join(["split", *keys[:1]]), f"a {kinds[0].model_noun} is fitted and judged on every row"
    elif split.train and not any(
        lineup.recipes for lineup, kind in zip(lineups, kinds, strict=True) if kind.supervised
    ):
        yield "split.train", "no model is fitted to predict the target"
    elif split.folds and split.given.get("stratify") is False and any(map(_stratifies, kinds)):
        yield "split.stratify", "folds are stratified wherever each row has one class"


def _stratifies(kind: TaskKind) -> bool:
    return kind.supervised and kind.feeder().stratified


def _dataset(layout: Layout, lineups: Sequence[Lineup]) -> Unused:
    spec, kinds = layout.spec, [kind_named(lineup.kind) for lineup in lineups]
    of_kinds = sorted({key for keys in spec.kind_keys() for key in keys.given})
    for key in of_kinds:
        if not any(key in kind.dataset_keys.keys_by_name() for kind in kinds):
            yield key, f"a {kinds[0].model_noun} has no use for it"
    by_date = any(axis.spec.every for slicer in layout.slicers for axis in slicer.axes)
    if spec.read.dates and not (by_date or spec.filter or layout.config.analyses or of_kinds):
        yield "read.dates", "no slice or filter reads a date"


def _classes(layout: Layout, tasks: Sequence[Task]) -> Unused:
    spec = layout.spec
    if not any(task.classes for task in tasks):
        for key in ("classes", "labels", "positive"):
            if getattr(spec, key) and not (spec.builtin and key == "labels"):
                yield key, "no model is judged against classes"
    elif spec.positive and all(task.positive is None for task in tasks):
        yield "positive", f"a {kind_named(tasks[0].kind).model_noun} has no positive class"


def _model(spec: ModelSpec, kind: TaskKind) -> Unused:
    def keys(of: TaskKind) -> set[str]:
        return {*of.shared_keys, *of.model_keys.keys_by_name()}

    for key in sorted((set[str]().union(*map(keys, all_kinds())) - keys(kind)) & spec.given.keys()):
        yield key, f"the model is a {kind.model_noun}"
    if spec.read.dates:
        yield "read.dates", "dates are read as the dataset's `read` says"
    for parameter in sorted(spec.params.keys() & spec.sweep.keys()):
        yield f"params.{parameter}", "`sweep` sets that parameter"
