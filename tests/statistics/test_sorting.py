import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.synthetic import numbers_only, overall
from evalreport.statistics.scores import sorting


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_either_sort_ranks_ties_and_signed_zeros_like_the_oracle(monkeypatch, slow, weighted):
    monkeypatch.setattr(sorting, "_numpy_is_slow", lambda: slow)
    random = np.random.default_rng(0)
    y = random.integers(2, size=30_000)
    score, weight = (y + random.normal(size=len(y))).round(1), random.random(len(y)) if weighted else None
    frame = pl.DataFrame({"y": y, "s": score, "w": weight})
    dataset = {"target": "y"} | ({"weight": "w"} if weighted else {})
    found = numbers_only(frame, {"m": {"score": "s"}}, ["roc_auc", "average_precision"], True, **dataset)
    oracles = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}
    expected = {name: oracle(y, score, sample_weight=weight) for name, oracle in oracles.items()}
    assert overall(found) == pytest.approx(expected, abs=1e-12)
