"""Each section's numbers against scikit-learn's or a direct count."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from evalreport import evaluate
from evalreport.report.page import render_page
from tests.report.pages import binary_rows, charts, run, saved, section, table_rows, text


@pytest.fixture(scope="module")
def rows():
    return binary_rows(200)


@pytest.fixture(scope="module")
def results(rows):
    return run(rows, dataset={"id": "key"}, report={"examples": ["key", "region"]})


@pytest.fixture(scope="module")
def page(results):
    return render_page(results)


def assert_exact(offered, rows, weight):
    scores, truth = rows["new"].to_numpy(), rows["y"].to_numpy()
    for name, own in (("tp", weight * truth), ("fp", weight * (1 - truth))):
        assert offered[name] == [own @ (scores >= threshold) for threshold in offered["thresholds"]]


@pytest.mark.parametrize("size", [60, 8000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("change", [pl.col("new"), pl.col("new").round(1), pl.col("new").log() * 1e6])
def test_the_explorer_counts_exactly_and_offers_every_optimum(size, weighted, change):
    rows = binary_rows(size).with_columns(change)
    dataset = {"weight": "w"} if weighted else {}
    results = run(rows, {"new": {"score": "new"}}, dataset, uncertainty=False, report={"sections": ["threshold"]})
    offered = saved(results, "threshold")["models"]["new"]
    weight = rows["w"].to_numpy() if weighted else np.ones(size)
    assert_exact(offered, rows, weight)
    assert len(offered["thresholds"]) <= (4002 if offered["every"] else 700)
    assert (offered["tp"][0], offered["tp"][-1], offered["fp"][-1]) == (offered["positives"], 0, 0)
    fall_out, recall, _ = metrics.roc_curve(rows["y"], rows["new"], sample_weight=weight, drop_intermediate=False)

    def optima(tp, fp):
        precision, found = tp / np.maximum(tp + fp, 1e-9), tp / offered["positives"]
        costs = [np.min(fp - miss * tp) for miss in (0.02, 0.3, 1, 5, 17, 400)]
        precisions = [precision[found >= least - 1e-12].max() for least in np.arange(1, 201) / 200]
        return [np.max(2 * tp / (tp + fp + offered["positives"])), *costs, *precisions]

    every = optima(recall * offered["positives"], fall_out * offered["negatives"])
    assert optima(np.array(offered["tp"]), np.array(offered["fp"])) == pytest.approx(every)


def test_a_streamed_run_offers_only_exact_counts_and_keeps_its_worst_errors(tmp_path):
    rows = binary_rows(150_000)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=20_000)
    config = {
        "name": "streamed",
        "datasets": {"test": {"path": str(tmp_path / "rows.parquet"), "target": "y", "id": "key"}},
        "models": {"new": {"score": "new"}},
        "uncertainty": False,
        "engine": {"memory": "10MB"},
        "report": {"examples": ["key"]},
    }
    results = evaluate(config)
    assert saved(results, "scores")["classes"]["1"]["new"]["binned"]
    offered = saved(results, "threshold")["models"]["new"]
    assert_exact(offered, rows, np.ones(len(rows)))
    assert offered["thresholds"][offered["start"]] == 0.5
    worst = rows.sort((pl.col("new") - pl.col("y")).abs())["key"][-1]
    assert saved(results, "errors")["models"]["new"]["rows"][0]["id"] == worst
    private = saved(evaluate({**config, "report": {"examples": False}}), "threshold")["models"]["new"]
    assert_exact(private, rows, np.ones(len(rows)))
    assert not set(private["thresholds"]) & set(rows["new"])


def test_the_explorer_starts_at_the_models_threshold(results):
    offered = saved(results, "threshold")["models"]["new"]
    assert offered["thresholds"][offered["start"]] == 0.4
    assert offered["every"]


@pytest.mark.parametrize("size", [300, 30_000])
def test_the_explorer_meets_single_precision_scores_as_the_metrics_do(size):
    rows = binary_rows(size).with_columns(pl.col("old").round(2 if size > 300 else 1).cast(pl.Float32))
    shown = {"report": {"sections": ["threshold"]}, "uncertainty": False, "metrics": ["true_positives"]}
    results = run(rows, {"old": {"score": "old", "threshold": 0.7}}, **shown)
    offered, positives = saved(results, "threshold")["models"]["old"], rows.filter(y=1)["old"].to_numpy()
    assert offered["thresholds"][offered["start"]] == 0.7
    assert offered["tp"][offered["start"]] == results.metrics["value"][0]
    assert offered["tp"] == [(positives >= np.float32(threshold)).sum() for threshold in offered["thresholds"]]


def test_curves_enclose_the_areas_that_the_metrics_give(page, rows):
    roc, precision, gain, lift = (one["data"]["1"][0] for one in charts(section(page, "curves")))
    assert roc["series"] == "new"
    assert np.trapezoid(roc["y"], roc["x"]) == pytest.approx(metrics.roc_auc_score(rows["y"], rows["new"]), abs=1e-3)
    area = np.diff(precision["x"]) @ precision["y"][1:]
    assert area == pytest.approx(metrics.average_precision_score(rows["y"], rows["new"]), abs=2e-3)
    found = rows.top_k(40, by="new")["y"].sum() / rows["y"].sum()
    assert np.interp(0.2, gain["x"], gain["y"]) == pytest.approx(found, abs=2e-3)
    assert lift["y"][lift["x"].index(0.2)] == pytest.approx(found / 0.2, abs=0.01)


def test_a_thinned_curve_says_so_and_keeps_its_shape_with_rare_positives():
    rows = binary_rows(60_000).filter((pl.col("y") == 0) | (pl.int_range(60_000) < 300))
    page = render_page(run(rows, uncertainty=False, report={"sections": ["curves"]}))
    roc = charts(page)[0]["data"]["1"][0]
    assert len(roc["x"]) <= 242
    assert np.trapezoid(roc["y"], roc["x"]) == pytest.approx(metrics.roc_auc_score(rows["y"], rows["new"]), abs=2e-3)
    assert "thinned" in text(section(page, "curves"))


def test_score_distributions(results, rows):
    found = saved(results, "scores")["classes"]["1"]["new"]
    counts, _ = np.histogram(rows.filter(y=1)["new"], found["edges"])
    assert found["positives"] == pytest.approx(counts / rows["y"].sum(), abs=1e-3)


def test_reliability(results, rows):
    observed, predicted = calibration_curve(rows["y"], rows["new"], n_bins=10)
    found = saved(results, "calibration")["models"]["new"]
    assert found["observed"] == pytest.approx(observed, abs=1e-3)
    assert found["predicted"] == pytest.approx(predicted, abs=1e-3)


@pytest.mark.parametrize("positive", ["0", "1"])
def test_the_binary_matrix_names_its_cells_whichever_class_is_positive(positive):
    rows = pl.DataFrame({"y": [1] * 3 + [0] * 7, "guess": [1, 0, 0, 1, 1, 1, 0, 0, 0, 0]})
    page = render_page(run(rows, {"m": {"prediction": "guess"}}, {"positive": positive}))
    tn, fp, fn, tp = (4, 3, 2, 1) if positive == "1" else (1, 2, 3, 4)
    assert [row[1:3] for row in table_rows(section(page, "confusion"))[1:]] == [
        [f"True negative {tn} TN", f"False positive {fp} FP · type I error"],
        [f"False negative {fn} FN · type II error", f"True positive {tp} TP"],
    ]


def test_the_class_table_equals_scikit_learns_report():
    rows = pl.DataFrame({"y": list("aaaabbbccd"), "guess": list("aaebbbacaa"), "w": np.arange(1, 11) / 4})
    results = run(rows, {"m": {"prediction": "guess"}}, {"weight": "w", "classes": list("abcde")}, metrics=["accuracy"])
    found = saved(results, "classes")["models"]["m"]
    expected = metrics.classification_report(
        rows["y"], rows["guess"], sample_weight=rows["w"], output_dict=True, zero_division=0
    )
    named = {results.tasks[0].classes[one["class"]]: one for one in found["classes"]}
    for name, row in {**named, "macro avg": found["macro"], "weighted avg": found["weighted"]}.items():
        ours = [row[key] or 0 for key in ("precision", "recall", "f1", "support")]
        assert ours == pytest.approx(list(expected[name].values()))
    assert named["d"]["precision"] is None
    assert table_rows(section(render_page(results), "confusion"))[4] == ["d", "2.5", "", "", "", "", "2.5"]


def test_disagreement(results, rows):
    was_right, is_right = (pl.col("old") >= 0.5) == pl.col("y"), (pl.col("new") >= 0.4) == pl.col("y")
    for found in saved(results, "disagreement")["pairs"][0]["classes"]:
        own = rows.filter(y=found["class"])
        assert found["fixed"] == own.filter(~was_right, is_right).height
        assert found["broken"] == own.filter(was_right, ~is_right).height
    assert saved(results, "disagreement")["pairs"][0]["total"]["rows"] == 200


def test_the_worst_errors_are_the_furthest_from_the_truth(results, rows):
    wrong = rows.filter((pl.col("old") >= 0.5) != pl.col("y"))
    worst = wrong.sort((pl.col("old") - pl.col("y")).abs(), descending=True).head(15)
    found = saved(results, "errors")["models"]["old"]["rows"]
    assert [(row["id"], *row["columns"]) for row in found] == worst.select("key", "region").rows()


def test_many_classes_show_the_most_confused_pairs_with_their_rows():
    truth = np.arange(3000) % 300
    guess = np.where(truth == 7, 250, np.where(np.arange(3000) < 100, truth + 1, truth))
    results = run(pl.DataFrame({"y": truth, "guess": guess}), {"m": {"prediction": "guess"}}, uncertainty=False)
    assert table_rows(section(render_page(results), "confusion"))[1] == ["7", "250", "10", "100%", "50%"]
    found = saved(results, "confusion")["models"]["m"]
    assert {(row["truth"], row["label"]) for row in found["examples"]} == {tuple(p[:2]) for p in found["pairs"]}


def test_slices_come_worst_first_with_flags_and_small_ones_last():
    rows = binary_rows(3000).with_columns(
        region=pl.when(pl.int_range(3000) < 6).then(pl.lit("tiny")).otherwise("region")
    )
    rows = rows.with_columns(
        new=pl.when(pl.col("region").is_in(["south", "tiny"])).then(1 - pl.col("new")).otherwise("new")
    )
    for metric in ("accuracy", "log_loss"):
        page = render_page(run(rows, {"new": {"score": "new"}}, {"slices": ["region"]}, metrics=[metric]))
        names = [row[0] for row in table_rows(section(page, "slices"))[1:]]
        assert names[0] == "region=south"
        assert "other rows 0." in table_rows(section(page, "slices"))[1][2]
        assert set(names[1:3]) == {"region=north", "region=east"}
        assert names[3:] == ["region=tiny too small to judge", "All rows"]


def test_comparisons_read_each_metric_in_its_own_direction():
    page = render_page(run(binary_rows(2000), metrics=["log_loss"]))
    row = table_rows(section(page, "comparisons"))[1]
    assert (row[0], row[1], row[2][0], row[-1]) == ("new", "old", "−", "better")


def test_folds_show_the_mean_and_the_deviation():
    config = {
        "name": "folds",
        "datasets": {"wine": {"builtin": "wine", "split": {"folds": 4}}},
        "models": {"knn": {"estimator": "sklearn.neighbors.KNeighborsClassifier"}},
        "metrics": ["accuracy"],
    }
    results = evaluate(config)
    values = results.metrics.filter(pl.col("slice").is_not_null())["value"]
    page = render_page(results)
    mean, deviation = map(float, table_rows(section(page, "folds"))[1][1].split("±"))
    assert (mean, deviation) == pytest.approx((values.mean(), values.std()), abs=6e-4)
    assert 'id="slices"' not in page


def test_no_flag_is_hidden_however_many_models_there_are():
    rows = binary_rows(3000).with_columns(
        odd=pl.when(region="south").then(1 - pl.col("new")).otherwise("new"),
    )
    models = {f"good{n}": {"score": "new"} for n in range(7)} | {f"odd{n}": {"score": "odd"} for n in range(7)}
    page = render_page(run(rows, models, {"slices": ["region"]}, metrics=["accuracy"]))
    slices = section(page, "slices")
    assert table_rows(slices)[0][2:] == ["good0", "odd0", "odd1", "odd2", "odd3", "odd4"]
    assert "Also flagged: region=south (odd5, odd6)." in text(slices)
    summary = text(section(page, "summary"))
    assert summary.count("where region=south") == 3
    assert "The accuracy has 4 more flags." in summary


def test_a_slice_without_a_value_says_so_and_comes_last():
    rows = binary_rows().with_columns(region=pl.when(y=0, region="east").then(pl.lit("calm")).otherwise("region"))
    page = render_page(run(rows, dataset={"slices": ["region"]}, metrics=["roc_auc"]))
    assert {row[0] for row in table_rows(section(page, "slices"))[3:-1]} == {
        "region=calm no value here",
        "region=east no value here",
    }


def test_row_numbers_after_a_filter_do_not_pass_for_the_files():
    plain, filtered = (render_page(run(binary_rows(), dataset=keys)) for keys in ({}, {"filter": "region = 'east'"}))
    assert table_rows(section(plain, "errors"))[0][0] == "Row"
    assert table_rows(section(filtered, "errors"))[0][0] == "Row after filter"
    assert '"Row after filter"' in section(filtered, "confusion")


def test_gated_metrics_follow_the_ranking_one():
    results = run(binary_rows(), metrics=["f1", "recall", "brier"], gates=[{"metric": "brier", "max": 1}])
    headings = table_rows(section(render_page(results), "summary"))[0]
    assert [heading.split()[0] for heading in headings if heading] == ["Model", "F1", "Brier", "Recall"]


def test_keys_in_a_warning_are_set_as_code_and_stay_text():
    rows = binary_rows().with_columns(pl.col("new").shift().alias("<b>"))
    summary = section(render_page(run(rows, {"m": {"score": "<b>"}}, {"missing": "drop"})), "summary")
    assert "<code>missing: drop</code>" in summary
    assert "&lt;b&gt;" in summary
