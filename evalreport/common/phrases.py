"""Counts, lists, settings and the names of metrics, as messages and pages write them."""

import json
import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off"}
_CAPITALS = """
    ami ap ari auc auprc auroc bcss ccc ece f1 f2 fmi fn fnr fp fpr ks mae mape mcc mse ndcg nmi npv ppv pr rmse rmsle
    roc tn tnr tp tpr wape wcss wis
"""
_PROPER_NAMES = """
    Bouldin Brier Calinski Cohen Davies Fowlkes Gini Hamming Harabasz Huber IoU Jaccard Kolmogorov Mallows Matthews
    Pearson Poisson Rand sMAPE Smirnov Spearman Tweedie
"""
_SPELLINGS = {word.lower(): word for word in [*_CAPITALS.upper().split(), *_PROPER_NAMES.split()]} | {"r2": "R²"}
_KEY = re.compile(r"(?:[A-Za-z_]\w*[.:])*([A-Za-z_]\w*)")


def counted(number: int, noun: str = "row", nouns: str | None = None) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"


def listed(values: Collection[object], most: int = 5) -> str:
    """The first few of a user's values, each in quotes."""
    shown = ", ".join(f"'{str(value)[:60]}'" for value in islice(values, most))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def joined(names: Sequence[str], most: int | None = None, last: str = "and") -> str:
    """`a, b and c`. With more than `most` names, the last item counts the others."""
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def quoted(value: Any) -> str:
    """One line of YAML that means this value, whatever its text holds."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(key)}: {quoted(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(quoted, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[^\W\d][\w./-]*", value) and value.lower() not in _YAML_WORDS:
        return value
    escaped = (f"\\{c}" if c in '"\\' else c if c.isprintable() and c != "`" else f"\\U{ord(c):08x}" for c in value)
    return f'"{"".join(escaped)}"'


def setting(key: str, value: Any) -> str:
    """A line of a config, in backticks, that works when pasted."""
    return f"`{key}: {quoted(value)}`"


def readable(key: str) -> str:
    """`ROC AUC` for `roc_auc`, and `F1 score` for `sklearn.metrics.f1_score`. What is not a key stays as it is."""
    found = _KEY.fullmatch(key)
    words = found[1].replace("_", " ").split() if found else []
    return " ".join(_SPELLINGS.get(word, word) for word in words) or key


def capital(words: str) -> str:
    """To start a heading or a sentence. A first word such as `sMAPE` or `p95` is left alone."""
    return words[0].upper() + words[1:] if re.match(r"[a-z]+\b", words) else words
