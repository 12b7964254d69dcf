from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.report.sections.tradeoffs import unbeaten
from tests.answers.running import evaluated, refusal, row, value, warned
from tests.data import feeding
from tests.data.feeding import CRAMPED, ROOMY, Elsewhere, fed

LLM = {"llm": {"prediction": "p", "by": "prompt", "measures": {"latency": "ms"}}}
A, B = "llm[prompt=a]", "llm[prompt=b]"


def long_table(questions=60, samples=1):
    random = np.random.default_rng(2)
    cases = pl.DataFrame({"q": range(questions), "y": random.choice(["x", "z"], questions)})
    prompts = pl.DataFrame({"prompt": ["a", "b"]})
    rows = cases.with_columns(topic=pl.col("q") % 2).join(prompts, how="cross")
    rows = rows.with_columns(
        p=np.where(random.random(len(rows)) < 0.5, rows["y"], random.choice(["x", "z"], len(rows)))
    )
    rows = pl.concat([rows] * samples)
    return rows.with_columns(ms=random.lognormal(5, 1, len(rows))).sample(fraction=1, shuffle=True, seed=3)


def accuracy(rows, **own):
    return rows.filter(**own).select((pl.col("y") == pl.col("p")).mean()).item()


def test_a_long_table_gives_what_its_wide_form_does():
    rows = long_table()
    wide = rows.pivot("prompt", index=["q", "y", "topic"], values="p")
    keys, models = {"id": "q", "slices": "topic"}, {A: {"prediction": "a"}, B: {"prediction": "b"}}
    found, expected = evaluated(rows, keys, LLM, uncertainty={}), evaluated(wide, keys, models, uncertainty={})
    for table in ("metrics", "comparisons"):
        assert getattr(found, table).filter(metric="accuracy").equals(getattr(expected, table))
    assert not found.warnings


def test_repeating_every_answer_does_not_narrow_the_interval():
    once, often = (evaluated(long_table(samples=n), {"id": "q"}, LLM, uncertainty={}) for n in (1, 8))
    widths = [row(one, "accuracy", A)["high"] - row(one, "accuracy", A)["low"] for one in (once, often)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)
    assert (often.tasks[0].group, often.tasks[0].rows, often.warnings) == ("q", 480, ())


def test_a_models_own_long_file_with_an_id_of_two_columns(tmp_path):
    rows = long_table(samples=2).with_columns(book=pl.col("q") // 10, page=pl.col("q") % 10)
    rows.drop("y", "q").write_csv(tmp_path / "answers.csv")
    cases = rows.select("page", "book", "y", rule=pl.lit("x")).unique().sort("page", "book")
    models = {"llm": LLM["llm"] | {"path": str(tmp_path / "answers.csv")}, "rule": {"prediction": "rule"}}
    results = evaluated(cases, {"id": ["book", "page"], "slices": "topic"}, models)
    assert value(results, "accuracy", B, "topic=1") == pytest.approx(accuracy(rows, prompt="b", topic=1))
    assert value(results, "accuracy", "rule") == pytest.approx((cases["y"] == "x").mean())
    assert value(results, "mean_latency", A) == pytest.approx(rows.filter(prompt="a")["ms"].mean())


def by_position(found):
    batch = found.batch
    given = [values for one in batch.predictions.values() for values in (one.labels, one.measures["latency"])]
    return sorted(zip(batch.position, batch.id_hash, batch.truth, *batch.slices, *given, strict=True))


@pytest.mark.parametrize("resources", [CRAMPED, replace(ROOMY, workers=Elsewhere())])
@pytest.mark.parametrize(("samples", "own_file"), [(1, False), (3, False), (2, True)])
def test_a_streamed_long_table_has_the_rows_of_one_in_memory(tmp_path, resources, samples, own_file):
    rows = long_table(150, samples)
    rows.filter((pl.col("q") > 4) | (pl.col("prompt") == "a")).write_csv(tmp_path / "long.csv")
    cases = rows.select("q", "y").unique().filter(pl.col("q") < 140) if own_file else "long.csv"
    keys = {"target": "y", "id": "q", "slices": "topic", "missing": "drop"}
    arguments = (tmp_path, cases, keys, {"llm": LLM["llm"] | ({"path": "long.csv"} if own_file else {})})
    whole, streamed = fed(*arguments), fed(*arguments, resources=resources)
    assert (whole.count, streamed.count > 2, streamed.task.group) == (1, True, "q" if samples > 1 else None)
    assert (streamed.task, streamed.warnings) == (whole.task, whole.warnings)
    assert by_position(streamed) == by_position(whole)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.filter((pl.col("q") % 9 > 0) | (pl.col("prompt") == "a")), "lacks 17 rows"),
        (lambda rows: rows.with_columns(q=pl.when(pl.col("q") % 50 > 0).then("q")), "is missing (6 rows in all)"),
        (lambda rows: rows.with_columns(y=pl.when(q=7).then("prompt").otherwise("y")), "for the id '7'"),
        (lambda rows: rows.with_columns(ms=pl.when(q=7, prompt="b").then(pl.lit("x")).otherwise("ms")), "'x'"),
    ],
)
def test_a_streamed_long_table_has_the_refusals_of_one_in_memory(tmp_path, change, words):
    arguments = (tmp_path, change(long_table(150)).write_csv(), {"target": "y", "id": "q"}, LLM)
    assert feeding.refusal(*arguments, resources=CRAMPED) == (whole := feeding.refusal(*arguments))
    assert words in whole


def test_the_parts_of_an_id_do_not_run_together():
    rows = {"a": ["1, 2", "1"], "b": ["3", "2, 3"], "y": [0, 1], "p": [0, 1]}
    assert not evaluated(rows, {"id": ["a", "b"]}, {"m": {"prediction": "p"}}).warnings


def test_a_missing_row_is_a_gap_and_not_an_invalid_answer():
    rows = long_table().filter((pl.col("q") > 4) | (pl.col("prompt") == "a"))
    models = {"llm": LLM["llm"] | {"invalid": "wrong"}}
    assert f"'{B}' lacks 5 rows" in refusal(rows, {"id": "q"}, models)
    results = evaluated(rows, {"id": "q", "missing": "drop"}, models)
    assert value(results, "accuracy", A) == pytest.approx(accuracy(rows.filter(pl.col("q") > 4), prompt="a"))
    assert f"5 rows to gaps of model '{B}'" in warned(results)


def test_what_the_models_share_must_agree():
    rows = long_table()
    assert "Set `id`" in refusal(rows, {}, LLM)
    assert "column 'y'" in refusal(rows.with_columns(y="p"), {"id": "q"}, LLM)
    assert "column 'prompt'" in refusal(rows, {"id": "q", "slices": "prompt"}, LLM)
    assert "column 'p'" in refusal(rows, {"id": "q"}, LLM | {"m": {"prediction": "p"}})
    assert "belongs to no model" in refusal(rows.with_columns(pl.col("prompt").replace("b", None)), {"id": "q"}, LLM)


def test_each_model_shows_its_own_cells():
    rows = long_table().with_columns(said=pl.format("{} to {}", "prompt", "q"))
    results = evaluated(rows, {"id": "q"}, LLM, report={"sections": ["errors"], "examples": ["q", "said"]})
    shown = results.sections[0].data["models"][B]["rows"]
    assert shown and all(one["columns"] == [f"b to {one['id']}"] for one in shown)


MEASURES = [
    {"mean": {"of": "latency", "better": "lower"}},
    {"sum": {"of": "latency"}},
    {"percentile": {"of": "latency", "q": 90, "better": "lower"}},
]


def test_measures_equal_numpy_by_slice_with_whole_weights_as_repeats():
    rows = long_table(200).with_columns(w=pl.col("q") % 3)
    gate = {"metric": "percentile", "model": A, "max": 1}
    keys = {"id": "q", "slices": "topic", "weight": "w"}
    results = evaluated(rows, keys, LLM, ["accuracy", *MEASURES], gates=[gate], uncertainty={"replicates": 200})
    own = rows.filter(prompt="b", topic=0)
    ms = np.repeat(own["ms"].to_numpy(), own["w"].to_numpy())
    for name, expected in {"mean": ms.mean(), "sum": ms.sum(), "percentile": np.percentile(ms, 90)}.items():
        found = row(results, name, B, "topic=0")
        assert found["low"] < found["value"] == pytest.approx(expected) and expected < found["high"]
    assert results.status == "failed"


@pytest.mark.parametrize("model", [{"prediction": "y2"}, {"cluster": "topic"}])
def test_any_kind_has_measures_and_a_gap_in_one_costs_no_row(model, tmp_path):
    rows = long_table(3000).with_columns(y=pl.col("ms") if "prediction" in model else "y", y2=pl.col("ms") + 1)
    rows = rows.with_columns(ms=pl.when(pl.col("q") > 9).then("ms"))
    rows.write_parquet(tmp_path / "d.parquet")
    models, keys = {"m": model | {"measures": {"latency": "ms"}}}, {"path": str(tmp_path / "d.parquet")}
    assert "'ms' is missing" in refusal(None, keys, models, MEASURES)
    results = evaluated(None, keys | {"missing": "drop"}, models, MEASURES, engine={"memory": "1MB"})
    assert value(results, "sum") == pytest.approx(rows["ms"].sum())
    assert results.tasks[0].dropped == 0 and "20 rows" in row(results, "mean")["note"]


def test_an_unknown_measure_is_refused():
    assert "Did you mean 'latency'" in refusal(long_table(), {"id": "q"}, LLM, [{"mean": {"of": "latncy"}}])


def test_a_model_is_beaten_only_by_one_that_is_as_good_on_both():
    assert unbeaten([(1, 3), (2, 2), (2, 2), (1, 2), (3, 0), (0, 3)]) == [True, True, True, False, True, False]


def test_versions_that_are_equal_as_numbers_are_two_models():
    rows = {"id": [1, 1], "v": ["1.1", "1.10"], "y": ["a", "a"], "p": ["a", "b"]}
    results = evaluated(rows, {"id": "id", "classes": ["a", "b"]}, {"m": {"prediction": "p", "by": "v"}})
    assert [value(results, "accuracy", f"m[v={version}]") for version in rows["v"]] == [1, 0]


@pytest.mark.parametrize("nobody", ["NA", None])
def test_an_observation_that_no_model_forecast_makes_no_model(nobody):
    rows = pl.DataFrame({"q": [1, 2, 2, 3, 3], "y": [10, 20, 20, 30, 30], "p": [nobody, "22", "25", "29", "37"]})
    dataset = {"target": "y", "id": "q", "task": "regression", "missing": "drop"}
    config = {"datasets": {"d": dataset}, "models": {"llm": {"prediction": "p", "by": "prompt"}}, "metrics": "mae"}
    results = evalreport.evaluate(config, {"d": rows.with_columns(prompt=pl.Series([nobody, *"abab"]))})
    assert results.metrics.select("model", "value").rows() == [(A, 1.5), (B, 6.0)]
