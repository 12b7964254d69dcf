"""The metrics that are a mean over the queries. They equal trec_eval's."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import Floats, SumsMetric, Task, UndefinedError, Units
from evalreport.kinds.retrieval.lists import KIND_NAME, Judgments, Lists

Cutoff = Annotated[int, Field(ge=1, le=10**9)] | None
_HIGHEST_EXPONENT = 1000


class QueryMean(SumsMetric):
    kind = KIND_NAME
    bounds = (0, 1)
    named_at_k = True

    @abstractmethod
    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        """Each query's value."""

    def values(self, units: Units) -> Floats:
        return units.once(
            (type(self), self.identity), lambda: self.of_queries(units.prediction, units.truth, units.task)
        )

    def per_unit(self, units: Units) -> Mapping[str, Floats]:
        return {"value": self.values(units)}

    def warning(self, value: float) -> str | None:
        return None if value else "It scores 0 on every query."

    def signature(self, task: Task) -> str:
        ties = sorted({model.details.get("ties", "mean") for model in task.models})
        return f"ties:{' and '.join(ties)}|unanswered:0"


class OfRelevant(QueryMean):
    """For metrics to which an item is either relevant or not."""

    relevant_from: Annotated[float, Field(gt=0)] | None = None

    def least(self, task: Task) -> float:
        return float(self.relevant_from or task.details["relevant_from"])

    def signature(self, task: Task) -> str:
        return f"relevant:{self.least(task):g}+|{super().signature(task)}"


class Ndcg(QueryMean):
    """How close each list comes to the best possible one, with higher grades and higher ranks counting for more."""

    name, display_name, synonyms = "ndcg", "nDCG", ("ndcg_cut",)
    formula = "Σ gain / log2(rank + 1), over the same for the ideal list"
    k: Cutoff = None
    gain: Literal["linear", "exponential"] = "linear"

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        steep = self.gain == "exponential"
        if steep and (judgments.grade > _HIGHEST_EXPONENT).any():
            raise UndefinedError(f"a grade is over {_HIGHEST_EXPONENT}, too high for `gain: exponential`")
        return _share(lists.dcg(self.k, steep), judgments.ideal_dcg(self.k, steep))

    def signature(self, task: Task) -> str:
        return f"gain:{self.gain}|{super().signature(task)}"


class MeanAveragePrecision(OfRelevant):
    """The precision at each relevant item, averaged over all of a query's relevant items, found or not."""

    name, display_name, synonyms = "map", "MAP", ("AP", "map_cut", "mean_average_precision")
    formula = "Σ precision at each relevant item / relevant items"
    k: Cutoff = None

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return _share(lists.sum_of_precisions(self.least(task), self.k), judgments.relevant(self.least(task)))


class MeanReciprocalRank(OfRelevant):
    """How soon the first relevant item comes: 1 at the top, a half in second place, and 0 if it never does."""

    name, display_name, synonyms = "mrr", "MRR", ("RR", "recip_rank", "reciprocal_rank")
    formula = "1 / rank of the first relevant item"
    k: Cutoff = None

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return lists.first_hit(self.least(task), self.k)[1]


class Precision(OfRelevant):
    """The share of the top k that is relevant. A list that is shorter than k is still divided by k."""

    name, synonyms = "precision", ("P",)
    formula = "relevant items in the top k / k"
    unit_range = (0, 0)  # with one relevant item no query can pass 1 / k, so the queries seen set the upper end
    k: Cutoff = None

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return _share(lists.found(lists.grade >= self.least(task), self.k), self.k or lists.length)


class Recall(OfRelevant):
    """The share of a query's relevant items that the top k holds."""

    name, synonyms = "recall", ("R",)
    formula = "relevant items in the top k / relevant items"
    k: Cutoff = None

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return _share(lists.found(lists.grade >= self.least(task), self.k), judgments.relevant(self.least(task)))


class HitRate(OfRelevant):
    """The share of the queries with a relevant item in the top k."""

    name, synonyms = "hit_rate", ("success", "hit", "HitRate", "HR")
    formula = "1 if the top k has a relevant item"
    k: Cutoff = None

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return lists.first_hit(self.least(task), self.k)[0]


class RPrecision(OfRelevant):
    """The precision of as many of the first items as the query has relevant ones."""

    name, display_name, synonyms = "r_precision", "R-precision", ("Rprec", "r-precision")
    formula = "relevant items in the top R / R, where R are relevant"

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        relevant = judgments.relevant(self.least(task))
        return _share(lists.found(lists.grade >= self.least(task), relevant.astype(int)[lists.query]), relevant)


class Bpref(OfRelevant):
    """How seldom an item that was judged irrelevant comes before a relevant one. Unjudged items are passed over."""

    name, display_name = "bpref", "bpref"
    formula = "Σ (1 − min(irrelevant above, R) / min(irrelevant, R)) / R, where R are relevant"

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        relevant = judgments.relevant(least := self.least(task))
        return _share(lists.preferences(least, relevant, judgments.relevant(0) - relevant), relevant)


class Judged(QueryMean):
    """The share of the top k that has a judgment. The other metrics count an unjudged item as irrelevant."""

    name, better = "judged", None
    formula = "judged items in the top k / items in the top k"
    k: Cutoff = None

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return _share(lists.found(~np.isnan(lists.grade), self.k), np.minimum(lists.length, self.k or lists.length))


class AnswerRate(QueryMean):
    """The share of the queries for which the model lists anything. The others score 0."""

    name = "answer_rate"
    formula = "1 if the list has an item"

    def of_queries(self, lists: Lists, judgments: Judgments, task: Task) -> Floats:
        return (lists.counts > 0).astype(float)

    def signature(self, task: Task) -> str:
        return ""


def _share(part: Floats, whole: ArrayLike) -> Floats:
    """0 of nothing is 0. Rounding must not carry a perfect list past 1."""
    return np.asarray(np.minimum(part / np.where(whole, whole, 1), 1))
