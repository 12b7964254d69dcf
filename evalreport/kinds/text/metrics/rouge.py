"""ROUGE, as rouge-score computes it without stemming, but with the letters of every script."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Ints, Task, Units
from evalreport.kinds.text.kernels import common_subsequences
from evalreport.kinds.text.metric_base import TextMetric, best_of_references, overlap
from evalreport.kinds.text.tokenizers import Tokenizer
from evalreport.kinds.text.tokens import Corpus

_WORDS = Tokenizer("rouge")


class Rouge(TextMetric):
    order: ClassVar[int]

    def conventions(self, task: Task) -> Mapping[str, object]:
        return {"measure": "f1", "stem": "no", "scripts": "all"}

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        matches, replied, wanted = self._of_pairs(units)
        return {"f1": best_of_references(units, 2 * matches / np.maximum(replied + wanted, 1))}

    def _of_pairs(self, units: Units) -> tuple[Ints, ...]:
        return tuple(one[:, self.order - 1] for one in overlap(units, _WORDS, 2))


class Rouge1(Rouge):
    """How many words a reply shares with its closest reference, as an F1."""

    name = "rouge_1"
    display_name = "ROUGE-1"
    synonyms = ("rouge1", "rouge-1")
    formula = "mean of 2 × shared words / (reply's words + reference's words)"
    order = 1


class Rouge2(Rouge):
    """How many pairs of adjacent words a reply shares with its closest reference, as an F1."""

    name = "rouge_2"
    display_name = "ROUGE-2"
    synonyms = ("rouge2", "rouge-2")
    formula = "mean of 2 × shared pairs / (reply's pairs + reference's pairs)"
    order = 2


class RougeL(Rouge):
    """How many words a reply has in the same order as its closest reference, as an F1."""

    name = "rouge_l"
    display_name = "ROUGE-L"
    synonyms = ("rougeL", "rouge-l")
    formula = "mean of 2 × longest common subsequence / (reply's words + reference's words)"

    def _of_pairs(self, units: Units) -> tuple[Ints, ...]:
        corpus = Corpus.of(units, _WORDS)
        return corpus.map(common_subsequences), *corpus.pair_lengths
