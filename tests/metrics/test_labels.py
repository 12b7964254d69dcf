import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from tests.metrics.oracles import (
    NAN,
    assert_same,
    draw_weights,
    evaluated,
    mean_of_defined,
    name_of,
    ratio,
    seeds,
    spec,
    values_of,
    weightings,
)

pytestmark = pytest.mark.filterwarnings("ignore")

FORMULAS = [
    ("precision", {}, lambda tp, fp, fn, tn: ratio(tp, tp + fp)),
    ("recall", {}, lambda tp, fp, fn, tn: ratio(tp, tp + fn)),
    ("f1", {}, lambda tp, fp, fn, tn: ratio(2 * tp, 2 * tp + fp + fn)),
    ("fbeta", {"beta": 2}, lambda tp, fp, fn, tn: ratio(5 * tp, 5 * tp + fp + 4 * fn)),
    ("specificity", {}, lambda tp, fp, fn, tn: ratio(tn, tn + fp)),
    ("fall_out", {}, lambda tp, fp, fn, tn: ratio(fp, tn + fp)),
    ("miss_rate", {}, lambda tp, fp, fn, tn: ratio(fn, tp + fn)),
    ("npv", {}, lambda tp, fp, fn, tn: ratio(tn, tn + fn)),
    ("jaccard", {}, lambda tp, fp, fn, tn: ratio(tp, tp + fp + fn)),
    (
        "cost",
        {"false_positive": 2, "false_negative": 7},
        lambda tp, fp, fn, tn: (2 * fp + 7 * fn) / (tp + fp + fn + tn),
    ),
]
COUNTS = {
    "support": lambda tp, fp, fn, tn: tp + fn,
    "true_positives": lambda tp, fp, fn, tn: tp,
    "false_positives": lambda tp, fp, fn, tn: fp,
    "false_negatives": lambda tp, fp, fn, tn: fn,
    "true_negatives": lambda tp, fp, fn, tn: tn,
}


@st.composite
def labelled(draw):
    """Few rows and skewed classes, so that some are absent from the truth, the predictions or both."""
    random, classes = np.random.default_rng(draw(seeds)), draw(st.sampled_from([2, 2, 3, 5, 12]))
    rows = draw(st.sampled_from([1, 3, 8, 30, 200]))
    truth, guess = (random.choice(classes, rows, p=random.dirichlet(np.full(classes, 0.7))) for _ in range(2))
    labels = np.where(random.random(rows) < draw(st.sampled_from([0, 0.6, 1])), truth, guess)
    labels[0] = truth[0]  # predictions that share no label with the truth are refused
    return classes, truth, labels, draw_weights(random, rows, draw(weightings))


def run(table, metrics, declared=True):
    classes, truth, labels, weights = table
    dataset = ({"classes": list(range(classes))} if declared else {}) | ({"weight": "w"} if any(weights != 1) else {})
    return evaluated({"y": truth, "p": labels, "w": weights}, {"prediction": "p"}, metrics, dataset)


def cells_of(table):
    classes, truth, labels, weights = table
    cells = {
        str(k): [weights[((truth == k) == a) & ((labels == k) == b)].sum() for a, b in [(1, 1), (0, 1), (1, 0), (0, 0)]]
        for k in range(classes)
    }
    return {k: four for k, four in cells.items() if classes == 2 or sum(four[:3])}


@given(labelled(), st.sampled_from([None, "macro", "micro", "weighted"]))
def test_metrics_of_each_class_follow_their_definitions(table, average):
    cells, expected, metrics = cells_of(table), {}, []
    for metric, options, formula in FORMULAS:
        options = options | ({"average": average} if average else {})
        name, by_class = name_of(metric, **options), {k: formula(*four) for k, four in cells.items()}
        if average == "micro":
            overall = formula(*np.sum(list(cells.values()), axis=0))
        elif average is None and table[0] == 2:
            overall = by_class["1"]
        else:
            values = np.nan_to_num([*by_class.values()]) if metric in ("precision", "recall") else by_class.values()
            weights = [tp + fn if average == "weighted" else tp + fp + fn > 0 for tp, fp, fn, _ in cells.values()]
            overall = mean_of_defined(values, weights)
        expected |= {(name, None): overall} | {(name, k): value for k, value in by_class.items()}
        metrics.append(spec(metric, **options))
    assert_same(run(table, metrics), expected)


@given(labelled())
def test_counts_are_the_positive_class_or_else_the_total(table):
    expected = {}
    for name, formula in COUNTS.items():
        by_class = {(name, k): formula(*four) for k, four in cells_of(table).items()}
        expected |= by_class | {(name, None): by_class[name, "1"] if table[0] == 2 else sum(by_class.values())}
    assert_same(run(table, list(COUNTS)), expected)


@given(labelled(), st.sampled_from(["macro", "micro", "weighted"]))
def test_averages_equal_scikit_learn(table, average):
    truth, labels, weights = (column[table[3] > 0] for column in table[1:])
    options = {"average": average, "sample_weight": weights, "zero_division": 0}
    expected = {
        name: getattr(sk, f"{name}_score")(truth, labels, **options)
        for name in ("precision", "recall", "f1", "jaccard")
    }
    expected["fbeta"] = sk.fbeta_score(truth, labels, beta=0.5, **options)
    metrics = [{name: {"average": average} | ({"beta": 0.5} if name == "fbeta" else {})} for name in expected]
    found = values_of(run(table, metrics))
    assert {name: found[name, None] for name in expected} == pytest.approx(expected, abs=1e-9)


@given(labelled(), st.booleans())
def test_metrics_of_the_whole_table_equal_scikit_learn(table, declared):
    truth, labels, weights = (column[table[3] > 0] for column in table[1:])
    accuracy = sk.accuracy_score(truth, labels, sample_weight=weights)
    varied = len(set(truth)) > 1 and len(set(labels)) > 1
    expected = {
        "accuracy": accuracy,
        "error_rate": 1 - accuracy,
        "balanced_accuracy": sk.balanced_accuracy_score(truth, labels, sample_weight=weights),
        "mcc": sk.matthews_corrcoef(truth, labels, sample_weight=weights) if varied else NAN,
    }
    metrics = list(expected)
    for options in ({}, {"weights": "linear"}, {"weights": "quadratic"}):
        scale = list(range(table[0])) if declared else None
        kappa = sk.cohen_kappa_score(truth, labels, labels=scale, sample_weight=weights, **options)
        expected[name_of("cohen_kappa", **options)] = kappa if len({*truth, *labels}) > 1 else NAN
        metrics.append(spec("cohen_kappa", **options))
    assert_same(run(table, metrics, declared), {(name, None): value for name, value in expected.items()})


def test_large_counts_do_not_overflow():
    table = (2, np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([4e15, 1e15, 2e15, 3e15]))
    expected = {("mcc", None): 10 / np.sqrt(5 * 5 * 6 * 4), ("cohen_kappa", None): 0.4}
    assert_same(run(table, ["mcc", "cohen_kappa"]), expected)


def test_notes_say_how_an_average_was_made():
    def note(truth, labels):
        results = evaluated({"y": list(truth), "p": list(labels)}, {"prediction": "p"}, ["precision"])
        return results.metrics["note"][0]

    assert "undefined for class 'c', and counted as 0" in note("abc", "abb")
    assert "no class is positive" in note("abb", "aab")
