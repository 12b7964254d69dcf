"""Counts the rows in each bin of some variables, for each period or for the labelled rows and the others."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints
from evalreport.common.threads import in_threads
from evalreport.core.batch import BUCKETS, Batch
from evalreport.core.task import FOLD_SLICING, Model
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.counting import SparseCounts, count
from evalreport.statistics.distributions.binning import UNSEEN, Bins, as_categories, choose_bins
from evalreport.statistics.rows import RandomRows, Selected
from evalreport.statistics.sums import Units

Source = Literal["columns", "outputs", "slices"]
_SAMPLE_ROWS = 10_000
_MOST_LABELS = 30
_OF_LABEL = "prediction of "
_MOST_UNSEEN = 2_000


@dataclass(frozen=True)
class Distribution:
    """One variable in one set of rows."""

    bins: Bins
    rows: Ints
    """In each bin."""
    weight: Floats
    """Buckets by bins. There is one bucket when the rows are independent and weigh the same."""

    @property
    def shares(self) -> Floats:
        return np.asarray(self.weight.sum(0) / (self.weight.sum() or 1))


@dataclass(frozen=True)
class Histogram:
    """One variable in each part of the rows."""

    bins: Bins
    rows: Floats
    """Parts by bins."""
    weight: SparseCounts | None
    """Parts by buckets by bins, when the rows have weights or groups."""
    unseen: Counter[tuple[int, str]]
    """By part, the commonest values that have no bin of their own."""

    def __add__(self, other: "Histogram") -> "Histogram":
        weight = self.weight + other.weight if self.weight and other.weight else None
        unseen = Counter(dict((self.unseen + other.unseen).most_common(_MOST_UNSEEN)))
        return Histogram(self.bins, self.rows + other.rows, weight, unseen)

    def of(self, part: int | range | None = None) -> Distribution:
        """One part, a run of parts, or all the rows."""
        wanted = range(len(self.rows)) if part is None else part if isinstance(part, range) else range(part, part + 1)
        rows = self.rows[wanted.start : wanted.stop].sum(0)
        weight = rows[None]
        if self.weight:
            parts, buckets, bins = self._cells
            own = slice(*np.searchsorted(parts, [wanted.start, wanted.stop]))
            weight = count([buckets[own], bins[own]], self.weight.shape[1:], self.weight.weight[own])
        return Distribution(self.bins, rows.astype(np.int64), weight)

    def unseen_in(self, part: int | None = None) -> Counter[str]:
        return self._unseen_by_part.get(part, Counter())

    @cached_property
    def _unseen_by_part(self) -> dict[int | None, Counter[str]]:
        found: dict[int | None, Counter[str]] = defaultdict(Counter)
        for (part, value), rows in sorted(self.unseen.items()):
            found[part][value] += rows
            found[None][value] += rows
        return found

    @cached_property
    def _cells(self) -> tuple[Ints, ...]:
        assert self.weight
        return self.weight.codes


@dataclass(frozen=True)
class HistogramTally(Summable):
    by_name: Mapping[str, Histogram]
    """It lacks the variables that cannot be binned."""


@dataclass(frozen=True)
class EveryRowSample(RandomRows):
    """A seeded sample of the rows, labelled or not."""

    uses_truth = False
    limit: int = _SAMPLE_ROWS


@dataclass(frozen=True)
class Histograms(Statistic[HistogramTally]):
    """The distributions of `Batch.columns`, of the model's outputs, or of the slices."""

    uses_truth = False

    source: Source
    by: Literal["period", "labelled"] | None = None
    """The parts: the slices of `Task.periods`. With `labelled` they come twice: without a label, then with one."""
    bins: tuple[tuple[str, Bins], ...] | None = None
    """By variable, such as those of another dataset's tally. By default they are chosen from a sample of the rows."""
    ranges: int = 10
    """Into how many equal shares numbers are then divided."""

    def surveys(self) -> EveryRowSample | None:
        return EveryRowSample() if self.bins is None else None

    def tally(self, batch: Batch, model: Model, survey: Selected | None) -> HistogramTally:
        bins = dict(self.bins or ())
        if survey:
            bins = Units(survey.rows, model).once(self, lambda: self._chosen(survey.rows, model))
        found, (part, parts) = _variables(batch, model, self.source, bins), self._parts(batch)
        names = [name for name in bins if name in found and not found[name].dtype.is_nested()]
        bucket = None
        if batch.task.group or batch.task.weight:
            bucket = (batch.row_hash if batch.group_hash is None else batch.group_hash).astype(np.uint8)

        def histogram(name: str) -> Histogram:
            size, codes = bins[name].size, bins[name].codes(found[name])
            rows, weight = count([part, codes], (parts, size), None), None
            if bucket is not None:
                weight = SparseCounts.of([part, bucket, codes], (parts, BUCKETS, size), batch.weight)
            unseen = _unseen(found[name], part, np.flatnonzero(codes == size + UNSEEN)) if rows[:, UNSEEN].any() else {}
            return Histogram(bins[name], rows, weight, Counter(unseen))

        return HistogramTally(dict(zip(names, in_threads(histogram, names, len(batch)), strict=True)))

    def _parts(self, batch: Batch) -> tuple[Ints, int]:
        part: Ints = np.zeros(len(batch), np.uint8)
        parts = 1
        if self.by and (timeline := batch.task.timeline):
            part, parts = batch.slices[timeline.slicing], len(batch.task.slicings[timeline.slicing].labels)
        if self.by == "labelled":
            return part.astype(np.int32) + parts * (1 if batch.labelled is None else batch.labelled), 2 * parts
        return part, parts

    def _chosen(self, sample: Batch, model: Model) -> dict[str, Bins]:
        units = sample.row_hash if sample.group_hash is None else sample.group_hash
        found = _variables(sample, model, self.source).items()
        return {name: bins for name, series in found if (bins := choose_bins(series, units, self.ranges))}


def _unseen(series: pl.Series, part: Ints, rows: Ints) -> dict[tuple[int, str], int]:
    found = pl.DataFrame({"part": part[rows], "value": as_categories(series.gather(rows))}).group_by("part", "value")
    commonest = found.len().sort("len", "value", descending=[True, False]).head(_MOST_UNSEEN)
    return {(own, value): size for own, value, size in commonest.iter_rows()}


@dataclass(frozen=True)
class Volume(Statistic[Floats]):
    """For each slice of `Task.periods`, the rows without a label and the rows with one."""

    uses_truth = False

    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        timeline, periods = batch.task.timeline, batch.task.periods
        assert timeline and periods
        labelled = np.full(len(batch), batch.task.target is not None) if batch.labelled is None else batch.labelled
        return count([batch.slices[timeline.slicing], labelled.view(np.uint8)], (len(periods.labels), 2), None)


def _variables(batch: Batch, model: Model, source: Source, wanted: Collection[str] = ()) -> dict[str, pl.Series]:
    """`wanted` names another dataset's variables, which may be about labels that this one never has."""
    if source == "outputs":
        return _outputs(batch, model, wanted)
    if source == "columns":
        # A file's categories are text like any other, which is trimmed and may mean that there is no value.
        columns = () if batch.columns is None else batch.columns
        return {one.name: one.cast(pl.String) if one.dtype in (pl.Categorical, pl.Enum) else one for one in columns}
    slicings = zip(batch.task.slicings, batch.slices, strict=True)
    return {
        one.name: _named(one.labels, codes)
        for one, codes in slicings
        if one is not batch.task.periods and one.name != FOLD_SLICING
    }


def _outputs(batch: Batch, model: Model, wanted: Collection[str]) -> dict[str, pl.Series]:
    """What the model gives. The one that says most about it is first."""
    task, given, found = batch.task, batch.predictions[model.name], {}
    if isinstance(given.values, np.ndarray) and given.values.ndim == 2:
        found["labels per row"] = pl.Series(given.values.sum(1))
        columns = {_OF_LABEL + name: column for name, column in zip(task.classes, given.values.T, strict=False)}
        for name in [name for name in wanted if name.startswith(_OF_LABEL)] or list(columns)[:_MOST_LABELS]:
            found[name] = pl.Series(columns[name].astype(bool) if name in columns else np.zeros(len(batch), bool))
    elif isinstance(given.values, np.ndarray):
        found["prediction"] = pl.Series(given.values)
    elif given.quantiles:
        found[f"quantile {model.levels[0]:g}"] = pl.Series(given.quantiles[0])
    if len(given.quantiles) > 1:
        found["interval width"] = pl.Series(given.quantiles[-1] - given.quantiles[0])
    if given.scores is not None and given.scores.ndim == 1:
        found["score"] = pl.Series(given.scores)
        if model.threshold is not None:  # its labels say nothing that the score does not
            return found
    if given.labels is not None:
        names = (*model.clusters, "(noise)") if model.is_clusterer else task.label_names
        found["cluster" if model.is_clusterer else "prediction"] = _named(names, given.labels)
    if given.scores is not None and given.scores.ndim > 1:
        found["highest score"] = pl.Series(given.scores.max(1))
    elif given.scores is None and given.confidence is not None:
        found["confidence"] = pl.Series(given.confidence)
    return found


def _named(names: tuple[str, ...], codes: Ints) -> pl.Series:
    return pl.Series(names, dtype=pl.Categorical).gather(codes.astype(np.int64))
