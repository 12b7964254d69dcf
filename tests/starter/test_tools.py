"""Each tool's export gives the score that the tool itself reported.

`exports/` holds what lm-evaluation-harness 0.4.13, Inspect 0.3.298, promptfoo 0.126, statsforecast 2.1 and Prophet 1.6
wrote for made-up inputs and mock models. The expected values are those that they printed.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evalreport import RefusedError, Tool
from evalreport.guessing.tools import TOOLS

EXPORTS = Path(__file__).parent / "exports"


def test_the_harness_grades_once_for_each_filter_and_its_models_are_paired(init):
    drafted = init(EXPORTS / "harness/*/samples_sums_*.jsonl")
    assert "Read as: lm-evaluation-harness." in drafted.said
    assert drafted.values("mean_exact_match", by="dataset model") == {
        "sums strict-match small": 0.25,
        "sums strict-match large": 0.625,
        "sums flexible-extract small": 0.375,
        "sums flexible-extract large": 1,
    }


def test_each_task_of_the_harness_is_a_dataset(init):
    drafted = init(*(file for file in (EXPORTS / "harness/small").iterdir() if "sums" not in file.name))
    expected = {"pick mean_acc": 0.25, "pick mean_acc_norm": 0.125, "last mean_acc": 0.125}
    expected |= {"corpus bleu": 34.28921380681199, "corpus chrf": 33.91840591895717}
    found = drafted.values("mean_acc", "mean_acc_norm", "bleu", "chrf", "mean_perplexity", by="dataset")
    assert (found, "'perplexity'" in drafted.said) == (pytest.approx(expected), True)


def test_samples_of_other_documents_are_not_paired(init):
    first, other = (next(EXPORTS.glob(f"harness/{model}/samples_sums*")) for model in ("small", "large"))
    Path(other.name).write_text(other.read_text().replace('"doc_hash": "4', '"doc_hash": "5'))
    with pytest.raises(RefusedError, match="not about the same cases"):
        init(first, other.name)


@pytest.mark.parametrize(
    ("logs", "metric", "expected"),
    [
        (["small.eval", "large.eval"], "mean_match", {"mockllm/small": 0.5, "mockllm/large": 5 / 6}),
        (["small.json"], "mean_match", {"mockllm/small": 0.5}),
        (["parts.eval"], "mean_parts.short", {"mockllm/parts": 5 / 6}),
        (["maxed.eval"], "max_match", {"mockllm/maxed": 5 / 6}),
    ],
)
def test_inspect(init, logs, metric, expected):
    assert init(*(EXPORTS / "inspect" / log for log in logs)).values(metric) == pytest.approx(expected)


def test_inspects_samples_without_a_score_are_left_out(init):
    log = json.loads((EXPORTS / "inspect/small.json").read_text())
    log["samples"][0]["scores"] = {}
    Path("log.json").write_text(json.dumps(log))
    assert init("log.json").values("mean_match") == pytest.approx({"mockllm/small": 0.4})


def test_a_truncated_log_of_inspect_is_named_as_that(init):
    Path("cut.eval").write_bytes((EXPORTS / "inspect/small.eval").read_bytes()[:9000])
    with pytest.raises(RefusedError, match=r"cannot be read as a log of Inspect.*truncated"):
        init("cut.eval")


@pytest.mark.parametrize("ending", ["json", "jsonl", "csv"])
def test_promptfoo_has_a_model_for_each_provider_and_prompt(init, ending):
    found = init(EXPORTS / f"promptfoo.{ending}").values("mean_passed")
    assert sorted(("Say" in model, value) for model, value in found.items()) == [(False, 0.6)] * 2 + [(True, 0.4)] * 2


def test_promptfoos_errors_have_not_passed_and_its_repeats_are_a_group(init):
    drafted = init(EXPORTS / "promptfoo_repeats.csv")
    assert ([*drafted.values("mean_passed").values()], drafted.dataset["id"]) == ([pytest.approx(1 / 3)], ["word"])


def test_promptfoos_older_csv_has_the_verdict_before_the_reply(init):
    cells = ["[PASS] (1.00)\n\nYes", "[FAIL] (0.00)\n\nNo [PASS]", "[ERROR] Timed out", "[PASS] Yes"]
    drafted = init(init.saved("d.csv", {"word": [*"abcd"], "[echo] Say {{word}}": cells}))
    assert drafted.values("mean_passed") == {"[echo] Say {{word}}": 0.5}


def test_statsforecasts_intervals_are_central(init):
    drafted = init(EXPORTS / "history.csv", EXPORTS / "statsforecast.csv")
    assert drafted.dataset["history"]["season"] == 7
    naive = {"mae": 8.933333333, "interval_coverage": 0.722222222, "pinball": (1.690222222 + 1.521333333) / 2}
    found = drafted.values(*naive)
    assert {metric: found[f"Naive {metric}"] for metric in naive} == pytest.approx(naive)
    assert [*drafted.models] == ["Naive", "SeasonalNaive"]


def test_forecasts_take_their_truth_from_the_series_and_a_regressor_is_no_model(init):
    rows = pl.read_csv(EXPORTS / "statsforecast.csv").drop("cutoff")
    assert [*init(rows.with_columns(price=1.5)).models] == ["Naive", "SeasonalNaive"]
    drafted = init(init.saved("d.csv", rows.drop("y")), EXPORTS / "history.csv")
    assert drafted.values("mae") == pytest.approx({"Naive": 8.933333333, "SeasonalNaive": 3.45})


def test_prophet(init):
    expected = {"mae": 2.3500876467048815, "rmse": 2.7726178160261377, "interval_coverage": 0.39285714285714285}
    assert init(EXPORTS / "prophet.csv").values(*expected, by="") == pytest.approx(expected)
    with pytest.raises(RefusedError, match="cross_validation"):
        init(pl.read_csv(EXPORTS / "prophet.csv").drop("y", "cutoff"))


def hub(init, legacy):
    """Two rounds of two models, whose medians of deaths are 1 and 3 too high. The last date has no truth yet."""
    dates, files = ["2026-01-03", "2026-01-10", "2026-01-17"], []
    truth = pl.DataFrame({"date": np.repeat(dates[:2], 2), "location": ["01", "US"] * 2, "value": [10, 90, 20, 80]})
    known = {(row["date"], row["location"]): row["value"] for row in truth.to_dicts()}
    for model, miss in (("a-near", 1), ("b-far", 3)):
        for start in range(2):
            rows = [
                {"location": place, "target_end_date": dates[start + step]}
                | (
                    {
                        "forecast_date": dates[start],
                        "target": f"{step + 1} wk ahead {what}",
                        "type": "quantile",
                        "quantile": level,
                    }
                    if legacy
                    else {
                        "reference_date": dates[start],
                        "target": what,
                        "horizon": step,
                        "output_type": "quantile",
                        "output_type_id": level,
                    }
                )
                | {
                    "value": known.get((dates[start + step], place), 0)
                    + miss
                    + 10 * (level - 0.5)
                    + 500 * (what == "inc case")
                }
                for place in ("01", "US")
                for step in range(2)
                for what in ["inc death", *["inc case"] * legacy]
                for level in (0.1, 0.5, 0.9)
            ]
            files.append(init.saved(f"{dates[start]}-{model}.csv", rows))
    return [*files, init.saved("truth.csv", truth)]


def test_a_hubs_truth_is_joined_on_a_part_of_the_id(init):
    assert init(*hub(init, legacy=False)).values("mae") == pytest.approx({"a-near": 1, "b-far": 3})


def test_a_truth_that_names_no_target_is_not_taken_for_all_of_them(init):
    files = hub(init, legacy=True)
    assert init.answers(*files) == [{"target": "inc case"}, {"target": "inc death"}]
    assert init(*files, target="inc death").values("mae") == pytest.approx({"a-near": 1, "b-far": 3})


def test_a_hubs_categories_and_peaks_are_left_out_and_its_versions_refused(init):
    *files, truth = hub(init, legacy=False)
    for file in files:
        rows = pl.read_csv(file, infer_schema=False)
        peak = rows.with_columns(target=pl.lit("peak"), horizon=pl.lit("NA"), target_end_date=pl.lit("NA")).head(3)
        trend = rows.with_columns(target=pl.lit("trend"), output_type=pl.lit("pmf"), output_type_id=pl.lit("up")).head(
            1
        )
        pl.concat([rows, peak, trend]).write_csv(file)
    assert init.answers(*files, truth) == [{"target": "inc death"}, {"target": "peak"}]
    assert init(*files, truth, target="inc death").values("mae") == pytest.approx({"a-near": 1, "b-far": 3})
    pl.concat([pl.read_csv(truth, infer_schema=False)] * 2).write_csv(truth)
    with pytest.raises(RefusedError, match="several rows for one place and date"):
        init(*files, truth)


def test_a_model_that_forecasts_one_target_costs_the_others_no_rows(init):
    rows = [
        {
            "model": model,
            "target_type": what,
            "location": place,
            "observed": 10,
            "quantile_level": level,
            "predicted": 10 + miss + level - 0.5,
        }
        for model, what, miss in (("a", "Cases", 5), ("a", "Deaths", 1), ("b", "Deaths", 2))
        for place in "xyz"
        for level in (0.25, 0.5, 0.75)
    ]
    found = init(rows).values("mae", by="dataset model")
    assert found == pytest.approx({"Cases model[model=a]": 5, "Deaths model[model=a]": 1, "Deaths model[model=b]": 2})


IMAGES = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "cat"}]}
BOX = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
FILES = {
    "TREC": ({"a.run": "1 Q0 x 1 2.0 a\n1 Q0 d 2 1.0 a\n", "qrels": "1 0 d 1\n1 0 x 0\n"}, "mrr", 0.5),
    "tables of queries and items": (
        {"held.csv": "user,item\nu,d\n", "a.csv": "user,item,rank\nu,x,1\nu,d,2\n"},
        "mrr",
        0.5,
    ),
    "CoNLL": (
        {"a.conll": "Ann B-PER\nsaw O\nRome O\n\n", "gold.conll": "Ann B-PER\nsaw O\nRome B-LOC\n\n"},
        "recall",
        0.5,
    ),
    "COCO": (
        {
            "a.json": json.dumps([BOX | {"score": 0.9}]),
            "val.json": json.dumps(IMAGES | {"annotations": [BOX | {"id": 1, "area": 81}]}),
        },
        "map",
        1,
    ),
    "tables of boxes": (
        {
            "a.csv": "image,label,x1,y1,x2,y2,conf\n1,cat,0,0,9,9,0.9\n",
            "val.csv": "image,label,x1,y1,x2,y2\n1,cat,0,0,9,9\n",
        },
        "map",
        1,
    ),
    "lines of text": (
        {"a.txt": "It is red\nNo\nIt is, I think\n", "ref.de": "It is red\nYes\nIt is, I think\n"},
        "exact_match",
        2 / 3,
    ),
}


@pytest.mark.parametrize("tool", FILES)
def test_the_truth_is_told_from_the_models_in_any_order(init, tool):
    files, metric, value = FILES[tool]
    for name, text in files.items():
        Path(name).write_text(text)
    drafted = init(*files)
    assert (drafted.values(metric), f"Read as: {tool}." in drafted.said) == ({"a": pytest.approx(value)}, True)
    with pytest.raises(RefusedError, match=r"(?i)init (needs|the)"):
        init(next(name for name in files if Path(name).stem == "a"))


def test_files_of_one_format_need_a_name_or_a_flag_for_the_truth(init):
    for name in "ab":
        Path(f"{name}.conll").write_text("Ann B-PER\nsaw O\n\n")
    assert init.answers("a.conll", "b.conll") == [{"target": "a.conll"}, {"target": "b.conll"}]
    assert init("a.conll", "b.conll", target="b.conll").models == {"a": {"path": "a.conll"}}
    Path("both.conll").write_text("Ann B-PER B-PER\nsaw O O\nRome B-LOC O\n\n")
    assert init("both.conll").values("recall") == {"both": 0.5}


def test_a_plugins_tool_comes_first(init):
    class Rig(Tool):
        name = "rig"

        def recognises(self, file):
            return file.has("unique_id", "verdict")

        def draft(self, files):
            return self.paired(
                {file: {"rig": {"measures": {"passed": "verdict"}}} for file in files}, {"id": "unique_id"}
            )

    try:
        rows = {"unique_id": [1, 2], "ds": [1, 1], "x": [0.5, 0.6]}
        drafted = init(rows | {"verdict": ["pass", "fail"]}, rows | {"verdict": ["pass", "pass"]})
    finally:
        TOOLS.forget(__name__)
    assert drafted.values("mean_passed") == {"d": 0.5, "a": 1}
