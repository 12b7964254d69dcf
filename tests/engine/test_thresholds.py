import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

import evalreport
from evalreport import RefusedError
from evalreport.report.page import render_page


def scored(seed, rows=150):
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < 0.3) * 1
    return pl.DataFrame(
        {"y": truth, "s": (truth + random.normal(size=rows)).round(1), "w": random.integers(1, 4, rows)}
    )


VALID, TEST = scored(0), scored(1)


def evaluate(threshold, data=None, dataset=None, **top):
    data = data or {"test": TEST, "valid": VALID}
    config = {
        "datasets": {name: {"target": "y", **(dataset or {})} for name in data},
        "models": {"m": {"score": "s", "threshold": {"choose_on": "valid", **threshold}}},
        "metrics": ["recall"],
        "uncertainty": False,
        "report": {"sections": []},
    }
    return evalreport.evaluate(config | top, data)


def cost(truth, said, sample_weight):
    return -np.average((said > truth) + 5 * (said < truth), weights=sample_weight)


def precision_with_recall(truth, said, sample_weight):
    enough = oracle.recall_score(truth, said, sample_weight=sample_weight) >= 0.8
    return oracle.precision_score(truth, said, sample_weight=sample_weight) * enough


def recall_within_budget(truth, said, sample_weight):
    return oracle.recall_score(truth, said, sample_weight=sample_weight) * (
        np.average(said, weights=sample_weight) <= 0.2
    )


@pytest.mark.parametrize(
    ("threshold", "merit"),
    [
        ({}, oracle.f1_score),
        ({"best": "mcc"}, oracle.matthews_corrcoef),
        (
            {"best": {"f1": {"average": "macro"}}},
            lambda *sides, **more: oracle.f1_score(*sides, average="macro", **more),
        ),
        ({"best": {"cost": {"false_negative": 5}}}, cost),
        ({"best": "precision", "at_least": {"recall": 0.8}}, precision_with_recall),
        ({"best": "recall", "at_most": {"selection_rate": 0.2}}, recall_within_budget),
    ],
)
def test_the_threshold_is_the_highest_of_the_best_scores(threshold, merit):
    truth, scores, weight = (VALID[name].to_numpy() for name in "ysw")
    expected = max(
        set(scores), key=lambda one: (round(merit(truth, (scores >= one) * 1, sample_weight=weight), 12), one)
    )
    results = evaluate(threshold, dataset={"weight": "w"})
    assert results.thresholds.select("dataset", "model", "class", "value").rows() == [("valid", "m", None, expected)]
    found = results.metrics.filter(pl.col("class").is_null(), dataset="test")["value"].item()
    assert found == pytest.approx(oracle.recall_score(TEST["y"], TEST["s"] >= expected, sample_weight=TEST["w"]))


def test_the_page_says_where_the_figures_flatter(tmp_path):
    results = evaluate({}, report={"sections": ["chosen_thresholds"]})
    assert [warning.split(",")[0] for warning in results.warnings if "flattering" in warning] == ["On valid"]
    page = render_page(results)
    assert "are flattering" in page and "a fair test" in page
    results.save(tmp_path)
    assert evalreport.read_results(tmp_path).thresholds.equals(results.thresholds)


def test_a_streamed_choice_is_the_same(tmp_path):
    scored(2, 400_000).write_parquet(tmp_path / "v.parquet")
    datasets = {"valid": {"path": str(tmp_path / "v.parquet"), "target": "y"}}
    model = {"m": {"score": "s", "threshold": {"choose_on": "valid"}}}
    config = {
        "datasets": datasets,
        "models": model,
        "metrics": ["f1"],
        "uncertainty": False,
        "report": {"sections": []},
    }
    whole, streamed = (evalreport.evaluate(config | {"engine": engine}) for engine in ({}, {"memory": "64MB"}))
    assert whole.thresholds["value"].equals(streamed.thresholds["value"])
    assert whole.metrics["value"].to_list() == pytest.approx(streamed.metrics["value"].to_list())


def test_each_label_gets_its_own():
    frame = pl.DataFrame({"y_a": VALID["y"], "s_a": VALID["s"], "y_b": TEST["y"], "s_b": TEST["s"] + 10})
    model = {"m": {"scores": "s_{class}", "threshold": {"choose_on": "valid"}}}
    results = evaluate({}, {"valid": frame}, {"target": "y_{class}"}, models=model)
    alone = [evaluate({}, {"valid": one}).thresholds["value"].item() for one in (VALID, TEST)]
    assert results.thresholds["value"].to_list() == pytest.approx([alone[0], alone[1] + 10])


@pytest.mark.parametrize(
    ("threshold", "words"),
    [
        ({"at_least": {"recall": 1, "precision": 0.9}}, r"with recall at least 1 is precision 0\.3"),
        ({"best": "roc_auc"}, "does not follow from the counts"),
        ({"best": "selection_rate"}, "no value of 'selection_rate' is best"),
        ({"choose_on": "vaild"}, "Did you mean 'valid'"),
        ({"at_lest": {"recall": 1}}, "at_lest"),
    ],
)
def test_what_cannot_be_chosen_is_refused(threshold, words):
    with pytest.raises(RefusedError, match=words):
        evaluate(threshold)


@pytest.mark.parametrize(("noise", "shift", "survives"), [(1, -1.5, False), (3, 0, True)])
def test_the_verdict_says_whether_a_lead_survives_tuning(noise, shift, survives):
    random = np.random.default_rng(3)
    truth = (random.random(1500) < 0.3) * 1
    a, b = (2 * truth - 1 + spread * random.normal(size=1500) for spread in (1, noise))
    config = {
        "datasets": {"d": {"target": "y"}},
        "models": {name: {"score": name, "threshold": 0} for name in "ab"},
        "metrics": ["f1"],
        "report": {"sections": []},
    }
    [verdict] = evalreport.evaluate(config, {"d": pl.DataFrame({"y": truth, "a": a, "b": b + shift})}).verdicts
    assert (verdict.ranking[0], verdict.tied, verdict.survives_tuning) == ("a", (), survives)

    def best(scores):
        precision, recall, _ = oracle.precision_recall_curve(truth, scores)
        return (2 * precision * recall / (precision + recall + 1e-300)).max()

    assert float(verdict.details[0].split(" by ")[1].split()[0]) == pytest.approx(abs(best(a) - best(b)), abs=0.005)


def test_gains_share_a_tie_between_deciles():
    frame = pl.DataFrame({"y": [1, 0, 1, 0, 0, 0, 1, 0, 0, 0], "s": [9, 8, 8, 8, 8, 5, 4, 3, 2, 1]})
    config = {"datasets": {"d": {"target": "y"}}, "models": {"m": {"score": "s"}}, "report": {"sections": ["gains"]}}
    results = evalreport.evaluate(config, {"d": frame})
    assert results.sections[0].data["classes"]["1"]["m"]["found"] == [1, 1.25, 1.5, 1.75, 2, 2, 3, 3, 3, 3]
    assert "3.33" in render_page(results)
