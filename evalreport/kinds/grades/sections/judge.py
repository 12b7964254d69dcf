from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from evalreport import Batch, Finding, Floats, Ints, Model, RandomRows, Section, Setting, Statistic, Tallies, View
from evalreport.kinds.grades.metrics.summaries import Mean, Measure
from evalreport.kinds.grades.scoring import shown_texts, unmarked
from evalreport.report import formats
from evalreport.report.rows import identities, rows_allowed, within
from evalreport.report.view import sign

_MOST_ROWS = 5000
_MOST_GRADES = 11
_BANDS = 5
_SHOWN = 8
_BYTES = 40_000


class JudgeAgainstChecks(Section):
    """A judge graded every answer, and some answers were checked as well. The checks show how far the judge is off."""

    name = "judge"
    title = "The judge against the checks"
    order = 140
    kinds = ("grades", "text")
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, rows) for _, model, rows in _corrections(setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        found: dict[str, list[dict[str, Any]]] = {}
        corrections = list(_corrections(setting))
        for name, model, selection in corrections:
            if len(rows := tallies.of(model, selection).rows):
                judge, check = selection.judge(rows, model), selection.check(rows, model)
                entry: dict[str, Any] = {"metric": name, "judge": selection.judge.name, "check": selection.check.name}
                entry |= _agreement(judge, check) | {"sampled": len(rows) == _MOST_ROWS}
                if rows_allowed(setting) and entry["one_scale"]:
                    entry["rows"] = within(
                        _BYTES // len(corrections), _disputed(rows, model, judge, check, setting), least=2
                    )
                found.setdefault(model.name, []).append(entry)
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        def means(model: str, entry: Mapping[str, Any]) -> list[Any]:
            plain = {one.identity: one.name for one in view.definitions if one.builtin == Mean.name}
            names = [plain.get(Mean(of=entry[key]).identity) for key in ("judge", "check")]
            return [view.overall.get((model, name or "")) for name in (*names, entry["metric"])]

        return {"entries": view.detailed(data["models"]), "means": means}

    def findings(self, view: View, data: Any) -> Iterable[Finding]:
        drawn = self.draw(view, data)
        found = [(model, entry, *drawn["means"](model.name, entry)[::2]) for model, (entry, *_) in drawn["entries"]]
        if not (found := [one for one in found if all(row and row["value"] is not None for row in one[2:])]):
            return
        way = next(sign(one) for one in view.definitions if one.name == found[0][1]["metric"])
        model, entry, raw, corrected = max(found, key=lambda one: way * one[2]["value"])
        words = f"The judge gives {model.name} {formats.value(raw)}, "
        words += f"which the checks correct to {formats.value(corrected)}."
        if entry["equal"] is not None:
            words += f" It agrees with {formats.percent(entry['equal'])} of them."
        elif entry["correlation"] is not None:
            words += f" Its correlation with them is {entry['correlation']:.2f}."
        leader = found[0][0].name
        gap = view.difference(leader, model.name, entry["metric"]) if leader != model.name else None
        if gap and gap["p"] is not None and min(way * gap["low"], way * gap["high"]) > 0:
            yield Finding("Misleading judge", f"The judge alone would prefer {model.name} to {leader}. {words}", "warn")
        else:
            yield Finding("Judge", words, model=model.name)


@dataclass(frozen=True, kw_only=True)
class _CheckedRows(RandomRows):
    uses_truth = False

    judge: Measure
    check: Measure

    def priority(self, batch: Batch, model: Model) -> Floats:
        lacking = np.isnan(self.judge(batch, model) + self.check(batch, model))
        return np.where(
            lacking | (batch.weight is not None and batch.weight == 0), np.inf, super().priority(batch, model)
        )


def _corrections(setting: Setting) -> Iterator[tuple[str, Model, _CheckedRows]]:
    for name, metric in ((named.name, named.metric) for named in setting.metrics):
        if isinstance(metric, Mean) and metric.corrected_by:
            rows = _CheckedRows(_MOST_ROWS, judge=Measure(metric.of), check=Measure(metric.corrected_by))
            yield from (
                (name, one, rows) for one in setting.task.working_models if not metric.unavailable(setting.task, one)
            )


def _agreement(judge: Floats, check: Floats) -> dict[str, Any]:
    grades = np.union1d(judge, check)
    spans = sorted([np.ptp(judge), np.ptp(check)])
    one_scale = bool(np.ptp(grades) <= 2 * spans[1] and not 0 < 3 * spans[0] < spans[1]) or len(grades) <= 2
    is_discrete = one_scale and len(grades) <= _MOST_GRADES
    (columns, judged), (lines, checked) = (
        _banded(one, grades if one_scale else np.unique(one)) for one in (judge, check)
    )
    table = np.bincount(checked * len(columns) + judged, minlength=len(lines) * len(columns)).reshape(len(lines), -1)
    return {
        "checked": len(judge),
        "one_scale": one_scale,
        "equal": float(np.mean(judge == check)) if is_discrete else None,
        "higher": int((judge > check).sum()),
        "lower": int((judge < check).sum()),
        "correlation": float(np.corrcoef(judge, check)[0, 1]) if spans[0] else None,
        "columns": columns,
        "lines": lines,
        "table": table.tolist(),
    }


def _banded(values: Floats, grades: Floats) -> tuple[list[str], Ints]:
    """The grades, or bands of them if there are many, and each value's place among them."""
    if len(grades) <= _MOST_GRADES:
        return [f"{grade:.4g}" for grade in grades], grades.searchsorted(values)
    edges = np.linspace(grades[0], grades[-1], _BANDS + 1)
    return [f"{low:.3g} to {high:.3g}" for low, high in pairwise(edges)], edges[1:-1].searchsorted(values, "right")


def _disputed(rows: Batch, model: Model, judge: Floats, check: Floats, setting: Setting) -> Iterator[dict[str, Any]]:
    order = np.argsort(-np.abs(judge - check), kind="stable")[: min(_SHOWN, np.count_nonzero(judge != check))]
    rows = rows.take(order)
    for place, name, texts in zip(order, identities(rows, setting), shown_texts(rows, model, setting), strict=True):
        yield {"id": name, "judge": float(judge[place]), "check": float(check[place]), "texts": unmarked(texts)}
