"""Precision, recall and F1 of whole spans."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from evalreport import ClassSumsMetric, Floats, Ints, Model, Task, Units
from evalreport.kinds.matching.items import RIGHT
from evalreport.kinds.spans.spans import WRONG_BOUNDARY, Spans, pairing_of


class SpanMetric(ClassSumsMetric):
    """A formula over the `found`, the `true` and the `predicted` spans."""

    kind = "spans"
    bounds = (0, 1)
    looks_at = "class"
    undefined_as = 0

    match: Literal["exact", "overlap"] = "exact"
    strict: bool = False

    def per_unit(self, units: Units) -> dict[str, Ints]:
        def counts() -> dict[str, Ints]:
            truth, predicted, outcome, _ = pairing_of(units, self.strict)
            found = truth.only(outcome <= (RIGHT if self.match == "exact" else WRONG_BOUNDARY))
            return {"found": _by_class(found), "true": _by_class(truth), "predicted": _by_class(predicted)}

        return units.once(("counts", self.match, self.strict), counts)

    def unavailable(self, task: Task, model: Model) -> str | None:
        if self.strict and "IOB1" in (task.details["scheme"], task.details["schemes"].get(model.name)):
            return "`strict` needs spans that open with B-, and these tags are in the IOB1 scheme"
        return None

    def allows_for_rare_classes(self, task: Task) -> bool:
        return not self.is_macro(task)

    def signature(self, task: Task) -> str:
        return f"match:{self.match}|tags:{'strict' if self.strict else 'conlleval'}"


def _by_class(spans: Spans) -> Ints:
    table = np.zeros((spans.classes, len(spans.counts)), np.min_scalar_type(spans.counts.max(initial=0)))
    np.add.at(table.reshape(-1), spans.label * np.int64(table.shape[1]) + spans.unit, table.dtype.type(1))
    return table.T


class Precision(SpanMetric):
    """Of the predicted spans, the share that are true ones."""

    name = "precision"
    formula = "found / predicted"
    undefined_when = "no span is predicted"

    def compute(self, found: Floats, true: Floats, predicted: Floats) -> Floats:
        return found / predicted


class Recall(SpanMetric):
    """Of the true spans, the share that the model finds."""

    name = "recall"
    formula = "found / true"
    undefined_when = "there is no true span"

    def compute(self, found: Floats, true: Floats, predicted: Floats) -> Floats:
        return found / true


class F1(SpanMetric):
    """The harmonic mean of the precision and the recall of whole spans."""

    name = "f1"
    synonyms = ("f1_score",)
    formula = "2 found / (true + predicted)"
    undefined_when = "neither side has a span"

    def compute(self, found: Floats, true: Floats, predicted: Floats) -> Floats:
        return 2 * found / (true + predicted)


class FBeta(SpanMetric):
    """Like F1, with recall counting beta times as much as precision."""

    name = "fbeta"
    display_name = "F{beta}"
    formula = "(1 + β²) found / (β² true + predicted)"
    undefined_when = F1.undefined_when

    beta: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0

    def compute(self, found: Floats, true: Floats, predicted: Floats) -> Floats:
        return np.asarray((1 + self.beta**2) * found / (self.beta**2 * true + predicted))
