from fractions import Fraction
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics as sk

from tests.metrics.oracles import (
    NAN,
    assert_same,
    draw_weights,
    evaluated,
    mean_of_defined,
    name_of,
    seeds,
    spec,
    values_of,
    weightings,
)

pytestmark = pytest.mark.filterwarnings("ignore")


def auc(is_positive, scores, weights):
    wins = np.sign(scores[is_positive, None] - scores[~is_positive]) / 2 + 0.5
    pairs = np.outer(weights[is_positive], weights[~is_positive])
    return (wins * pairs).sum() / pairs.sum() if pairs.sum() else NAN


def ranking_metrics(is_positive, scores, weights):
    is_positive, scores, weights = (column[weights > 0] for column in (is_positive, scores, weights))
    if not is_positive.any():
        return [NAN] * 5
    tp, fp = (
        np.array([weights[side & (scores >= cut)].sum() for cut in scores]) for side in (is_positive, ~is_positive)
    )
    recall, precision = tp / tp.max(), tp / (tp + fp)
    return [
        auc(is_positive, scores, weights),
        sk.average_precision_score(is_positive, scores, sample_weight=weights),
        np.abs(recall - fp / fp.max()).max(),
        recall[precision >= 0.6 - 1e-13].max(initial=0),
        precision[recall >= 0.75 - 1e-13].max(),
    ]


RANKING = {
    "roc_auc": {},
    "average_precision": {},
    "ks": {},
    "recall_at_precision": {"precision": 0.6},
    "precision_at_recall": {"recall": 0.75},
}


class_counts = st.sampled_from([2, 2, 3, 5])


@st.composite
def scored(draw, classes=class_counts, weightings=weightings, complete=False):
    """Probabilities in twentieths are tied, lie on bins' edges, and reach 0 and 1."""
    random, size = np.random.default_rng(draw(seeds)), draw(classes)
    rows = draw(st.sampled_from([30, 120] if complete else [2, 6, 30, 120]))
    truth = random.choice(size, rows, p=random.dirichlet(np.ones(size)))
    if complete:
        truth[:size] = range(size)
    scores = np.array([random.dirichlet(0.5 + np.eye(size)[index]) for index in truth])
    if draw(st.booleans()):
        scores = random.multinomial(20, scores) / 20
    return truth, scores, draw_weights(random, rows, draw(weightings))


def run(table, metrics):
    truth, scores, weights = table
    size = scores.shape[1]
    columns = {"y": truth, "w": weights} | {f"p{index}": scores[:, index] for index in range(size)}
    dataset = {"classes": list(range(size))} | ({"weight": "w"} if any(weights != 1) else {})
    return evaluated(columns, {"score": "p1"} if size == 2 else {"scores": "p{class}"}, metrics, dataset)


@given(scored(), st.sampled_from([None, "macro", "micro", "weighted"]))
def test_ranking_metrics_follow_their_definitions(table, average):
    truth, scores, weights = table
    size = scores.shape[1]
    if size == 2:
        scores = np.column_stack([1 - scores[:, 1], scores[:, 1]])
    support = np.bincount(truth, weights, size)
    if average == "micro":
        by_class = {}
        overall = ranking_metrics(np.eye(size, dtype=bool)[truth].ravel(), scores.ravel(), weights.repeat(size))
    else:
        reported = np.flatnonzero(support) if size > 2 else [0, 1] if average else [1]
        by_class = {str(k): ranking_metrics(truth == k, scores[:, k], weights) for k in reported}
        shares = support[reported] if average == "weighted" else np.ones(len(reported))
        overall = [mean_of_defined(values, shares) for values in zip(*by_class.values(), strict=True)]
    expected = {
        (name, k): value
        for k, values in {None: overall, **by_class}.items()
        for name, value in zip(RANKING, values, strict=True)
    }
    metrics = [{name: options | ({"average": average} if average else {})} for name, options in RANKING.items()]
    assert_same(run(table, metrics), expected)


@given(scored(st.sampled_from([3, 4, 6])))
def test_one_against_one_is_the_mean_over_pairs_of_classes(table):
    truth, scores, weights = table
    support, values, shares = np.bincount(truth, weights), [], []
    for a, b in combinations(np.flatnonzero(support), 2):
        rows = np.isin(truth, [a, b])
        values.append(np.mean([auc(truth[rows] == k, scores[rows, k], weights[rows]) for k in (a, b)]))
        shares.append(support[a] + support[b])
    expected = {"macro": mean_of_defined(values, np.ones(len(values))), "weighted": mean_of_defined(values, shares)}
    found = values_of(run(table, [{"roc_auc": {"multiclass": "ovo", "average": one, "as": one}} for one in expected]))
    assert {one: found[one, None] for one in expected} == pytest.approx(expected, abs=1e-9, nan_ok=True)


@given(scored(st.sampled_from([3, 4]), st.just("none"), complete=True))
def test_multiclass_areas_equal_scikit_learn(table):
    truth, scores, _ = table
    expected, metrics = {}, []
    for scheme, average in [
        ("ovr", "macro"),
        ("ovr", "weighted"),
        ("ovr", "micro"),
        ("ovo", "macro"),
        ("ovo", "weighted"),
    ]:
        options = {"multiclass": scheme, "average": average}
        metrics.append(spec("roc_auc", **options))
        expected[name_of("roc_auc", **options)] = sk.roc_auc_score(truth, scores, multi_class=scheme, average=average)
    for average in ("macro", "micro", "weighted"):
        metrics.append(spec("average_precision", average=average))
        expected[name_of("average_precision", average=average)] = sk.average_precision_score(
            truth, scores, average=average
        )
    found = values_of(run(table, metrics))
    assert {name: found[name, None] for name in expected} == pytest.approx(expected, abs=1e-9)


@given(seeds, st.sampled_from([-1, 1]), st.sampled_from([1e-300, 1, 1e300]))
def test_margins_of_any_size_and_direction_are_ranked_as_given(seed, direction, scale):
    truth = np.arange(60) % 2
    scores = (np.random.default_rng(seed).normal(size=60) + direction * truth).round(1) * scale
    found = values_of(evaluated({"y": truth, "s": scores}, {"score": "s"}, ["roc_auc", "ks", "log_loss"]))
    assert found["roc_auc", None] == pytest.approx(sk.roc_auc_score(truth, scores), abs=1e-9)
    assert found["ks", None] == pytest.approx(ks_2samp(scores[truth == 1], scores[truth == 0]).statistic, abs=1e-9)
    assert np.isnan(found["log_loss", None])


def top_k(truth, scores, k):
    """The share of the ways to break ties in which the true class is among the first k."""
    orders = [
        order for order in permutations(range(len(scores))) if all(scores[a] >= scores[b] for a, b in pairwise(order))
    ]
    return np.mean([truth in order[:k] for order in orders])


def calibration_error(truth, scores, weights, bins):
    confidence, hit = (scores[:, 1], truth == 1) if scores.shape[1] == 2 else (scores.max(1), scores.argmax(1) == truth)
    places = np.array([min(bins - 1, int(Fraction(str(value)) * bins)) for value in confidence])
    return (
        sum(abs(weights[places == place] @ (confidence - hit)[places == place]) for place in range(bins))
        / weights.sum()
    )


@given(scored(st.sampled_from([2, 3, 4])), st.integers(1, 3), st.sampled_from([1, 10, 20]))
def test_metrics_of_probabilities_follow_their_definitions(table, k, bins):
    truth, scores, weights = table
    if scores.shape[1] == 2:
        scores = np.column_stack([1 - scores[:, 1], scores[:, 1]])
    options = {"sample_weight": weights, "labels": list(range(scores.shape[1]))}
    expected = {
        "log_loss": sk.log_loss(truth, scores, **options),
        "brier": sk.brier_score_loss(truth, scores, **options),
        "top_k_accuracy": np.average(
            [top_k(*row, k) for row in zip(truth, scores.tolist(), strict=True)], weights=weights
        ),
        "calibration_error": calibration_error(truth, scores, weights, bins),
    }
    metrics = ["log_loss", "brier", {"top_k_accuracy": {"k": k}}, {"calibration_error": {"bins": bins}}]
    assert_same(run(table, metrics), {(name, None): value for name, value in expected.items()})


def test_log_loss_clips_at_double_precision_whatever_the_input():
    results = evaluated({"y": [1, 0], "s": np.array([0, 0], np.float32)}, {"score": "s"}, ["log_loss"])
    assert_same(results, {("log_loss", None): -np.log(np.finfo(float).eps) / 2})


@pytest.mark.parametrize("classes", ["ab", "01", "abc"])
def test_rows_that_do_not_sum_to_one_are_used_as_given(classes):
    truth = np.arange(6) % len(classes)
    scores = np.random.default_rng(0).uniform(0.05, 0.3, (6, len(classes)))
    columns = {"y": [classes[index] for index in truth]} | {f"p{name}": scores[:, k] for k, name in enumerate(classes)}
    results = evaluated(columns, {"scores": "p{class}"}, ["log_loss"])
    assert_same(results, {("log_loss", None): -np.log(scores[np.arange(6), truth]).mean()})
    assert results.warnings
