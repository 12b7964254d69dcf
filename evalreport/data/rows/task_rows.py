"""The second pass over the rows: it finds a task's complete ones, and refuses or counts gaps and placeholders."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from evalreport.common.arrays import Hashes
from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, joined
from evalreport.common.threads import in_threads
from evalreport.data.chunks.chunk import Chunk, Column, Place
from evalreport.data.chunks.fingerprint import checksum, checksum_of_cells, checksum_of_factor
from evalreport.data.columns.layout import Layout, several
from evalreport.data.columns.slices import Cell
from evalreport.data.dataset import Dataset
from evalreport.data.labels.targets import keeps_placeholders, placeholder_refusal, target_options
from evalreport.data.labels.vocabulary import Counts
from evalreport.data.reading.source import Outcome, Piece, RowSource
from evalreport.data.rows.requirements import RowRequirements

_KEPT_IDS = 1 << 16
_CODE = re.compile(r"-99+(\.9+)?")
_PERHAPS = re.compile(r"-1|-100|9999+(\.9+)?")
_FEW = 5


@dataclass
class Scan:
    """What some rows hold. The scans of chunks add up."""

    sizes: list[int]
    """The complete rows of each chunk."""
    dropped: int
    pending: int
    """The complete rows that wait for their truth."""
    gaps: Counter[Column]
    first_gaps: dict[Column, Place]
    repeats: int
    """The rows whose id an earlier row has."""
    lowest_ids: Hashes
    """The lowest distinct hashes. They are a random sample of the ids, in which repeats across chunks show."""
    labels: dict[Column, Counts]
    extents: dict[Column, tuple[float, float]]
    cells: list[Counter[Cell]]
    """For each slicer, the rows in each cell."""
    checksums: list[int]

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def saw_every_repeat(self) -> bool:
        return len(self.sizes) == 1 or len(self.lowest_ids) < _KEPT_IDS

    @property
    def fingerprint(self) -> str:
        labels = ["\n".join(sorted(filter(None, counts))) for counts in self.labels.values()]
        return digest([self.rows, [total % (1 << 64) for total in self.checksums], labels])[:16]

    def add(self, later: "Scan") -> None:
        self.sizes += later.sizes
        self.dropped += later.dropped
        self.pending += later.pending
        self.gaps.update(later.gaps)
        self.first_gaps = later.first_gaps | self.first_gaps
        across, self.lowest_ids = _repeats(np.concatenate([self.lowest_ids, later.lowest_ids]))
        self.repeats += later.repeats + across
        for column, (low, high) in self.extents.items():
            self.extents[column] = (min(later.extents[column][0], low), max(later.extents[column][1], high))
        for column, counts in self.labels.items():
            counts.update(later.labels[column])
        for cells, more in zip(self.cells, later.cells, strict=True):
            cells.update(more)
        self.checksums = [one + other for one, other in zip(self.checksums, later.checksums, strict=True)]


def _scan(required: RowRequirements, whole: Chunk) -> Scan:
    eligible, chunk = required.eligible_rows(whole), required.complete_rows(whole)
    labelled = required.labelled_rows(chunk)

    def having(column: Column) -> Chunk:
        return labelled if column in required.awaited else chunk

    # Saved runs hold the fingerprint, so the order of the checksums must not change.
    numbers = (*required.numbers, *required.optional_numbers)
    checksums = list(in_threads(lambda one: _checked_sum(having(one), required, one), numbers, len(chunk)))
    checksums += [checksum(chunk.hashes(column), chunk.position) for column in required.keys]
    cells = [slicer.factor(chunk) for slicer in required.slicers]
    checksums += [checksum_of_factor(factor, chunk.position) for factor in cells]
    labels = {column: having(column).labels(column) for column in (*required.labels, *required.categories)}
    checksums += [checksum_of_factor(factor, having(column).position) for column, factor in labels.items()]
    summed = {*numbers, *labels}
    others = [column for column in dict.fromkeys([*required.unparsed, *required.cells]) if column not in summed]
    checksums += [checksum_of_cells(chunk.cells(column), chunk.position) for column in others]
    gaps = dict(required.gaps(eligible)) if len(chunk) < len(eligible) else {}
    repeats, lowest = _repeats(chunk.hashes(required.id) if required.id and not required.group else np.zeros(0, "u8"))
    return Scan(
        sizes=[len(chunk)],
        dropped=len(eligible) - len(chunk),
        pending=len(chunk) - len(labelled),
        gaps=Counter({column: int(rows.sum()) for column, rows in gaps.items()}),
        first_gaps={column: eligible.place(column, int(rows.argmax())) for column, rows in gaps.items()},
        repeats=repeats,
        lowest_ids=lowest,
        labels={column: labels[column].counts.copy() for column in required.labels},
        extents={column: having(column).extent(column) for column in required.numbers},
        cells=[factor.counts.copy() for factor in cells],
        checksums=checksums,
    )


def _repeats(hashes: Hashes) -> tuple[int, Hashes]:
    """How many are repeats, and the lowest distinct ones."""
    ordered = np.sort(hashes)
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return len(hashes) - len(distinct), distinct[:_KEPT_IDS].copy()


def _checked_sum(chunk: Chunk, required: RowRequirements, column: Column) -> int:
    """Refuses infinite numbers and negative weights."""
    (low, high), is_weight = chunk.extent(column), column == required.weight
    is_sound = (low >= 0 if is_weight else low > -np.inf) and high < np.inf
    if not is_sound and (is_weight or column not in required.may_be_infinite or column in required.optional_numbers):
        values = chunk.numbers(column)
        for row in np.flatnonzero(np.isinf(values) | ((values < 0) & is_weight))[:1].tolist():
            fault = "infinite" if np.isinf(values[row]) else "a negative weight"
            raise RefusedError(
                f"{chunk.locate(column, row)}: {values[row]:g} in column '{column.name}' is {fault}. "
                "Correct it, or leave such rows out with `filter`."
            )
    return checksum(chunk.numbers(column), chunk.position)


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
        scans = self.source.map(partial(_scan, required), required.columns())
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


def refuse_codes(rows: TaskRows, column: Column, model: str | None = None) -> None:
    """Only the lowest and the highest number are suspects, and only if they lie apart from the others."""
    layout = rows.dataset.layout
    spec = layout.config.models[model] if model else None
    if keeps_placeholders(layout) or (spec and spec.read.given.get("null_values") == ()):
        return
    for end in rows.scan.extents[column]:
        is_code = _CODE.fullmatch(code := f"{end:.15g}")
        if not (is_code or (_PERHAPS.fullmatch(code) and _is_varied(rows, column))):
            continue
        lows, highs, counts = zip(*rows.map(partial(_others, rows.required, column, end)), strict=True)
        low, high = min(lows), max(highs)
        # A lone -1 among positive amounts may be a small loss, and several are a code. A model may well undershoot.
        is_lone_negative = end < 0 <= low and (end != -1 or sum(counts) > 1) and (not spec or high <= 1 or end < -100)
        if low <= high and (is_lone_negative or max(low - end, end - high) > high - low):
            if not spec:
                raise placeholder_refusal(layout, f"the target '{column.called}' holds {code}", [code], "an amount")
            raise RefusedError(
                f"{layout.config.where('models', str(model))}: column '{column.called}' holds {code}, which looks like "
                f"a placeholder. If it stands for no value, set `read: {{null_values: [{code}]}}` on the "
                f"{'model' if spec.path else 'dataset'}. The dataset's `missing: drop` then leaves those rows out. If "
                "it is meant, set `null_values: []`."
            )


def _is_varied(rows: TaskRows, column: Column) -> bool:
    first = rows.required.labelled_rows(rows.first()).numbers(column)
    return len(np.unique(first[:: len(first) // 1000 + 1])) > _FEW


def _others(required: RowRequirements, column: Column, suspect: float, chunk: Chunk) -> tuple[float, float, int]:
    """The lowest and the highest of the other numbers, and how many rows hold the suspect."""
    numbers = required.labelled_rows(chunk).numbers(column)
    others = numbers[numbers != suspect]
    return others.min(initial=np.inf), others.max(initial=-np.inf), len(numbers) - len(others)
