"""The names of metrics as a person reads them. Configs, tables and files keep the keys."""

import re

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


def readable(key: str) -> str:
    """`ROC AUC` for `roc_auc`, and `F1 score` for `sklearn.metrics.f1_score`. What is not a key stays as it is."""
    found = _KEY.fullmatch(key)
    words = found[1].replace("_", " ").split() if found else []
    return " ".join(_SPELLINGS.get(word, word) for word in words) or key


def capital(words: str) -> str:
    """To start a heading or a sentence. A first word such as `sMAPE` or `p95` is left alone."""
    return words[0].upper() + words[1:] if re.match(r"[a-z]+\b", words) else words
