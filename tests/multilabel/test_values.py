import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

import evalreport

ROWS, LABELS = 300, ["a", "b", "c", "d"]
random = np.random.default_rng(0)
TRUTH = random.random((ROWS, 4)) < [0.5, 0.3, 0.1, 0.4]
TRUTH[:, 0] |= ~TRUTH.any(1)
TRUTH[:, 3] &= ~TRUTH.all(1)
SCORES = (0.3 * TRUTH + 0.7 * random.random((ROWS, 4))).round(1)
WEIGHT = random.integers(0, 4, ROWS) / 2
AVERAGES = ["macro", "micro", "weighted", "samples"]


def table(truth=TRUTH, scores=SCORES, **more):
    columns = {f"true_{label}": truth[:, at] for at, label in enumerate(LABELS)}
    return pl.DataFrame(columns | {f"p_{label}": scores[:, at] for at, label in enumerate(LABELS)} | more)


def evaluate(frame, metrics, model=None, top=None, **dataset):
    config = {
        "datasets": {"d": {"target": "true_{class}", **dataset}},
        "models": {"m": {"scores": "p_{class}", **(model or {})}},
        "metrics": metrics,
        "report": {"sections": []},
    }
    results = evalreport.evaluate(config | (top or {}), {"d": frame})
    assert not results.failures
    return results


def overall(results):
    rows = results.metrics.filter(pl.col("class").is_null(), pl.col("slice").is_null())
    return {row["metric"]: row for row in rows.iter_rows(named=True)}


@pytest.mark.parametrize("weighted", [False, True])
def test_every_average_equals_scikit_learn(weighted):
    formulas = {
        "f1": (oracle.f1_score, SCORES >= 0.5, {}),
        "precision": (oracle.precision_score, SCORES >= 0.5, {"zero_division": 0}),
        "recall": (oracle.recall_score, SCORES >= 0.5, {}),
        "jaccard": (oracle.jaccard_score, SCORES >= 0.5, {}),
        "roc_auc": (oracle.roc_auc_score, SCORES, {}),
        "average_precision": (oracle.average_precision_score, SCORES, {}),
    }
    metrics = [{name: {"average": way, "as": f"{name} {way}"}} for name in formulas for way in AVERAGES]
    weight = WEIGHT if weighted else None
    keys = {"weight": "w"} if weighted else {}
    found = overall(evaluate(table(w=WEIGHT), [*metrics, "accuracy", "hamming_loss"], **keys))
    expected = {
        f"{name} {way}": formula(TRUTH, given, average=way, sample_weight=weight, **options)
        for name, (formula, given, options) in formulas.items()
        for way in AVERAGES
    }
    expected["accuracy"] = oracle.accuracy_score(TRUTH, SCORES >= 0.5, sample_weight=weight)
    expected["hamming_loss"] = oracle.hamming_loss(TRUTH, SCORES >= 0.5, sample_weight=weight)
    assert {name: row["value"] for name, row in found.items()} == pytest.approx(expected, abs=1e-9)
    assert all(row["low"] < row["value"] < row["high"] for row in found.values())


def test_each_label_has_its_own_threshold():
    results = evaluate(table(), ["recall"], {"threshold": {"a": 0.2, "C": 0.8}})
    expected = oracle.recall_score(TRUTH, np.greater_equal(SCORES, [0.2, 0.5, 0.8, 0.5]), average=None)
    assert results.metrics.filter(pl.col("class").is_not_null())["value"].to_list() == pytest.approx(expected)


def test_a_row_without_labels_is_right_when_none_is_predicted():
    truth = np.array([[0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0]])
    given = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0]])
    names = ["precision", "recall", "f1", "miss_rate", "average_precision"]
    found = overall(evaluate(table(truth, given * 1.0), [{name: {"average": "samples"}} for name in names]))
    assert [row["value"] for row in found.values()] == pytest.approx([0.5, 0.5, 0.5, 1 / 3, (0.25 + 1) / 2])
    assert "without the 2 rows" in found["average_precision"]["note"]


def test_a_slice_is_its_own_rows():
    results = evaluate(table(half=np.arange(ROWS) % 2), [{"f1": {"average": "micro"}}], slices="half")
    found = results.metrics.filter(pl.col("class").is_null(), slice="half=1")["value"].item()
    assert found == pytest.approx(oracle.f1_score(TRUTH[1::2], SCORES[1::2] >= 0.5, average="micro"))


def test_a_row_with_one_class_has_no_average_over_samples():
    config = {"datasets": {"d": {"target": "y"}}, "models": {"m": {"prediction": "p"}}}
    with pytest.raises(evalreport.RefusedError, match="none of the models"):
        evalreport.evaluate(
            config | {"metrics": [{"f1": {"average": "samples"}}]}, {"d": pl.DataFrame({"y": [0, 1], "p": [0, 1]})}
        )


def test_the_page_names_the_labels_that_are_confused():
    truth = np.tile([[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]], (10, 1))
    given = np.tile([[0, 1, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]], (10, 1))
    results = evaluate(table(truth, given * 1.0), ["f1"], top={"report": {}})
    sections = {section.name: section.data for section in results.sections}
    assert sections["confused_labels"]["models"]["m"]["pairs"] == [[0, 1, 10, 10]]
    assert sections["labels"]["models"]["m"][1] == {"label": 1, "support": 10, "missed": 0, "false": 10}
    assert len(sections["curves"]["classes"]) == 4


@pytest.mark.parametrize("as_map", [False, True])
def test_scores_in_one_column(as_map):
    cells = [dict(zip(LABELS[::-1], row[::-1], strict=True)) if as_map else list(row) for row in SCORES]
    found = overall(evaluate(table(out=cells), ["roc_auc"], {"scores": "out"}, classes=LABELS))
    assert found["roc_auc"]["value"] == pytest.approx(oracle.roc_auc_score(TRUTH, SCORES))


def test_the_baseline_gives_the_labels_that_most_rows_have():
    results = evaluate(table(w=WEIGHT), ["accuracy", "hamming_loss"], weight="w")
    given = np.broadcast_to(np.average(TRUTH, 0, WEIGHT) > 0.5, TRUTH.shape)
    expected = [formula(TRUTH, given, sample_weight=WEIGHT) for formula in (oracle.accuracy_score, oracle.hamming_loss)]
    assert results.majority["value"].to_list() == pytest.approx(expected)


def test_a_label_is_as_much_evidence_as_the_groups_that_have_it():
    group = np.arange(1000) // 10
    frame = pl.DataFrame({"group": group, "y_rare": group < 6, "y_usual": group % 2 == 0})
    frame = frame.with_columns(p_rare=np.random.default_rng(0).random(1000), p_usual=0.5)
    config = {
        "datasets": {"d": {"target": "y_{class}", "group": "group"}},
        "models": {"m": {"scores": "p_{class}"}},
        "metrics": ["recall"],
        "report": {"sections": []},
    }
    [row] = evalreport.evaluate(config, {"d": frame}).metrics.filter(pl.col("class") == "rare").to_dicts()
    assert row["units"] <= 6


KNOWN = np.random.default_rng(1).random((ROWS, 4)) < 0.7
PARTLY = table(np.where(KNOWN, TRUTH, np.nan), w=WEIGHT)


@pytest.mark.parametrize("engine", [{}, {"memory": "1MB"}])
def test_each_label_is_scored_on_the_rows_where_it_is_known(engine):
    formulas = {
        "roc_auc": (oracle.roc_auc_score, SCORES),
        "average_precision": (oracle.average_precision_score, SCORES),
        "f1": (oracle.f1_score, SCORES >= 0.5),
        "specificity": (lambda y, p, **weight: oracle.recall_score(~y, ~p, **weight), SCORES >= 0.5),
    }
    metrics = [{name: {"average": way, "as": f"{name} {way}"}} for name in formulas for way in ("macro", "micro")]
    top = {"engine": engine, "uncertainty": {"replicates": 100}}
    found = overall(evaluate(pl.concat([PARTLY] * 20), metrics, top=top, missing="drop", weight="w"))
    weight = np.tile(WEIGHT[:, None], 4)
    for name, (formula, given) in formulas.items():
        parts = [KNOWN, *(KNOWN & (np.arange(4) == label) for label in range(4))]
        pooled, *own = (formula(TRUTH[part], given[part], sample_weight=weight[part]) for part in parts)
        assert [found[f"{name} {way}"]["value"] for way in ("macro", "micro")] == pytest.approx([np.mean(own), pooled])
    assert all(row["low"] < row["value"] < row["high"] for row in found.values())


def test_a_row_is_judged_on_its_known_labels_and_left_out_without_any():
    metrics = ["accuracy", "hamming_loss", {"roc_auc": {"average": "samples"}}, {"specificity": {"average": "samples"}}]
    top = {"report": {}, "analyses": ["weak_slices"]}
    results = evaluate(PARTLY, metrics, top=top, missing="drop")
    wrong, kept, negative = ((SCORES >= 0.5) != TRUTH) & KNOWN, KNOWN.any(1), KNOWN & ~TRUTH
    ranked = [row for row in range(ROWS) if len({*TRUTH[row, KNOWN[row]]}) == 2]
    aucs = [oracle.roc_auc_score(TRUTH[row, KNOWN[row]], SCORES[row, KNOWN[row]]) for row in ranked]
    spared = [np.mean(SCORES[row, negative[row]] < 0.5) for row in range(ROWS) if negative[row].any()]
    expected = [np.mean(~wrong[kept].any(1)), wrong.sum() / KNOWN.sum(), np.mean(aucs), np.mean(spared)]
    assert [row["value"] for row in overall(results).values()] == pytest.approx(expected)
    assert results.tasks[0].dropped == (~kept).sum() > 0
    usual = (TRUTH & KNOWN).sum(0) / KNOWN.sum(0) > 0.5
    assert results.majority["value"][1] == pytest.approx(np.mean((usual != TRUTH)[KNOWN]))
