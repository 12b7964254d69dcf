"""Whether a short answer is right."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import Floats, Task, Units
from evalreport.kinds.text.kernels import are_equal
from evalreport.kinds.text.metric_base import TextMetric, best_of_references, overlap
from evalreport.kinds.text.numbers import numbers_in
from evalreport.kinds.text.scripts import is_unspaced
from evalreport.kinds.text.tokenizers import Tokenizer
from evalreport.kinds.text.tokens import Corpus

_ROUNDING = 1e-12


class SquadMetric(TextMetric):
    def tokenizer(self, task: Task) -> Tokenizer:
        return Tokenizer("squad+unspaced" if is_unspaced(task) else "squad")

    def conventions(self, task: Task) -> Mapping[str, object]:
        return {"norm": self.tokenizer(task).name}

    def _best(self, units: Units, scores: ArrayLike) -> dict[str, Floats]:
        """As in SQuAD, a reference such as "the", of which nothing is left, counts only if all the others are so."""
        corpus = Corpus.of(units, self.tokenizer(units.task))
        has_words = corpus.references.lengths > 0
        counts = has_words | (best_of_references(units, has_words) == 0).repeat(corpus.counts)
        return {"score": best_of_references(units, counts * scores) * units.prediction.is_not_null().to_numpy()}


class ExactMatch(SquadMetric):
    """The share of replies that equal a reference, apart from letter case, punctuation and "a", "an" and "the"."""

    name = "exact_match"
    synonyms = ("em",)
    formula = "replies that match / replies"

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        return self._best(units, Corpus.of(units, self.tokenizer(units.task)).map(are_equal))


class TokenF1(SquadMetric):
    """How many words a reply shares with its closest reference, as an F1. It gives credit for part of an answer."""

    name = "token_f1"
    display_name = "token F1"
    formula = "mean of 2 × shared words / (reply's words + reference's words)"

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        matches, replied, wanted = (one[:, 0] for one in overlap(units, self.tokenizer(units.task), 1))
        return self._best(units, np.where(replied + wanted, 2 * matches / np.maximum(replied + wanted, 1), 1))


class NumericMatch(TextMetric):
    """The share of replies that are the same number as a reference, however it is written."""

    name = "numeric_match"
    formula = "replies with |reply − reference| ≤ tolerance / replies"
    left_out_when = "no reference is a number"

    tolerance: Annotated[float, Field(ge=0)] = 0
    relative: bool = False

    def conventions(self, task: Task) -> Mapping[str, object]:
        return {"tolerance": f"{self.tolerance:g}" + " of the reference" * self.relative}

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        comma = bool(units.task.details.get("decimal_comma"))
        wanted = units.once_for_all_models("numbers", lambda: numbers_in(units.truth.explode(), comma))
        owners = np.arange(len(units)).repeat(units.truth.list.len().to_numpy())
        same = self._same(numbers_in(units.prediction)[owners], wanted)
        if comma:  # a model may follow the references, or keep to the point
            same |= self._same(numbers_in(units.prediction, comma)[owners], wanted)
        has_number = best_of_references(units, wanted["value"].is_not_null()) > 0
        return {"score": np.where(has_number, best_of_references(units, same), np.nan)}

    def _same(self, given: pl.DataFrame, wanted: pl.DataFrame) -> pl.Series:
        if self.tolerance:
            size = wanted["value"].abs()
            allowed = self.tolerance * (size if self.relative else 1) + _ROUNDING * size
            same = (given["value"] - wanted["value"]).abs() <= allowed
        else:
            same = (given["value"] == wanted["value"]) & (given["digits"] == wanted["digits"]).fill_null(True)
        return same.fill_null(False)


class AnswerRate(TextMetric):
    """The share of replies that are not blank, and in which `extract`, if there is one, found an answer."""

    name = "answer_rate"
    formula = "replies with an answer / replies"

    def signature(self, task: Task) -> str:
        return ""

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        replies: pl.Series = units.prediction
        return {"answered": replies.str.contains(r"\S").fill_null(False).to_numpy()}
