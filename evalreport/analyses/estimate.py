"""Estimates a classifier's metrics without labels, and checks the estimates where labels have arrived."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, ClassVar

import numpy as np
import polars as pl

from evalreport import (
    Analysis,
    Chart,
    ClassMetric,
    Floats,
    Gathered,
    Histograms,
    Inputs,
    Metric,
    Model,
    Need,
    RandomRows,
    RefusedError,
    Slicing,
    SomeMetrics,
    Study,
    TableRow,
    UndefinedError,
    View,
    banded_lines,
    by_period,
    counted,
    format_estimate,
    format_value,
    holm_adjusted,
)
from evalreport.analyses.calibrator import Calibrator

_SAMPLE = RandomRows(100_000)
_SCORES = Histograms("outputs", ranges=20)
_MOST_CLASSES = 100
_MOST_COPIED_SCORES = 20_000_000
_FALSE_MISSES = 0.05
_MOST_MODELS_SHOWN = 8
_NUMBERS = dict.fromkeys(["value", "low", "high", "reference_value", "p", "actual", "expected"], float)


class _Reference:
    """What the reference says of one model."""

    def __init__(self, study: Study, gathered: Gathered, model: Model, metrics: Mapping[str, Metric]) -> None:
        sample, outputs = gathered.tally(None, _SAMPLE), gathered.tally(model, _SCORES)
        assert sample and outputs
        self.calibrator, self.metrics = Calibrator(sample.rows, model), metrics
        self.values = {name: gathered.values(model, metric) for name, metric in metrics.items()}
        self._sampling_factor = study.task.labelled_rows / len(sample.rows)
        self._score = next(name for name in outputs.by_name if name.endswith("score"))
        self._scores = outputs.by_name[self._score].of()
        self.histograms = Histograms("outputs", "period", ((self._score, self._scores.bins),))
        """The statistic of another dataset's scores, in the same bins."""

    def needs(self, study: Study, model: Model) -> list[Need]:
        return [Need(model, metric, slicing) for metric in self.metrics.values() for slicing in _slicings(study)]

    def variance_factors(self, gathered: Gathered, model: Model, slicing: Slicing | None) -> Floats:
        """The calibrator's variance grows if it saw only a sample, or rows move to scores of which it saw few."""
        scores = gathered.tally(model, self.histograms)
        assert scores
        known = self._scores.shares.clip(0.5 / self._scores.rows.sum())
        parts = map(scores.by_name[self._score].of, range(len(slicing.labels)) if slicing else [None])
        factors = [(np.square(part.shares) / known).sum() - len(known) / part.rows.sum() for part in parts]
        return np.fmax(1, factors) * self._sampling_factor


class PerformanceEstimate(Analysis):
    """What each metric will be once the labels arrive, worked out from the model's scores. The reference shows how
    often each score comes true. An estimate is flagged when it is worse than the reference's value beyond noise."""

    name = "estimate"
    title = "Estimate"
    kinds = (str(ClassMetric.kind),)  # the kind that gives each row one class
    fields: ClassVar = {"metric": str, "slice": str, "n": int, **_NUMBERS, "labelled": int, "missed": bool}

    reference: str
    metrics: SomeMetrics | None = None

    def inputs(self) -> Inputs:
        return Inputs(metrics=self.metrics or (), reference=self.reference)

    def needs(self, study: Study) -> Iterator[Need]:
        if study.is_reference:
            if not study.task.labelled_rows:
                raise RefusedError(f"the reference of an estimate needs labels, and '{self.reference}' has none.")
            yield Need(None, _SAMPLE)
            for model in _scored(study):
                yield Need(model, _SCORES)
                yield from (Need(model, metric) for metric in self._metrics(study).values())
            return
        if len(study.task.classes) > _MOST_CLASSES:
            raise UndefinedError(f"an estimate takes at most {_MOST_CLASSES} classes")
        if study.learned is None:
            raise UndefinedError(f"{self.reference} has no classifier to learn from")
        for model in _scored(study):
            if reference := study.learned.get(model.name):
                yield Need(model, reference.histograms)
                yield from reference.needs(study, model) if study.task.labelled_rows else ()

    def _metrics(self, study: Study) -> dict[str, Metric]:
        """A count cannot be held to the reference's, and what needs no truth is known already."""
        found = list(map(study.metric, self.metrics)) if self.metrics else study.metrics
        fit = [one for one in found if one and one.metric.uses_truth and not one.metric.grows_with_rows]
        if not fit or (self.metrics and len(fit) < len(found)):
            raise RefusedError(
                "`metrics` of an estimate must be a classifier's rates or scores that need the truth, as in "
                "{estimate: {metrics: [roc_auc, accuracy]}}."
            )
        return {named.name: named.metric for named in fit}

    def learn(self, study: Study, gathered: Gathered) -> dict[str, _Reference]:
        models = _scored(study) if len(study.task.classes) <= _MOST_CLASSES else []
        return {model.name: _Reference(study, gathered, model, self._metrics(study)) for model in models}

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        by_model = []
        for model in study.models:
            try:
                by_model.append(list(_estimates(study, gathered, model, self.reference)))
            except UndefinedError as reason:
                yield {"model": model.name, "note": str(reason)}
        checked = [row for rows in by_model for row in rows if np.isfinite(row["miss_p"])]
        for row, p in zip(checked, holm_adjusted(np.array([row["miss_p"] for row in checked])), strict=True):
            row["missed"] = bool(p <= _FALSE_MISSES)
        for rows in by_model:
            _distrust_if_contradicted(rows)
            yield from ({name: value for name, value in row.items() if name != "miss_p"} for row in rows)

    def describe(self, row: TableRow) -> str:
        place = f"on {row['dataset']}" + (f" ({row['slice']})" if row["slice"] else "")
        bounds = row["value"], row["low"], row["high"]
        return (
            f"The {row['metric_title']} of {row['model']} {place} is estimated at {format_estimate(*bounds)}, "
            f"{'which is clearly worse than' if row['flagged'] else 'against'} "
            f"{format_value(row['reference_value'], *bounds[1:])} on {self.reference}."
        )

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        if missed := [row for row in rows if row["missed"]]:
            row = max(missed, key=lambda row: row["slice"] or "")
            return (
                f"The labels that have arrived contradict the estimates: the {row['metric_title']} of {row['model']}"
                f"{' in ' + row['slice'] if row['slice'] else ''} is {format_value(row['actual'])}, where "
                f"{format_value(row['expected'])} was expected. The relation between scores and labels is not that "
                f"of {self.reference}, so do not rely on them."
            )
        if not (judged := [row for row in rows if row["judged"]]):
            return None
        if flagged := [row for row in judged if row["flagged"]]:
            more = f" {counted(len(flagged), 'estimate')} are flagged." if flagged[1:] else ""
            return str(max(flagged, key=lambda row: row["slice"] or "")["message"]) + more
        newest = max(judged, key=lambda row: row["slice"] or "")
        return f"{newest['message'].removesuffix('.')}, and no estimate is worse than that beyond noise."

    @classmethod
    def clause(cls, row: TableRow) -> str:
        return "it has probably become worse"

    @classmethod
    def draw(cls, view: View, rows: Sequence[TableRow], options: Mapping[str, Any]) -> Mapping[str, Any]:
        estimated = [row for row in rows if row["value"] is not None]
        entries = super().draw(view, estimated, options)["entries"][:_MOST_MODELS_SHOWN]
        found: dict[tuple[str, str], dict[Any, TableRow]] = {}
        for row in (row for _, own in entries for row in own):
            found.setdefault((row["metric"], row["model"]), {})[row["slice"]] = row
        models = [model for model, _ in entries]
        variables = {"found": found, "models": models, "metrics": list(dict.fromkeys(metric for metric, _ in found))}
        if not ((timeline := view.task.timeline) and found):
            return variables
        looks = (
            ("Estimate", "var(--accent)", 0, ("value", "low", "high")),
            ("From the labels so far", "var(--model-2)", 0, ("actual",)),
            (f"On {options['reference']}", "var(--faint)", 1, ("reference_value",)),
        )
        data = {
            "\n".join(key): [
                {"series": name, "colour": colour, "dash": dash, **by_period(timeline, own, fields)}
                for name, colour, dash, fields in looks
                if any(row[fields[0]] is not None for row in own.values())
            ]
            for key, own in found.items()
        }
        description = "The estimate for each period, beside the value that its labels give."
        return variables | {
            "most_periods": max(4, 300 // len(found)),
            "figure": Chart(banded_lines(timeline, "Line"), "By period", description, data, "metric model"),
        }


def _scored(study: Study) -> list[Model]:
    return [model for model in study.models if model.scores != "none"]


def _slicings(study: Study) -> list[Slicing | None]:
    return [None, study.task.periods] if study.task.periods else [None]


def _estimates(study: Study, gathered: Gathered, model: Model, reference_name: str) -> Iterator[TableRow]:
    """An interval allows for the sampling error of the labels to come, and for that of the reference's labels."""
    from scipy.special import stdtr, stdtrit

    if model.scores == "none":
        raise UndefinedError("the model has no scores, and an estimate is made from them")
    if model.name not in study.learned:
        raise UndefinedError(f"the model has no scores on {reference_name}")
    task, reference = study.task, study.learned[model.name]
    reference.calibrator.check(task, model)
    gather = partial(reference.calibrator.gather, study, reference.needs(study, model))
    is_exact = task.positive is not None or task.rows * len(task.classes) ** 2 <= _MOST_COPIED_SCORES
    drawn, luck = gather(drawn=True), 1 if is_exact else 2
    on_all = gather(drawn=False) if is_exact else drawn
    # The labelled rows may be unlike the rest, so like is compared with like.
    on_labelled = gather(drawn=not is_exact, labelled_only=True) if 0 < task.pending < task.rows else on_all
    slicings = [(one, reference.variance_factors(gathered, model, one)) for one in _slicings(study)]
    for (name, metric), (slicing, variance_factors) in product(reference.metrics.items(), slicings):
        real, noise, own, like = (one.values(model, metric, slicing) for one in (gathered, drawn, on_all, on_labelled))
        known = reference.values[name]
        calibration = known.error**2 * variance_factors
        error, freedom = np.sqrt(luck * noise.error**2 + calibration), np.minimum(noise.freedom, known.freedom).clip(1)
        margin = stdtrit(freedom, (1 + (study.level or 0)) / 2) * error
        sign = {"higher": 1, "lower": -1, None: np.nan}[metric.better]
        p = np.where(noise.small | known.small, np.nan, stdtr(freedom, sign * (own.value - known.value) / error))
        # Few real labels may show less spread than they have, so the drawn ones set a floor.
        spread = np.fmax(real.error**2, noise.error**2 * noise.n / real.n)
        t = np.abs(real.value - like.value) / np.sqrt(luck * spread + calibration)
        miss_p = 2 * stdtr(np.minimum(freedom, real.freedom).clip(1), -t)
        columns = {
            **{"model": model.name, "metric": name, "slice": noise.labels, "n": noise.n, "value": own.value, "p": p},
            "low": (own.value - margin).clip(*metric.bounds),
            "high": (own.value + margin).clip(*metric.bounds),
            **{"reference_value": known.value[0], "labelled": real.n, "actual": real.value, "missed": None},
            "expected": np.where(real.n, like.value, np.nan),
            "miss_p": np.where(real.small | known.small, np.nan, miss_p),
        }
        for row, note in zip(pl.DataFrame(columns).iter_rows(named=True), noise.notes, strict=True):
            if slicing is None or (task.timeline and row["slice"] in task.timeline.periods):
                yield row | {"note": _why_not(study, metric, note, known.notes[0]) if np.isnan(row["p"]) else None}


def _why_not(study: Study, metric: Metric, note: str | None, on_reference: str | None) -> str:
    if study.level is None:
        return "with `uncertainty: false` there is no interval to judge by"
    if metric.better is None:
        return "the metric has no better direction"
    return note or (f"on the reference, {on_reference}" if on_reference else "the metric has no interval")


def _distrust_if_contradicted(rows: Sequence[TableRow]) -> None:
    """While the newest labels contradict a model's estimates, one that looks well must not pass a gate."""
    checked = [row for row in rows if row["missed"] is not None]
    newest = max((row["slice"] or "" for row in checked), default="")
    is_broken = any(row["missed"] for row in checked if (row["slice"] or "") == newest)
    for row in rows:
        if row["missed"] or is_broken:
            whose = "its labels contradict it" if row["missed"] else "the newest labels contradict the estimates"
            row["note"] = f"not to be trusted: {whose}"
            row["p"] = row["p"] if row["p"] <= _FALSE_MISSES / len(rows) else np.nan
