"""Word and character error rates, as jiwer computes them."""

import math
from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Floats, Ints, Task, Units
from evalreport.kinds.text.kernels import edit_distances
from evalreport.kinds.text.metric_base import TextMetric
from evalreport.kinds.text.scripts import lacks_spaces
from evalreport.kinds.text.tokenizers import Tokenizer
from evalreport.kinds.text.tokens import Corpus


class ErrorRate(TextMetric):
    better = "lower"
    bounds = (0.0, math.inf)
    unit_range = (0.0, 1.0)
    undefined_when = "the references are empty"

    normalize: bool = False

    @abstractmethod
    def tokenizer(self, task: Task) -> Tokenizer: ...

    def conventions(self, task: Task) -> Mapping[str, object]:
        return {"case": "lc", "punct": "no"} if self.normalize else {"case": "mixed", "punct": "yes"}

    def closest(self, units: Units) -> tuple[Ints, Ints]:
        """For each reply, the pair that takes the fewest edits, and their number."""
        corpus = Corpus.of(units, tokenizer := self.tokenizer(units.task))
        edits = units.once((tokenizer, "edits"), lambda: corpus.map(edit_distances))
        lengths = corpus.references.lengths
        best = corpus.best(np.where(lengths, 0, edits), edits, -lengths)  # a blank reference is close to no other reply
        return best, edits[best]

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        best, edits = self.closest(units)
        return {"edits": edits, "length": Corpus.of(units, self.tokenizer(units.task)).references.lengths[best]}

    def compute(self, edits: Floats, length: Floats) -> ArrayLike:
        return edits / length

    def of_each(self, units: Units) -> Floats:
        edits, length = self.per_unit(units).values()
        return np.asarray(edits / np.maximum(length, 1))


class WordErrorRate(ErrorRate):
    """Words substituted, inserted or left out, for each word of the references. Insertions can take it past 1."""

    name = "wer"
    display_name = "WER"
    synonyms = ("word_error_rate",)
    formula = "Σ word edits / Σ reference words"

    def tokenizer(self, task: Task) -> Tokenizer:
        return Tokenizer(("normalized" if self.normalize else "jiwer") + "+unspaced" * lacks_spaces(task))

    def conventions(self, task: Task) -> Mapping[str, object]:
        return {**super().conventions(task), "tok": "mixed" if lacks_spaces(task) else "space"}


class CharacterErrorRate(ErrorRate):
    """Characters substituted, inserted or left out, for each character of the references, spaces included."""

    name = "cer"
    display_name = "CER"
    synonyms = ("character_error_rate",)
    formula = "Σ character edits / Σ reference characters"

    def tokenizer(self, task: Task) -> Tokenizer:
        return Tokenizer("normalized characters" if self.normalize else "jiwer characters")
