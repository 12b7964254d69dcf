"""What the metrics of generated text share."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Floats, Ints, SumsMetric, Task, Units
from evalreport.kinds.text.kernels import ngram_counts, shared_ngrams
from evalreport.kinds.text.tokenizers import Tokenizer
from evalreport.kinds.text.tokens import Corpus


class TextMetric(SumsMetric):
    """`units.truth` has a list of references for each text. A prediction is null where there is no answer."""

    kind = "text"
    bounds = (0.0, 1.0)

    @abstractmethod
    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        """`per_unit`, which is remembered for the sections."""

    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        return units.once(self.identity, lambda: self.count(units))

    def of_each(self, units: Units) -> Floats:
        """What each text would score on its own."""
        columns = {name: np.asarray(column, float) for name, column in self.per_unit(units).items()}
        compute = getattr(self, "compute", None)
        return np.asarray(compute(**columns) if compute else next(iter(columns.values())))

    def conventions(self, task: Task) -> Mapping[str, object]:
        return {}

    def signature(self, task: Task) -> str:
        parts = {"nrefs": task.details.get("references", 1), **self.conventions(task)}
        return "|".join(f"{name}:{value}" for name, value in parts.items())


def overlap(units: Units, tokenizer: Tokenizer, orders: int) -> tuple[Ints, Ints, Ints]:
    """Pairs by orders: the n-grams that match, those of the reply, and those of the reference."""
    corpus = Corpus.of(units, tokenizer)
    matches = units.once((tokenizer, orders), lambda: corpus.map(lambda block: shared_ngrams(block.in_pairs(), orders)))
    replied, wanted = corpus.pair_lengths
    return matches, ngram_counts(replied, orders), ngram_counts(wanted, orders)


def best_of_references(units: Units, scores: ArrayLike) -> Floats:
    """From a score for each pair to a score for each reply."""
    counts = units.truth.list.len().to_numpy().astype(np.int64)
    return np.maximum.reduceat(np.asarray(scores, float), counts.cumsum() - counts)
