"""Made-up sentences, and taggers that make the usual mistakes on them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.kinds.matching.items import as_lists

_PHRASE = 3


def tagged(
    random: np.random.Generator, sentences: int, classes: Sequence[str], errors: Sequence[float], phrases: float = 5
) -> list[pl.Series]:
    """IOB2 tags: the truth, and then a tagger's for each rate of errors. Some sentences are far harder than others."""
    counts = 1 + random.poisson(phrases - 1, sentences)
    total, shares = int(counts.sum()), 1 / np.arange(1, len(classes) + 1) ** 1.5
    names = pl.Series(["O", *(f"{prefix}-{name}" for name in classes for prefix in "BI")])

    def drawn() -> tuple[np.ndarray, np.ndarray]:
        """Each phrase's class, and how many of its tokens are an entity."""
        length = random.integers(1, _PHRASE + 1, total) * (random.random(total) < 0.35)
        return random.choice(len(classes), total, p=shares / shares.sum()), length

    def tags(label: np.ndarray, length: np.ndarray) -> pl.Series:
        place = np.arange(_PHRASE)
        codes = (1 + 2 * label[:, None] + (place > 0)) * (place < length[:, None])
        return as_lists(names.gather(codes.ravel()), counts * _PHRASE)

    (label, length), hardness = drawn(), random.exponential(size=sentences).repeat(counts)
    columns = [tags(label, length)]
    for rate in errors:
        (other_label, other_length), slips = drawn(), random.random((2, total)) < rate * hardness
        columns.append(tags(np.where(slips[0], other_label, label), np.where(slips[1], other_length, length)))
    return columns
