"""BLEU and chrF, as sacreBLEU computes them for a corpus."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import Floats, Task, Units
from evalreport.kinds.text.kernels import ngram_counts, shared_ngrams
from evalreport.kinds.text.metric_base import TextMetric, overlap
from evalreport.kinds.text.scripts import bleu_tokenizer
from evalreport.kinds.text.tokenizers import Tokenizer
from evalreport.kinds.text.tokens import Corpus

_BLEU_ORDERS = 4


class Bleu(TextMetric):
    """How many of the replies' runs of one to four words are in a reference, with a penalty for short replies."""

    name = "bleu"
    display_name = "BLEU"
    synonyms = ("sacrebleu",)
    bounds = (0.0, 100.0)
    formula = "100 × brevity penalty × geometric mean of the four n-gram precisions"

    tokenize: Literal["13a", "intl", "zh", "char", "mixed", "none"] | None = None
    lowercase: bool = False

    def conventions(self, task: Task) -> Mapping[str, object]:
        case = "lc" if self.lowercase else "mixed"
        return {"case": case, "eff": "no", "tok": self.tokenize or bleu_tokenizer(task), "smooth": "exp"}

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        corpus = Corpus.of(units, Tokenizer(self.tokenize or bleu_tokenizer(units.task), self.lowercase))
        replied, wanted = corpus.pair_lengths
        return {
            "matches": corpus.map(lambda block: shared_ngrams(block, _BLEU_ORDERS)),
            "ngrams": ngram_counts(corpus.replies.lengths, _BLEU_ORDERS),
            "wanted": wanted[corpus.best(np.abs(replied - wanted), wanted)],
        }

    def compute(self, matches: Floats, ngrams: Floats, wanted: Floats) -> ArrayLike:
        return self._score(matches, ngrams, wanted, np.True_) * (ngrams[..., -1] > 0)

    def of_each(self, units: Units) -> Floats:
        """Sentence BLEU leaves out the orders that a short reply cannot have."""
        matches, ngrams, wanted = (np.asarray(one, float) for one in self.per_unit(units).values())
        return self._score(matches, ngrams, wanted, ngrams > 0)

    def _score(self, matches: Floats, ngrams: Floats, wanted: Floats, orders: ArrayLike) -> Floats:
        orders = np.broadcast_to(orders, matches.shape)
        with np.errstate(all="ignore"):
            precisions = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, -1)) / ngrams
            mean = np.log(precisions.clip(max=1)).sum(-1, where=orders) / orders.sum(-1)
            return np.where(matches[..., 0] > 0, 100 * np.exp(mean + np.minimum(1 - wanted / ngrams[..., 0], 0)), 0)


class Chrf(TextMetric):
    """How many runs of one to six characters the replies share with their references. It suits any language."""

    name = "chrf"
    display_name = "chrF"
    bounds = (0.0, 100.0)
    formula = "100 × F-beta of the mean n-gram precision and the mean n-gram recall"

    char_order: Annotated[int, Field(ge=1, le=12)] = 6
    word_order: Annotated[int, Field(ge=0, le=4)] = 0
    beta: Annotated[float, Field(gt=0)] = 2
    lowercase: bool = False

    def conventions(self, task: Task) -> Mapping[str, object]:
        case, orders = "lc" if self.lowercase else "mixed", {"nc": self.char_order, "nw": self.word_order}
        return {"case": case, "eff": "yes", **orders, "space": "no", "beta": f"{self.beta:g}"}

    def count(self, units: Units) -> Mapping[str, ArrayLike]:
        characters = Tokenizer("char", self.lowercase)
        parts = [overlap(units, characters, self.char_order)]
        if self.word_order:
            parts.append(overlap(units, Tokenizer("chrf", self.lowercase), self.word_order))
        matches, replied, wanted = (np.hstack(one) for one in zip(*parts, strict=True))
        replied *= wanted > 0
        best = Corpus.of(units, characters).best(-np.asarray(self.compute(matches, replied, wanted)))
        return {"matches": matches[best], "replied": replied[best], "wanted": wanted[best]}

    def compute(self, matches: ArrayLike, replied: ArrayLike, wanted: ArrayLike) -> ArrayLike:
        usable, factor = np.minimum(replied, wanted) > 0, self.beta**2
        with np.errstate(all="ignore"):
            precision, recall = (
                np.divide(matches, one).sum(-1, where=usable) / usable.sum(-1) for one in (replied, wanted)
            )
            return np.where(recall > 0, 100 * ((1 + factor) * precision * recall / (factor * precision + recall)), 0)


class ChrfWithWords(Chrf):
    """chrF that also counts words and pairs of words."""

    name = "chrf++"
    display_name = "chrF++"

    word_order: Annotated[int, Field(ge=0, le=4)] = 2
