"""Refuses keys that would change nothing, since whoever wrote them expects other numbers than they would get."""

from collections.abc import Collection, Iterator, Sequence

from evalreport.common.errors import Problems, no_effect
from evalreport.config.schema import Config, ModelSpec
from evalreport.core.task import Task
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.sources import models_on
from evalreport.feeds.cell_feeder import feeder_of
from evalreport.feeds.feeder import Lineup
from evalreport.feeds.kind import TaskKind, all_kinds, kind_named

Unused = Iterator[tuple[str, str]]
"""Each key, with the reason."""


def unused_top_keys(config: Config) -> Iterator[str]:
    """The problems that the config alone shows."""
    for name in config.datasets:
        if not models_on(config, name):
            yield str(no_effect(config.where("datasets", name), name, "no model lists it under `datasets`"))
    for key, reason in _of_uncertainty(config):
        yield str(no_effect(config.where("uncertainty", key), f"uncertainty.{key}", reason))


def refuse_unused_keys(layout: Layout, lineups: Sequence[Lineup]) -> None:
    """Those that show once the kind of each model is known, before any row is read."""
    refusals = [no_effect(layout.where(*key.split(".")), key, reason) for key, reason in _of_dataset(layout, lineups)]
    for lineup in lineups:
        for name in lineup.names:
            for key, reason in _of_model(layout.config.models[name], lineup.kind):
                where = layout.config.where("models", name.partition("[")[0], *key.split(".", 1))
                refusals.append(no_effect(where, key, reason))
    Problems(map(str, refusals)).refuse_if_any()


def refuse_unused_class_keys(layout: Layout, tasks: Sequence[Task]) -> None:
    spec, reason = layout.spec, "no model is judged against classes"
    if not any(task.classes for task in tasks):
        given = {"classes": spec.classes, "labels": spec.labels and not spec.builtin, "positive": spec.positive}
        Problems(str(no_effect(layout.where(key), key, reason)) for key in given if given[key]).refuse_if_any()
    elif spec.positive and all(task.positive is None for task in tasks):
        reason = f"a {kind_named(tasks[0].kind).model_noun} has no positive class"
        raise no_effect(layout.where("positive"), "positive", reason)


def unread_columns(layout: Layout, read: Collection[Column]) -> Iterator[str]:
    """Only warnings, since leaving out a section is enough to make these keys unused."""
    spec, hidden = layout.spec, layout.config.report.examples is False
    if spec.features and set(layout.features).isdisjoint(read):
        yield "no model, metric, analysis or section reads the `features`."
    if spec.image and not spec.builtin and (hidden or (spec.image.column and not layout.extra.examples)):
        yield f"no `image` is shown, since {'`report.examples` is false' if hidden else 'no section shows rows'}."


def _of_uncertainty(config: Config) -> Unused:
    if (options := config.uncertainty) is None:
        return
    if options.reference and len(config.models) == 1 and not any(one.by or one.sweep for one in config.models.values()):
        yield "reference", "there is no other model to compare with it"
    if "false_alarms" in options.given and not any(gate.max_drop is not None or gate.analysis for gate in config.gates):
        yield "false_alarms", "no gate has `max_drop` or `analysis`"


def _of_dataset(layout: Layout, lineups: Sequence[Lineup]) -> Unused:
    spec, split, noun = layout.spec, layout.spec.split, lineups[0].kind.model_noun
    supervised = [lineup for lineup in lineups if lineup.kind.supervised]
    stratified = any(feeder_of(lineup.kind).stratified for lineup in supervised)
    if split and not supervised:
        keys = [key for key in ("folds", "test_size", "column", "train") if getattr(split, key)]
        yield ".".join(["split", *keys[:1]]), f"a {noun} is fitted and judged on every row"
    elif split and split.train and not any(lineup.recipes for lineup in supervised):
        yield "split.train", "no model is fitted to predict the target"
    elif split and split.folds and split.given.get("stratify") is False and stratified:
        yield "split.stratify", "folds are stratified wherever each row has one class"
    of_kinds = sorted({key for keys in spec.kind_keys() for key in keys.given})
    for key in of_kinds:
        if not any(key in lineup.kind.dataset_keys.keys_by_name() for lineup in lineups):
            yield key, f"a {noun} has no use for it"
    by_date = any(axis.every for slicer in layout.slicers for axis in slicer.axes)
    if spec.read.dates and not (by_date or spec.filter or layout.config.analyses or of_kinds):
        yield "read.dates", "no slice or filter reads a date"


def _of_model(spec: ModelSpec, kind: TaskKind) -> Unused:
    def keys(of: TaskKind) -> set[str]:
        return {*of.shared_keys, *of.model_keys.keys_by_name()}

    for key in sorted((set[str]().union(*map(keys, all_kinds())) - keys(kind)) & spec.given.keys()):
        yield key, f"the model is a {kind.model_noun}"
    if spec.read.dates:
        yield "read.dates", "dates are read as the dataset's `read` says"
    for parameter in sorted(spec.params.keys() & spec.sweep.keys()):
        yield f"params.{parameter}", "`sweep` sets that parameter"
