"""Compares a metric between groups of people, or of anything else."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from evalreport import (
    Analysis,
    Conclusion,
    Finding,
    Gaps,
    Gathered,
    Inputs,
    Metric,
    Model,
    Need,
    RefusedError,
    Slices,
    Slicing,
    SomeMetrics,
    Study,
    TableRow,
    UndefinedError,
    Values,
    View,
    counted,
    format_estimate,
    format_value,
    listed,
)

_MOST_GROUPS_SHOWN = 40
_MOST_MODELS_SHOWN = 12
_UNKNOWN = (None, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?", "unknown", "Unknown")
_Value = str | bool | int | float
_NUMBERS = ("value", "reference_value", "difference", "low", "high", "ratio", "ratio_low", "ratio_high", "p")


class Fairness(Analysis):
    """Each group is compared with a reference group. A gap is flagged when it is beyond noise and beyond what is
    tolerated, allowing for how many were looked at. A gap shows that the model treats the groups differently in this
    data. It does not show why, or that the difference is unjust."""

    name = "fairness"
    fields: ClassVar = {
        **{"slice": str, "reference": str, "metric": str, "n": int, **dict.fromkeys(_NUMBERS, float)},
        **{"rival": str, "rival_difference": float, "rival_p": float},
    }

    groups: Slices = ()
    reference: _Value | list[_Value] | dict[_Value, _Value] | None = None
    metrics: SomeMetrics | None = None
    min_ratio: Annotated[float, Field(gt=0, le=1)] | None = None
    max_gap: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    def inputs(self) -> Inputs:
        return Inputs(slices=self.groups, metrics=self.metrics or ())

    def needs(self, study: Study) -> Iterator[Need]:
        if not (slicings := self._slicings(study)):
            raise RefusedError("fairness needs `groups`, the columns that divide the rows, as in {groups: [sex]}.")
        for model in study.models:
            yield from (Need(model, metric, one) for metric in self._metrics(study, model).values() for one in slicings)

    def _slicings(self, study: Study) -> list[Slicing]:
        """The periods of `time` are no groups, unless `groups` names them."""
        return [slicing for slicing in study.slicings if self.groups or slicing != study.task.periods]

    def _metrics(self, study: Study, model: Model) -> dict[str, Metric]:
        """Of the default metrics, only those that the model offers."""
        task, found = study.task, filter(None, map(study.metric, self.metrics or study.kind.group_metrics))
        if not (metrics := {named.name: named.metric for named in found}):
            raise UndefinedError(f"none of its `metrics` applies to {task.kind}")
        if name := next((name for name, metric in metrics.items() if metric.grows_with_rows), None):
            raise RefusedError(f"'{name}' grows with a group's size, so groups cannot be compared on it. Use a rate.")
        may_have_a_positive = {"score", "threshold"} <= set(study.kind.shared_keys)  # one score decides the class
        if may_have_a_positive and len(task.classes) == 2 and task.positive is None:
            # The mean over both classes is blind to a model that favours one outcome for one group.
            by_class = [one for one in metrics.values() if getattr(one, "average", "") is None]
            if by_class or any("positive" in (one.unavailable(task, model) or "") for one in metrics.values()):
                raise RefusedError(
                    f"fairness compares the rates of one outcome, and nothing says which of {listed(task.classes)} "
                    f"that is. Set `positive` in the dataset '{task.dataset}'."
                )
        fit = (name for name, metric in metrics.items() if task.labelled_rows or not metric.uses_truth)
        offered = {name: metrics[name] for name in fit if not metrics[name].unavailable(task, model)}
        return metrics if self.metrics else offered or metrics

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        slicings, wanted = self._slicings(study), study.config.uncertainty and study.config.uncertainty.reference
        rival = min(study.models, key=lambda model: wanted not in (model.name, model.entry), default=None)
        for model, (slicing, eligible) in product(study.models, zip(slicings, self._candidates(study), strict=True)):
            metrics = self._metrics(study, model)
            found = {name: gathered.values(model, metric, slicing) for name, metric in metrics.items()}
            rows = np.max([values.n for values in found.values()], axis=0)
            for name, values in found.items():
                # A reference without a sound value would hide the gaps between all the others.
                fit = _narrowed(_narrowed(eligible, np.isfinite(values.value)), ~values.small)
                reference = int(np.where(fit, rows, -1).argmax())
                columns = {"model": model.name, "metric": name} | self._gaps(values, reference, metrics[name], study)
                if rival and rival is not model and name in self._metrics(study, rival):
                    theirs = gathered.values(rival, metrics[name], slicing)
                    # Only the flagged gaps are told, so this allows for all of a model's.
                    tests = len(metrics) * sum(len(one.labels) - 1 for one in slicings)
                    columns["rival_p"] = (Gaps.between_models(values, theirs, reference) * tests).clip(max=1)
                    columns |= {"rival": rival.name, "rival_difference": theirs.value - theirs.value[reference]}
                yield from pl.DataFrame(columns, strict=False).iter_rows(named=True)

    def _candidates(self, study: Study) -> list[Any]:
        """For each slicing, the slices that may be the reference. The largest of them is."""
        given, slicings = self.reference, self._slicings(study)
        values = [] if given is None else given if isinstance(given, list) else [given]
        eligible = [np.ones(len(slicing.labels), bool) for slicing in slicings]
        for column, value in given.items() if isinstance(given, dict) else product([None], values):
            found = [study.slices_with(slicing, value, column) for slicing in slicings]
            if not any(matches.any() for matches in found):
                labels = [label for slicing in slicings for label in slicing.labels]
                raise RefusedError(
                    f"the `reference` is '{value}', but no group of {study.task.dataset} has that value. "
                    f"The groups are {listed(labels, 12)}."
                )
            eligible = list(map(_narrowed, eligible, found))
        known = [~np.any([study.slices_with(slicing, word) for word in _UNKNOWN], axis=0) for slicing in slicings]
        return list(map(_narrowed, eligible, known))

    def _gaps(self, values: Values, reference: int, metric: Metric, study: Study) -> dict[str, Any]:
        """The fields of one slicing's rows, as columns."""
        gaps, base = Gaps.from_slice(values, reference), values.value[reference]
        signed = metric.bounds[0] < 0 and metric.better is None
        has_ratio = (values.value >= 0) & (base >= 0) & (not signed)
        tests = [] if self.max_gap is None else [gaps.p(tolerated_gap=self.max_gap)]
        if self.min_ratio is not None:
            tests.append(np.where(has_ratio, gaps.p(tolerated_ratio=self.min_ratio), np.nan))
        p, notes = np.fmin.reduce(tests or [gaps.p()]), list(values.notes)
        for at in np.flatnonzero(np.isnan(p) & np.isfinite(values.value) & ~values.small).tolist():
            notes[at] = _why_not_judged(values, at, reference, study)
        notes[reference] = "; ".join(filter(None, ["the reference", values.notes[reference]]))
        ratios = np.where(has_ratio & (base > 0), [values.value / base, *gaps.ratio_interval(reference)], np.nan)
        numbers = values.value, gaps.reference, gaps.difference, *gaps.interval(reference), *ratios, p
        columns = {"slice": values.labels, "reference": values.labels[reference], "n": values.n, "note": notes}
        return columns | dict(zip(_NUMBERS, numbers, strict=True))

    def describe(self, row: TableRow) -> str:
        value, base = (format_value(row[field], row["low"], row["high"]) for field in ("value", "reference_value"))
        sure = " that luck does not explain" if row["flagged"] else ""
        gap = row["difference"], row["low"], row["high"]
        ratio = f" The ratio is {format_value(row['ratio'])}." if self.min_ratio and row["ratio"] is not None else ""
        return (
            f"The {row['metric_title']} of {row['model']} is {value} for {row['slice']} against {base} for "
            f"{row['reference']}, a gap of {format_estimate(*gap)}{sure}.{ratio}{_beside_the_rival(row)}"
        )

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        judged = [row for row in rows if row["judged"]]
        if not judged:
            reasons = (row["note"].rstrip(".") for row in rows if row["slice"] != row["reference"] and row["note"])
            return f"Not judged: {next(reasons, 'there is only one group')}." if rows and rows[0]["slice"] else None
        limits = [f"the tolerated gap of {self.max_gap:g}"] if self.max_gap else []
        limits += [f"the tolerated ratios of {self.min_ratio:g} to {1 / self.min_ratio:.3g}"] if self.min_ratio else []
        beyond = f"clearly beyond {' or '.join(limits)}" if limits else "beyond noise"
        skipped = sum(not row["judged"] and row["slice"] != row["reference"] for row in rows)
        unjudged = f" {counted(skipped, 'other')} could not be judged." if skipped else ""
        if flagged := [row for row in judged if row["flagged"]]:
            surest = min(flagged, key=lambda row: row["p"])
            verb = "is" if len(flagged) == 1 else "are"
            count = f"Of {counted(len(judged), 'gap')}, {len(flagged):,} {verb} {beyond}."
            return f"{surest['message']} {count}{unjudged}"
        reach, metric, group = max((max(-row["low"], row["high"]), row["metric_title"], row["slice"]) for row in judged)
        return (
            f"No gap is {beyond} ({len(judged):,} checked), though the data cannot rule out one of up to "
            f"{format_value(reach, 0, reach)} in {metric} for {group}.{unjudged}"
        )

    @classmethod
    def findings(cls, view: View, conclusion: Conclusion, rows: Sequence[TableRow]) -> Iterator[Finding]:
        """The widest flagged gap on each metric. Groups may differ in how often they should be selected, but not
        in how often a model errs, so the selection rate comes last."""
        flagged = sorted((row for row in rows if row["flagged"]), key=lambda row: abs(row["difference"]))
        widest = {(row["model"], row["metric"]): row for row in flagged}.values()
        for model in view.models[:_MOST_MODELS_SHOWN]:
            own = (row for row in widest if row["model"] == model.name)
            for row in sorted(own, key=lambda row: (row["metric"] == "selection_rate", row["p"])):
                title = view.results.metric_title(row["metric"])
                clause = f"its {title} is clearly {'higher' if row['difference'] > 0 else 'lower'} for {row['slice']}"
                yield Finding(conclusion.heading, row["message"], "warn", model.name, clause)
        if not flagged:
            yield Finding(conclusion.heading, conclusion.finding)

    @classmethod
    def draw(cls, view: View, rows: Sequence[TableRow], options: Mapping[str, Any]) -> Mapping[str, Any]:
        """A table for each model and metric. Those with flags come first."""
        blocks: dict[str, dict[str, list[TableRow]]] = {}
        for row in rows:
            blocks.setdefault(row["model"], {}).setdefault(row["metric"], []).append(row)
        flagged = {row["model"] for row in rows if row["flagged"]}
        models = sorted((one.name for one in view.models if one.name in blocks), key=lambda name: name not in flagged)
        shown = {
            name: {metric: _most_telling(own) for metric, own in blocks[name].items()}
            for name in models[:_MOST_MODELS_SHOWN]
        }
        left_out = len(rows) - sum(len(own) for metrics in shown.values() for own in metrics.values())
        surest_first = sorted((row for row in rows if row["flagged"]), key=lambda row: row["p"])
        labels = {row["metric"]: f"{view.heading(row['metric'])} ⚑" for row in surest_first}
        labels |= {row["metric"]: view.heading(row["metric"]) for row in rows if row["metric"] not in labels}
        return {"blocks": shown, "labels": labels, "left_out": left_out}


def _beside_the_rival(row: TableRow) -> str:
    if row.get("rival_p") is None:
        return ""
    gap = format_value(row["rival_difference"], row["low"], row["high"])
    reading = "the two clearly differ" if row["rival_p"] <= 0.05 else "this much data cannot tell the two apart"
    return f" For {row['rival']} the gap is {gap}, and {reading}."


def _narrowed(eligible: Any, matches: Any) -> Any:
    return eligible & matches if (eligible & matches).any() else eligible


def _why_not_judged(values: Values, index: int, reference: int, study: Study) -> str:
    if study.level is None:
        return "there are no intervals with `uncertainty: false`"
    if np.isnan(values.error[index]):
        return values.notes[index] or "it has no interval"
    if values.small[reference] or np.isnan(values.error[reference]):
        return f"the reference, {values.labels[reference]}, cannot be compared with ({values.notes[reference]})"
    return "a ratio means nothing for a value that can be negative, so give `max_gap`"


def _most_telling(rows: Sequence[TableRow]) -> list[TableRow]:
    """In their order: the references, the flagged groups, and then the largest."""
    ranked = sorted(rows, key=lambda row: (row["slice"] != row["reference"], not row["flagged"], -row["n"]))
    kept = {row["slice"] for row in ranked[:_MOST_GROUPS_SHOWN]}
    return [row for row in rows if row["slice"] in kept]
