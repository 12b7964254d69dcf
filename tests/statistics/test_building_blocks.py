import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreport.common.hashing import hash_column, hash_integers, uniform
from evalreport.statistics.bayesian_bootstrap import bucket_weights
from evalreport.statistics.counting import cells_of
from evalreport.statistics.rows import lowest


def test_hashes_and_weights_never_change():
    """Saved runs are paired with new ones through these."""
    assert hash_integers(range(1)).tolist() == [0xE220A8397B1DCDAF]  # SplitMix64's first output for seed 0
    assert hash_column(pl.Series(["12", "a", "é07"])).tolist() == [
        9665182471527586683,
        17349572890243867813,
        2562855572284429655,
    ]
    assert bucket_weights(0, 2)[1, :2] == pytest.approx([0.97936064, 1.83198625])


def test_an_id_hashes_alike_as_text_and_as_a_number():
    assert (hash_column(pl.Series([12, -3])) == hash_column(pl.Series(["12", "-3"]))).all()
    assert len(set(hash_column(pl.Series(["7", "07", "ab", "ba", "a|b", ""])))) == 6


def test_similar_ids_spread_over_the_buckets():
    buckets = hash_column(pl.Series([f"user-{number:06}" for number in range(25_600)])).astype(np.uint8)
    assert 60 < np.bincount(buckets).min() < np.bincount(buckets).max() < 140


def test_more_replicates_extend_the_same_weights():
    assert (bucket_weights(3, 1000)[:400] == bucket_weights(3, 400)).all()


@given(st.integers(0, 1000), st.sampled_from([1e-300, 1e-9, 1, 1e307]), st.integers(1, 200), st.sampled_from([1, 15]))
def test_the_table_of_cells_agrees_with_a_binary_search(seed, scale, count, decimals):
    values = np.random.default_rng(seed).normal(size=20_000).round(decimals) * scale
    cuts = np.unique(np.concatenate([values[:count], np.nextafter(values[:3], np.inf)]))
    assert (cells_of(values, cuts) == cuts.searchsorted(values, "right")).all()


@given(st.integers(0, 1000), st.sampled_from([50, 40_000]), st.integers(1, 30))
def test_the_lowest_of_each_stratum_are_those_of_a_full_sort(seed, rows, size):
    random = np.random.default_rng(seed)
    priority, strata = np.where(random.random(rows) < 0.2, np.inf, random.random(rows)), random.geometric(0.6, rows)
    order = np.argsort(priority)[: np.isfinite(priority).sum()]
    expected = np.concatenate([order[strata[order] == stratum][:size] for stratum in np.unique(strata)])
    assert lowest(priority, size, strata).tolist() == expected[np.argsort(priority[expected])].tolist()
    assert lowest(priority, size).tolist() == order[:size].tolist()


def test_uniform_numbers_are_the_top_bits_of_their_hashes():
    hashes = np.append(hash_integers(range(1000)), np.array([0, 2**64 - 1], np.uint64))
    assert uniform(hashes).tolist() == [(int(one) // 2**12 + 0.5) / 2**52 for one in hashes]
