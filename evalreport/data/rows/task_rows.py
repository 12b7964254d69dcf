"""The complete rows of one task, checked by a scan and ready to encode."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, joined, setting
from evalreport.core.task import Kind, Model, Task
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import models_on
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.reading.source import Outcome, Piece, RowSource
from evalreport.data.rows.encoder import Encoder
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.pending import unlabelled_dataset, vanished_periods
from evalreport.data.rows.scan import Scan, scan_chunk
from evalreport.data.rows.target import Target
from evalreport.feeds.kind import kind_named

_FEATURE_FIX = " Or leave the column out of `features`, or start a pipeline with sklearn.impute.SimpleImputer."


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
        owners={name: frozenset(outputs.columns()) for name, outputs in layout.outputs.items()},
    )
    # Dropping a row for want of a measure would also take its answer out of every other metric.
    return needs.with_numbers(_measures(dataset), required=layout.spec.missing != "drop")


def _measures(dataset: Dataset) -> list[Column]:
    return [column for outputs in dataset.layout.outputs.values() for column in outputs.measures.values()]


def scan_rows(dataset: Dataset, source: RowSource, needs: RowRequirements, noun: str = "row") -> Scan:
    """Scan the rows, and refuse or count those that are incomplete."""
    layout, scan = dataset.layout, Scan()
    for found in source.map(partial(scan_chunk, needs), needs.columns()):
        scan.add(found)
        for place, slicer in enumerate(needs.slicers):
            slicer.check_size(scan.cells[place])
    if scan.gaps and layout.spec.missing != "drop":
        raise RefusedError(*_gaps(dataset, source, scan))
    if not scan.rows:
        reason = f"all lack a value ({scan.lacks()})" if scan.gaps else "the split column marks none"
        raise RefusedError(f"{layout.where()}: {layout.table.name} leaves no {noun}s to use: {reason}.")
    if scan.gaps:
        dataset.gaps.update(scan.gaps)
        dataset.warnings.append(
            f"`missing: drop` dropped {scan.dropped:,} of {counted(scan.rows + scan.dropped, noun)} ({scan.lacks()})."
            + (_whose_gaps(scan) if len(models_on(layout.config, layout.name)) > 1 else "")
        )
    if needs.weight and scan.extents[needs.weight][1] == 0:
        raise RefusedError(f"{layout.where('weight')}: every weight in column '{needs.weight.name}' is 0.")
    return scan


def _whose_gaps(scan: Scan) -> str:
    costs = [f"{counted(rows)} to gaps of model '{model}'" for model, rows in scan.blamed.most_common()]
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
            self._warn_of_repeats(needs.id)
        self._sliced = [slicer.finish(self.scan.cells[place]) for place, slicer in enumerate(needs.slicers)]
        dataset.warnings.extend(vanished_periods(needs, self.scan))

    def labels(self, column: Column) -> list[str]:
        return [label for label in self.scan.labels[column] if label is not None]

    def true_classes(self) -> set[str]:
        target = self.dataset.layout.target
        return {self.dataset.vocabulary.true[label] for label in self.labels(target)} if target else set()

    def first(self) -> Chunk:
        """The first chunk that has rows, which is all of them unless they are streamed."""
        self._first = self._first or self.needs.select(next(self.pieces())()).chunk
        return self._first

    def map(self, work: Callable[[Chunk], Outcome]) -> Iterator[Outcome]:
        """One more pass, over every chunk that has rows."""
        outcomes = self.dataset.source.map(partial(_on_complete_rows, self.needs, work), self.needs.columns())
        return chain.from_iterable(outcomes)

    def encoder(self, kind: Kind, target: Target, models: Sequence[Model], features: Features) -> Encoder:
        layout = self.dataset.layout
        measures = {name: outputs.measures for name, outputs in layout.outputs.items()}
        models = [model.model_copy(update={"measures": tuple(measures.get(model.name, ()))}) for model in models]
        task, slices = self._task(kind, target, models, features), [codes for _, codes in self._sliced]
        members = {member.model: source for source, member in layout.members.items() if member.source == 0}
        return Encoder(task, self.needs, target, slices, layout.carried, features, measures, members)

    def _warn_of_repeats(self, column: Column) -> None:
        repeats = self.scan.repeats
        fix = "name what they share as the `group`" if column.parts else f"set {setting('group', column.called)}"
        self.dataset.warnings.append(
            f"the id '{column.called}' repeats in {'' if repeats.is_exact else 'at least '}{counted(repeats.rows)}, "
            "and the intervals take every row to be independent. Remove duplicate rows or, if rows that share an "
            f"id belong together, {fix}."
        )

    def pieces(self, columns: Sequence[Column] = ()) -> Iterator[Piece]:
        """The ways to read each chunk that has complete rows, with these columns besides the needed ones."""
        pieces = self.dataset.source.pieces([*self.needs.columns(), *columns])
        return (piece for piece, rows in zip(pieces, self.scan.sizes, strict=True) if rows)

    def _task(self, kind: Kind, target: Target, models: Sequence[Model], features: Features) -> Task:
        layout, scan = self.dataset.layout, self.scan
        spec, shape = layout.spec, layout.spec.image.shape if layout.spec.image else None
        if shape and features and len(features.names) != math.prod(shape):
            raise RefusedError(
                f"{layout.where('image')}: the shape {list(shape)} has {math.prod(shape):,} pixels, and "
                f"there are {counted(len(features.names), 'feature')}. List just the pixels under `features`."
            )
        pending = scan.rows if not layout.truth_columns and kind_named(kind).supervised else scan.pending
        if pending == scan.rows:
            self.dataset.warnings.append(unlabelled_dataset(layout))
        slicings = tuple(slicing for slicing, _ in self._sliced)
        return Task(
            dataset=layout.name,
            kind=kind,
            rows=scan.rows,
            models=tuple(models),
            **target.described,
            slicings=slicings,
            timeline=self.dataset.calendar.timeline(slicings) if self.dataset.calendar else None,
            features=features.names,
            target=spec.target or ", ".join(column.name for column in layout.targets.values()) or None,
            id=spec.id,
            weight=spec.weight,
            group=spec.group,
            image_shape=shape if features else None,
            image_column=spec.image.column if spec.image else None,
            source=layout.table.name + (f" where {spec.filter}" if spec.filter else ""),
            filtered=bool(spec.filter),
            dropped=scan.dropped,
            pending=pending,
            awaits_labels=bool(self.needs.awaited),
            fingerprint=scan.fingerprint,
        )


def _on_complete_rows(needs: RowRequirements, work: Callable[[Chunk], Outcome], whole: Chunk) -> list[Outcome]:
    chunk = needs.select(whole).chunk
    return [work(chunk)] if len(chunk) else []
