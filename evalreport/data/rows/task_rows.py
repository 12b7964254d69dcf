"""The complete rows of one task. Incomplete ones are refused, or dropped and counted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, joined
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import Layout, several
from evalreport.data.dataset import Dataset
from evalreport.data.labels.targets import target_options
from evalreport.data.reading.source import Outcome, Piece, RowSource
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.scan import scan_chunk


def basic_requirements(dataset: Dataset) -> RowRequirements:
    """What every task wants of a row, whatever its target and its models."""
    layout = dataset.layout
    required = RowRequirements(layout.id, layout.group, layout.weight, slicers=layout.slicers)
    required.window = dataset.calendar.window if dataset.calendar else None
    required.awaited = frozenset(layout.truth.values() if layout.spec.missing == "pending" else ())
    required.add_numbers([layout.weight])
    # Dropping a row for want of a measure would also take its answer out of every other metric.
    for column in _measures(layout):
        required.add_numbers([column], filled=layout.spec.missing != "drop" and not column.partial)
    return required


def drops_unlabelled(layout: Layout) -> bool:
    """Whether rows without a truth are left out. Naming the cells that mean "no value" is enough to ask for that."""
    if "missing" in layout.spec.given:
        return layout.spec.missing == "drop"
    return bool(target_options(layout).null_values)


class TaskRows:
    """The rows that meet some requirements. They are those of the dataset, or else the `training` rows."""

    def __init__(self, dataset: Dataset, required: RowRequirements, training: RowSource | None = None) -> None:
        self.dataset, self.required, self.source = dataset, required, training or dataset.source
        self._first: Chunk | None = None
        scans = self.source.map(partial(scan_chunk, required), required.columns())
        self.scan = scan = next(scans)
        for later in scans:
            scan.add(later)
            for slicer, cells in zip(required.slicers, scan.cells, strict=True):
                slicer.check_size(cells)
        self._judge_gaps("training row" if training else "row")
        if required.weight and scan.extents[required.weight][1] == 0:
            raise RefusedError(
                f"{dataset.layout.where('weight')}: every weight in column '{required.weight.name}' is 0."
            )
        # Rows that share an id are not independent, and intervals that took them to be would be too narrow.
        if required.id and scan.repeats:
            required.group = required.id
            dataset.warnings.append(
                f"the id '{required.id.called}' repeats in {'' if scan.saw_every_repeat else 'at least '}"
                f"{counted(scan.repeats)}. Each row counts, and those that share an id form a `group`."
            )
        self.slices = [slicer.finish(cells) for slicer, cells in zip(required.slicers, scan.cells, strict=True)]
        """For each slicer, its slices and the slice of each cell."""

    def labels(self, column: Column | None) -> Counter[str]:
        """The rows of each label of a column, if there is one."""
        counts = self.scan.labels[column] if column else Counter()
        return Counter({label: rows for label, rows in counts.items() if label is not None})

    def true_classes(self) -> set[str]:
        return {self.dataset.vocabulary.true[label] for label in self.labels(self.dataset.layout.target)}

    def first(self) -> Chunk:
        """The first chunk that has rows, which is all of them unless they are streamed."""
        self._first = self._first or self.required.complete_rows(next(self.pieces())())
        return self._first

    def map(self, work: Callable[[Chunk], Outcome]) -> Iterator[Outcome]:
        """One more pass, over every chunk that has rows."""
        outcomes = self.source.map(partial(_on_complete_rows, self.required, work), self.required.columns())
        return chain.from_iterable(outcomes)

    def pieces(self, columns: Sequence[Column] = ()) -> Iterator[Piece]:
        """The ways to read each chunk that has complete rows, with these columns besides the required ones."""
        pieces = self.source.pieces([*self.required.columns(), *columns])
        return (piece for piece, rows in zip(pieces, self.scan.sizes, strict=True) if rows)

    def _judge_gaps(self, noun: str) -> None:
        layout, scan = self.dataset.layout, self.scan
        drops = layout.spec.missing == "drop"
        unlabelled = [rows for column, rows in scan.gaps.items() if column in layout.truth.values()]
        only_unlabelled = len(unlabelled) == len(scan.gaps) or scan.dropped in unlabelled
        if scan.gaps and not (drops or (only_unlabelled and drops_unlabelled(layout))):
            raise RefusedError(*map(self._refusal_of_gaps, list(scan.gaps)[:10]))
        lacking = dict.fromkeys(f"{rows:,} without '{column.called}'" for column, rows in scan.gaps.items())
        lacks = ", ".join(list(lacking)[:5])
        if not scan.rows:
            reason = f"all lack a value ({lacks})" if scan.gaps else "the split column marks none"
            raise RefusedError(f"{layout.where()}: {layout.table.name} leaves no {noun}s to use: {reason}.")
        if scan.gaps:
            self.dataset.gaps.update(scan.gaps)
            self.dataset.warnings.append(
                f"`{'missing: drop' if drops else 'read.null_values'}` dropped {scan.dropped:,} of "
                f"{counted(scan.rows + scan.dropped, noun)} ({lacks}).{_whose_gaps(layout, scan.gaps)}"
            )

    def _refusal_of_gaps(self, column: Column) -> str:
        layout, first = self.dataset.layout, self.scan.first_gaps[column]
        fix = "Fill them in, or set `missing: drop` on the dataset to leave those rows out."
        if layout.spec.missing == "pending":
            fix = "Only the target of a tested row may be pending. Fill them in, or leave those rows out with `filter`."
        elif column in layout.truth.values():
            fix += " If their labels come later, `missing: pending` keeps them."
        if column in _measures(layout):
            fix = "Fill them in, or set `missing: drop` on the dataset to take the measure over the other rows."
        elif any(column == outputs.prediction for outputs in layout.outputs.values()):
            fix += " If a classifier gave no answer, `invalid: wrong` on the model counts that as wrong."
        if column in self.dataset.feature_columns:
            fix += " Or leave the column out of `features`, or start a pipeline with sklearn.impute.SimpleImputer."
        place = self.source.tables[first.source].locate(first.row)
        return f"{place}: the value of '{column.name}' is missing ({counted(self.scan.gaps[column])} in all). {fix}"


def _measures(layout: Layout) -> list[Column]:
    return [column for outputs in layout.outputs.values() for column in several(outputs, "measures").values()]


def _whose_gaps(layout: Layout, gaps: Counter[Column]) -> str:
    costs, plain = [], [(replace(column, item=None, unanswered=None), rows) for column, rows in gaps.items()]
    for model, outputs in layout.outputs.items():
        own = set(outputs.values())
        if lost := {rows for column, rows in plain if column in own}:
            costs.append(f"{'at least ' * (len(lost) > 1)}{counted(max(lost))} to gaps of model '{model}'")
    if not costs or len(layout.models) == 1:
        return ""
    return f" Every model loses {joined(costs, 6)}. Only `min` and `max` gates judge a model on all its own rows."


def _on_complete_rows(required: RowRequirements, work: Callable[[Chunk], Outcome], whole: Chunk) -> list[Outcome]:
    chunk = required.complete_rows(whole)
    return [work(chunk)] if len(chunk) else []
