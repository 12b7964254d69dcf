"""The complete rows of one task, checked by a scan and ready to encode."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import ClassVar, Protocol

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, joined
from evalreport.core.task import Model, Task
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.labels.placeholders import target_options
from evalreport.data.reading.source import Outcome, Piece, RowSource
from evalreport.data.rows.encoder import Encoder
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.scan import Scan, scan_chunk
from evalreport.data.rows.target import Target

_FEATURE_FIX = " Or leave the column out of `features`, or start a pipeline with sklearn.impute.SimpleImputer."


class NamedKind(Protocol):
    """What a task is told of its kind."""

    name: ClassVar[str]
    unit: ClassVar[str]
    units: ClassVar[str]
    supervised: ClassVar[bool]


def base_needs(dataset: Dataset) -> RowRequirements:
    """What every task wants of a row, whatever its target and its models."""
    layout = dataset.layout
    needs = RowRequirements(
        numbers=tuple(filter(None, [layout.weight])),
        id=layout.id,
        group=layout.group,
        weight=layout.weight,
        slicers=layout.slicers,
        window=dataset.calendar.window if dataset.calendar else None,
        awaited=layout.truth_columns if layout.spec.missing == "pending" else (),
    )
    # Dropping a row for want of a measure would also take its answer out of every other metric.
    for column in _measures(dataset):
        needs = needs.with_numbers([column], required=layout.spec.missing != "drop" and not column.partial)
    return needs


def _measures(dataset: Dataset) -> list[Column]:
    return [column for outputs in dataset.layout.outputs.values() for column in outputs.measures.values()]


def drops_unlabelled(layout: Layout) -> bool:
    """Whether rows without a truth are left out. Naming the cells that mean "no value" is enough to ask for that."""
    if "missing" in layout.spec.given:
        return layout.spec.missing == "drop"
    return bool(target_options(layout).null_values)


def scan_rows(dataset: Dataset, source: RowSource, needs: RowRequirements, noun: str = "row") -> Scan:
    """Scan the rows, and refuse or count those that are incomplete."""
    layout, scan = dataset.layout, Scan()
    for found in source.map(partial(scan_chunk, needs), needs.columns()):
        scan.add(found)
        for place, slicer in enumerate(needs.slicers):
            slicer.check_size(scan.cells[place])
    drops = layout.spec.missing == "drop"
    unlabelled = [gap.rows for column, gap in scan.gaps.items() if column in layout.truth_columns]
    only_unlabelled = len(unlabelled) == len(scan.gaps) or scan.dropped in unlabelled
    if scan.gaps and not (drops or (only_unlabelled and drops_unlabelled(layout))):
        raise RefusedError(*_gaps(dataset, source, scan))
    if not scan.rows:
        reason = f"all lack a value ({scan.lacks()})" if scan.gaps else "the split column marks none"
        raise RefusedError(f"{layout.where()}: {layout.table.name} leaves no {noun}s to use: {reason}.")
    if scan.gaps:
        dataset.gaps.update(scan.gaps)
        dataset.warnings.append(
            f"`{'missing: drop' if drops else 'read.null_values'}` dropped {scan.dropped:,} of "
            f"{counted(scan.rows + scan.dropped, noun)} ({scan.lacks()})."
            + (_whose_gaps(layout, scan) if len(models_on(layout.config, layout.name)) > 1 else "")
        )
    if needs.weight and scan.extents[needs.weight][1] == 0:
        raise RefusedError(f"{layout.where('weight')}: every weight in column '{needs.weight.name}' is 0.")
    return scan


def _whose_gaps(layout: Layout, scan: Scan) -> str:
    costs, gaps = [], [(replace(column, item=None, unanswered=None), gap.rows) for column, gap in scan.gaps.items()]
    for model, outputs in layout.outputs.items():
        own = set(outputs.columns())
        if lost := {rows for column, rows in gaps if column in own}:
            costs.append(f"{'at least ' * (len(lost) > 1)}{counted(max(lost))} to gaps of model '{model}'")
    if not costs:
        return ""
    return f" Every model loses {joined(costs, 6)}. Only `min` and `max` gates judge a model on all its own rows."


def _gaps(dataset: Dataset, source: RowSource, scan: Scan) -> Iterator[str]:
    features = set(dataset.feature_columns)
    for column, gap in list(scan.gaps.items())[:10]:
        fix = "Fill them in, or set `missing: drop` on the dataset to leave those rows out."
        if dataset.layout.spec.missing == "pending":
            fix = "Only the target of a tested row may be pending. Fill them in, or leave those rows out with `filter`."
        elif column in dataset.layout.truth_columns:
            fix += " If their labels come later, `missing: pending` keeps them."
        if column in _measures(dataset):
            fix = "Fill them in, or set `missing: drop` on the dataset to take the measure over the other rows."
        elif any(column == outputs.prediction for outputs in dataset.layout.outputs.values()):
            fix += " If a classifier gave no answer, `invalid: wrong` on the model counts that as wrong."
        fix += _FEATURE_FIX if column in features else ""
        place = source.tables[gap.first.source].locate(gap.first.row)
        yield f"{place}: the value of '{column.name}' is missing ({counted(gap.rows)} in all). {fix}"


class TaskRows:
    """The complete rows of one task."""

    def __init__(self, dataset: Dataset, needs: RowRequirements) -> None:
        self.dataset, self.needs = dataset, needs
        self.scan = scan_rows(dataset, dataset.source, needs)
        self._first: Chunk | None = None
        if needs.id and self.scan.repeats.rows:
            self._group_by(needs.id)
        self._sliced = [slicer.finish(self.scan.cells[place]) for place, slicer in enumerate(needs.slicers)]

    def labels(self, column: Column) -> list[str]:
        return [label for label in self.scan.labels[column] if label is not None]

    def true_labels(self) -> Counter[str]:
        """The rows of each label of the target."""
        target = self.dataset.layout.target
        return Counter({label: self.scan.labels[target][label] for label in self.labels(target)} if target else {})

    def true_classes(self) -> set[str]:
        return {self.dataset.vocabulary.true[label] for label in self.true_labels()}

    def first(self) -> Chunk:
        """The first chunk that has rows, which is all of them unless they are streamed."""
        self._first = self._first or self.needs.select(next(self.pieces())()).chunk
        return self._first

    def map(self, work: Callable[[Chunk], Outcome]) -> Iterator[Outcome]:
        """One more pass, over every chunk that has rows."""
        outcomes = self.dataset.source.map(partial(_on_complete_rows, self.needs, work), self.needs.columns())
        return chain.from_iterable(outcomes)

    def encoder(self, kind: NamedKind, target: Target, models: Sequence[Model], features: Features) -> Encoder:
        layout = self.dataset.layout
        measures = {name: outputs.measures for name, outputs in layout.outputs.items()}
        models = [model.model_copy(update={"measures": tuple(measures.get(model.name, ()))}) for model in models]
        task, slices = self._task(kind, target, models, features), [codes for _, codes in self._sliced]
        members = {member.model: source for source, member in layout.members.items() if member.source == 0}
        return Encoder(task, self.needs, target, slices, layout.carried, features, measures, members)

    def _group_by(self, column: Column) -> None:
        """Rows that share an id are not independent, and intervals that took them to be would be too narrow."""
        self.needs, repeats = replace(self.needs, group=column), self.scan.repeats
        self.dataset.warnings.append(
            f"the id '{column.called}' repeats in {'' if repeats.is_exact else 'at least '}{counted(repeats.rows)}. "
            "Each row counts, and those that share an id form a `group`."
        )

    def pieces(self, columns: Sequence[Column] = ()) -> Iterator[Piece]:
        """The ways to read each chunk that has complete rows, with these columns besides the needed ones."""
        pieces = self.dataset.source.pieces([*self.needs.columns(), *columns])
        return (piece for piece, rows in zip(pieces, self.scan.sizes, strict=True) if rows)

    def _task(self, kind: NamedKind, target: Target, models: Sequence[Model], features: Features) -> Task:
        layout, scan = self.dataset.layout, self.scan
        spec, shape = layout.spec, layout.spec.image.shape if layout.spec.image else None
        if shape and features and len(features.names) != math.prod(shape):
            raise RefusedError(
                f"{layout.where('image')}: the shape {list(shape)} has {math.prod(shape):,} pixels, and "
                f"there are {counted(len(features.names), 'feature')}. List just the pixels under `features`."
            )
        pending = scan.rows if not layout.truth_columns and kind.supervised else scan.pending
        if pending == scan.rows:
            self.dataset.warnings.append(_unlabelled_dataset(layout))
        slicings = tuple(slicing for slicing, _ in self._sliced)
        calendar = self.dataset.calendar
        if calendar and scan.dropped:
            self.dataset.warnings.extend(calendar.vanished_periods(slicings))
        task = Task(
            dataset=layout.name,
            kind=kind.name,
            unit=kind.unit,
            units=kind.units,
            rows=scan.rows,
            models=tuple(models),
            slicings=slicings,
            timeline=calendar.timeline(slicings) if calendar else None,
            features=features.names,
            target=spec.target or ", ".join(column.called for column in layout.truth_columns) or None,
            id=spec.id,
            weight=spec.weight,
            group=self.needs.group.called if self.needs.group else None,
            image_shape=shape if features else None,
            image_column=spec.image.column if spec.image else None,
            source=layout.table.name + (f" where {spec.filter}" if spec.filter else ""),
            filtered=bool(spec.filter),
            dropped=scan.dropped,
            pending=pending,
            awaits_labels=bool(self.needs.awaited),
            fingerprint=scan.fingerprint,
        )
        return Task(**{**dict(task), **layout.task_fields, **target.described})


def _unlabelled_dataset(layout: Layout) -> str:
    result = "so only what needs no truth is computed"
    if not layout.truth_columns:
        return f"there is no `target`, {result}."
    if not layout.has_target_file:
        return f"no row has a label yet, {result}."
    return (
        f"no row has a label in {layout.tables[TARGET_FILE].name} yet, {result}. If some should have one, check "
        f"that both tables write the id '{layout.ids[0].called}' alike."
    )


def _on_complete_rows(needs: RowRequirements, work: Callable[[Chunk], Outcome], whole: Chunk) -> list[Outcome]:
    chunk = needs.select(whole).chunk
    return [work(chunk)] if len(chunk) else []
