import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.synthetic import numbers_only, overall
from evalreport.statistics import sorting
from evalreport.statistics.scores.ranked import Contest, ExactlyRanked


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_either_sort_ranks_ties_and_signed_zeros_like_the_oracle(monkeypatch, slow, weighted):
    monkeypatch.setattr(sorting, "_numpy_is_slow", lambda: slow)
    random = np.random.default_rng(0)
    y = random.integers(2, size=120_000)
    score, weight = (y + random.normal(size=len(y))).round(1), random.random(len(y)) if weighted else None
    frame = pl.DataFrame({"y": y, "s": score, "w": weight})
    dataset = {"target": "y"} | ({"weight": "w"} if weighted else {})
    found = numbers_only(frame, {"m": {"score": "s"}}, ["roc_auc", "average_precision"], True, **dataset)
    oracles = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}
    expected = {name: oracle(y, score, sample_weight=weight) for name, oracle in oracles.items()}
    assert overall(found) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("offset", [0, 1e15, -1e15])
def test_the_order_is_a_stable_argsort_even_of_values_that_differ_in_their_last_bits(offset):
    values = np.random.default_rng(0).normal(size=20_000).round(2) * 100 + offset
    values[:6] = [-np.inf, np.inf, 0.0, -0.0, 5e-324, -5e-324]
    assert (sorting.ascending_order(values) == np.argsort(values, kind="stable")).all()


def test_a_sort_shared_by_two_threads_is_complete(monkeypatch):
    monkeypatch.setattr(sorting, "_MANY", 100)
    monkeypatch.setattr(sorting, "spare_cores", lambda: True)
    values = np.random.default_rng(0).normal(size=1001)
    assert (sorting.ascending(values.copy()) == np.sort(values)).all()


@pytest.mark.parametrize("seed", range(20))
def test_marked_scores_count_as_the_two_sides_sorted_apart_do(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(1, 12))
    scores, is_positive = random.choice([0.0, -0.0, 5e-324, 0.5, 1, 1e308], rows), random.random(rows) < seed / 19
    marked, apart = (
        ExactlyRanked(Contest(scores, is_positive, weight, np.zeros(rows))) for weight in (None, np.ones(rows))
    )
    for part in ("tp", "fp", "new_tp", "new_fp", "positives", "negatives"):
        assert np.array_equal(getattr(marked.observed, part), getattr(apart.observed, part))
    assert np.array_equal(marked.positives.values, apart.positives.values)
    assert np.array_equal(marked.negatives.values, apart.negatives.values)
