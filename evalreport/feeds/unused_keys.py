"""Finds the keys of a dataset and of its models that change nothing in this run."""

from collections.abc import Collection, Iterator, Sequence

from evalreport.config.schema import ModelSpec
from evalreport.core.task import Task
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import kind_named
from evalreport.feeds.lineup import Lineup

Idle = Iterator[tuple[str, str]]
"""Each key, with the reason."""


def idle_warnings(
    layout: Layout, lineups: Sequence[Lineup], tasks: Sequence[Task], read: Collection[Column]
) -> Iterator[str]:
    """`read` has the columns that the run reads."""
    for key, reason in [
        *_split(layout, lineups),
        *_of_kinds(layout, lineups),
        *_classes(layout, tasks),
        *_columns(layout, tasks, read),
    ]:
        yield f"`{key}` has no effect, since {reason}. Remove it."
    for name, spec in models_on(layout.config, layout.name).items():
        for key, reason in _model(spec):
            yield f"the `{key}` of model '{name.partition('[')[0]}' has no effect, since {reason}. Remove it."


def _split(layout: Layout, lineups: Sequence[Lineup]) -> Idle:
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
    elif split.folds and "stratify" in split.given and not split.stratify:
        yield "split.stratify", "folds are stratified wherever each row has one class"


def _of_kinds(layout: Layout, lineups: Sequence[Lineup]) -> Idle:
    kinds = [kind_named(lineup.kind) for lineup in lineups]
    for key in sorted({key for keys in layout.spec.kind_keys() for key in keys.given}):
        if not any(key in kind.dataset_keys.keys_by_name() for kind in kinds):
            yield key, f"a {kinds[0].model_noun} has no use for it"


def _classes(layout: Layout, tasks: Sequence[Task]) -> Idle:
    spec = layout.spec
    if not any(task.classes for task in tasks):
        for key in ("classes", "labels", "positive"):
            if getattr(spec, key) and not (spec.builtin and key == "labels"):
                yield key, "no model is judged against classes"
    elif spec.positive and all(task.positive is None for task in tasks):
        yield "positive", f"a {kind_named(tasks[0].kind).model_noun} has no positive class"


def _columns(layout: Layout, tasks: Sequence[Task], read: Collection[Column]) -> Idle:
    spec, hidden = layout.spec, layout.config.report.examples is False
    if spec.features and set(layout.features).isdisjoint(read):
        yield "features", "no model, metric, analysis or section reads the features"
    if spec.image and not spec.builtin and (hidden or (layout.image and layout.image not in read)):
        yield "image", "`report.examples` is false" if hidden else "no section in `report.sections` shows rows"
    by_date = any(axis.spec.every for slicer in layout.slicers for axis in slicer.axes)
    if spec.read.dates and not (by_date or spec.filter or layout.config.analyses):
        yield "read.dates", "no slice or filter reads a date"


def _model(spec: ModelSpec) -> Idle:
    if spec.read.dates:
        yield "read.dates", "dates are read as the dataset's `read` says"
    if spec.trust and spec.load and spec.load.lower().endswith(".onnx"):
        yield "trust", "an ONNX file runs no code"
    for parameter in sorted(spec.params.keys() & spec.sweep.keys()):
        yield f"params.{parameter}", "`sweep` sets that parameter"
