"""Estimates a classifier's metrics without labels, and checks the estimates where labels have arrived."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from evalreport import (
    Analysis,
    Chart,
    ClassMetric,
    Distribution,
    Floats,
    Gathered,
    Histogram,
    Histograms,
    Inputs,
    Metric,
    Model,
    Need,
    RandomRows,
    RefusedError,
    Study,
    TableRow,
    UndefinedError,
    Values,
    View,
    banded_lines,
    by_period,
    counted,
    format_estimate,
    format_value,
    holm_adjusted,
)
from evalreport.analyses.estimate.calibrating import Calibrator
from evalreport.analyses.estimate.expected_labels import ExpectedLabels

_SAMPLE = RandomRows(100_000)
_SCORES = Histograms("outputs", ranges=20)
_MOST_CLASSES = 100
_MOST_COPIED_SCORES = 20_000_000
_FALSE_MISSES = 0.05
_MOST_MODELS_SHOWN = 8
_NUMBERS = ("value", "low", "high", "reference_value", "p", "actual", "expected")


@dataclass(frozen=True)
class _ModelReference:
    """What the reference says of one model."""

    calibrator: Calibrator
    scores: tuple[str, Histogram]
    values: Mapping[str, Values]
    """By metric."""
    sampling_factor: float
    """How many times as many labelled rows the reference has as the calibrator saw."""


@dataclass(frozen=True)
class _Reference:
    metrics: Mapping[str, Metric]
    models: Mapping[str, _ModelReference]


@dataclass(frozen=True)
class _Series:
    """One metric on all the rows, and then in each period."""

    n: Floats
    value: Floats
    error: Floats
    freedom: Floats
    small: Floats
    notes: list[str | None]

    @staticmethod
    def of(study: Study, gathered: Gathered, model: Model, metric: Metric) -> "_Series":
        parts = [gathered.values(model, metric, slicing) for slicing in _slicings(study)]
        places = [0, *(1 + place for place in _periods(study).values())]
        n, value, error, freedom, small = (
            np.concatenate([getattr(part, field) for part in parts])[places]
            for field in ("n", "value", "error", "freedom", "small")
        )
        notes = [note for part in parts for note in part.notes]
        return _Series(n, value, error, freedom, small, [notes[place] for place in places])


class PerformanceEstimate(Analysis):
    """What each metric will be once the labels arrive, worked out from the model's scores. The reference shows how
    often each score comes true. An estimate is flagged when it is worse than the reference's value beyond noise."""

    name = "estimate"
    title = "Estimate"
    kinds = (str(ClassMetric.kind),)  # the kind that gives each row one class
    fields: ClassVar = {
        **{"metric": str, "slice": str, "n": int},
        **dict.fromkeys(_NUMBERS, float),
        **{"labelled": int, "missed": bool},
    }

    reference: str
    metrics: (
        Annotated[
            list[Any], BeforeValidator(lambda one: one if isinstance(one, list | tuple) else [one]), Field(min_length=1)
        ]
        | None
    ) = None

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
            if fitted := study.learned.models.get(model.name):
                yield Need(model, _scores_in_reference_bins(fitted))
                yield from _needs(study, model, study.learned.metrics) if study.task.labelled_rows else ()

    def _metrics(self, study: Study) -> dict[str, Metric]:
        """A count cannot be held to the reference's, and what needs no truth is known already."""
        found = [study.metric(written) for written in self.metrics] if self.metrics else study.metrics
        fit = {
            one.name: one.metric for one in found if one and one.metric.uses_truth and not one.metric.grows_with_rows
        }
        if not fit or (self.metrics and not all(one and one.name in fit for one in found)):
            raise RefusedError(
                "`metrics` of an estimate must be a classifier's rates or scores that need the truth, as in "
                "{estimate: {metrics: [roc_auc, accuracy]}}."
            )
        return fit

    def learn(self, study: Study, gathered: Gathered) -> _Reference:
        metrics, models, sample = self._metrics(study), {}, gathered.tally(None, _SAMPLE)
        for model in _scored(study) if len(study.task.classes) <= _MOST_CLASSES else ():
            outputs = gathered.tally(model, _SCORES)
            assert sample and outputs
            models[model.name] = _ModelReference(
                Calibrator.fit(sample.rows, model),
                next(one for one in outputs.by_name.items() if one[0].endswith("score")),
                {name: gathered.values(model, metric) for name, metric in metrics.items()},
                study.task.labelled_rows / len(sample.rows),
            )
        return _Reference(metrics, models)

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        by_model = []
        for model in study.models:
            try:
                if model.scores == "none":
                    raise UndefinedError("the model has no scores, and an estimate is made from them")
                if model.name not in study.learned.models:
                    raise UndefinedError(f"the model has no scores on {self.reference}")
                by_model.append(list(_estimates(study, gathered, model, study.learned)))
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
            row = max(missed, key=lambda row: (row["slice"] or "", -rows.index(row)))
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
        found: dict[tuple[str, str], dict[Any, TableRow]] = {}
        for row in rows:
            if row["value"] is not None:
                found.setdefault((row["metric"], row["model"]), {})[row["slice"]] = row
        models = [model for model in view.models if any(name == model.name for _, name in found)][:_MOST_MODELS_SHOWN]
        found = {key: own for key, own in found.items() if any(model.name == key[1] for model in models)}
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


def _slicings(study: Study) -> list[Any]:
    return [None, study.task.periods] if study.task.periods else [None]


def _periods(study: Study) -> dict[str, int]:
    """By label, each period's place in its slicing."""
    timeline, slicing = study.task.timeline, study.task.periods
    return {label: slicing.labels.index(label) for label in timeline.periods} if timeline and slicing else {}


def _needs(study: Study, model: Model, metrics: Mapping[str, Metric]) -> list[Need]:
    return [Need(model, metric, slicing) for metric in metrics.values() for slicing in _slicings(study)]


def _scores_in_reference_bins(fitted: _ModelReference) -> Histograms:
    name, histogram = fitted.scores
    return Histograms("outputs", "period", ((name, histogram.bins),))


def _measured(study: Study, expected: ExpectedLabels, metrics: Mapping[str, Metric]) -> dict[str, _Series]:
    other = expected.study(study)
    gathered = other.gather(_needs(other, expected.model, metrics))
    return {name: _Series.of(other, gathered, expected.model, metric) for name, metric in metrics.items()}


def _variance_factor(reference: Distribution, current: Distribution) -> float:
    """How many times the calibration's variance grows when rows move to scores of which the reference has few."""
    known = reference.shares.clip(0.5 / reference.rows.sum())
    return max(1.0, float((np.square(current.shares) / known).sum() - len(known) / current.rows.sum()))


def _estimates(study: Study, gathered: Gathered, model: Model, reference: _Reference) -> Iterator[TableRow]:
    """An interval allows for the sampling error of the labels to come, and for that of the reference's labels."""
    from scipy.special import stdtr, stdtrit

    task, fitted, metrics, periods = study.task, reference.models[model.name], reference.metrics, _periods(study)
    fitted.calibrator.check(task, model)
    scores = gathered.tally(model, _scores_in_reference_bins(fitted))
    assert scores
    now, before = scores.by_name[fitted.scores[0]], fitted.scores[1].of()
    variance_factor = np.array([_variance_factor(before, now.of(part)) for part in (None, *periods.values())])
    drawing = ExpectedLabels(model, fitted.calibrator, True, any(metric.columns() for metric in metrics.values()))
    is_exact = task.positive is not None or task.rows * len(task.classes) ** 2 <= _MOST_COPIED_SCORES
    drawn = _measured(study, drawing, metrics)
    weighing = replace(drawing, drawn=not is_exact)
    expected = on_labelled = _measured(study, weighing, metrics) if is_exact else drawn
    if 0 < task.pending < task.rows:  # the labelled rows may be unlike the rest, so like is compared with like
        on_labelled = _measured(study, replace(weighing, labelled_only=True), metrics)
    luck = 1 if is_exact else 2
    for name, metric in metrics.items():
        known, value, noise = fitted.values[name], expected[name].value, drawn[name]
        calibration = known.error**2 * variance_factor * fitted.sampling_factor
        error, freedom = np.sqrt(luck * noise.error**2 + calibration), np.minimum(noise.freedom, known.freedom).clip(1)
        margin = stdtrit(freedom, (1 + (study.level or 0)) / 2) * error
        low, high = (value - margin).clip(*metric.bounds), (value + margin).clip(*metric.bounds)
        sign = {"higher": 1, "lower": -1, None: np.nan}[metric.better]
        p = np.where(
            np.logical_or(noise.small, known.small), np.nan, stdtr(freedom, sign * (value - known.value) / error)
        )
        real = _Series.of(study, gathered, model, metric) if task.labelled_rows else None
        miss_p = np.full(len(value), np.nan)
        if real:
            # Few real labels may show less spread than they have, so the drawn ones set a floor.
            spread = np.fmax(real.error**2, noise.error**2 * noise.n / real.n)
            t = np.abs(real.value - on_labelled[name].value) / np.sqrt(luck * spread + calibration)
            miss_p = np.where(
                np.logical_or(real.small, known.small), np.nan, 2 * stdtr(np.minimum(freedom, real.freedom).clip(1), -t)
            )
        for at, label in enumerate([None, *periods]):
            arrived = (
                real
                and real.n[at]
                and {"labelled": real.n[at], "actual": real.value[at], "expected": on_labelled[name].value[at]}
            )
            yield {
                **{"model": model.name, "metric": name, "slice": label, "n": noise.n[at]},
                **{"value": value[at], "low": low[at], "high": high[at], "reference_value": known.value[0]},
                **{"p": p[at], "miss_p": miss_p[at], "missed": None, **(arrived or {"labelled": 0})},
                "note": None if np.isfinite(p[at]) else _why_not(study, metric, noise.notes[at], known.notes[0]),
            }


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
