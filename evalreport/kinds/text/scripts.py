"""Whether the references are written without spaces between words, which decides the default tokenisers."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from evalreport import Task
from evalreport.kinds.text.tokenizers import UNSPACED

_LEAST_SHARE_OF_SENTENCES = 0.01
_SHARE_OF_ONE_SCRIPT = 0.8
_MOST_SHARE_OF_KANA_IN_CHINESE = 0.02
_LEAST_GAPS_WHEN_SEGMENTED = 0.2


def survey(references: Iterable[pl.Series]) -> dict[str, object]:
    """`script` is "spaced", "chinese", "unspaced" or "mixed". `segmented` says that spaces were put between words."""
    seen: Counter[str] = Counter()
    for texts in references:
        seen.update(texts=len(texts), **_counts(texts.filter(texts.str.contains(f"[{UNSPACED}]"))))
    # A few foreign names or phrases leave the usual tokenisers in place. A language's sentences do not.
    if seen["mostly"] <= seen["texts"] / 2 and seen["sentences"] <= _LEAST_SHARE_OF_SENTENCES * seen["texts"]:
        return {"script": "spaced", "segmented": True}
    script = "unspaced" if seen["some"] >= _SHARE_OF_ONE_SCRIPT * seen["texts"] else "mixed"
    if seen["han"] >= (1 - _MOST_SHARE_OF_KANA_IN_CHINESE) * seen["characters"]:
        script = "chinese"
    return {"script": script, "segmented": seen["gaps"] >= _LEAST_GAPS_WHEN_SEGMENTED * seen["characters"]}


def _counts(texts: pl.Series) -> dict[str, int]:
    characters = texts.str.count_matches(f"[{UNSPACED}]")
    mostly = 2 * characters > texts.str.count_matches(r"\p{L}")
    counts = {
        "characters": characters,
        "mostly": mostly,
        "sentences": mostly & texts.str.contains(f"[{UNSPACED}]{{8}}"),
        "han": texts.str.count_matches(r"\p{Han}"),
        "gaps": texts.str.count_matches(f"[{UNSPACED}] "),
    }
    return {"some": len(texts), **{name: int(column.sum()) for name, column in counts.items()}}


def bleu_tokenizer(task: Task) -> str:
    return {"chinese": "zh", "unspaced": "char", "mixed": "mixed"}.get(task.details.get("script", ""), "13a")


def is_unspaced(task: Task) -> bool:
    return bool(task.details.get("script", "spaced") != "spaced")


def lacks_spaces(task: Task) -> bool:
    """Whether splitting at spaces would give phrases where words are meant."""
    return not task.details.get("segmented", True)
