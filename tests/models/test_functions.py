import json
import subprocess
import sys
import threading
from dataclasses import replace

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

import evalreport
from evalreport.common.errors import Problems
from evalreport.common.progress import Progress
from evalreport.config import load_config
from evalreport.config.loading import imported_plugins
from tests.data import feeding
from tests.data.feeding import CRAMPED, ROOMY, Elsewhere, all_fed, config_in

RANDOM = np.random.default_rng(0)
X = RANDOM.random(200).round(6)
SPAM = RANDOM.random(200) < X
ROWS = pl.DataFrame({"x": X, "text": [f"row {place}" for place in range(200)], "y": np.where(SPAM, "spam", "ham")})
LABELS = np.where(X >= 0.5, "spam", "ham").tolist()


@pytest.fixture(autouse=True)
def pickled_as_dask_does(monkeypatch):
    monkeypatch.setattr(feeding, "pickle", cloudpickle)


def fed_by(function, rows=ROWS, dataset=None, resources=ROOMY, **keys):
    keys = {"input": {"column": "x"}} | keys
    document = {"datasets": {"d": {"target": "y", "positive": "spam"} if dataset is None else dataset}}
    config, problems = load_config(document | {"models": {"m": keys}}, objects={"m": function})
    assert not problems
    [found] = all_fed(config, {"d": rows}, resources=resources)
    return found


@pytest.mark.parametrize(
    "function",
    [
        lambda xs: xs,
        lambda xs: np.array(xs)[:, None],
        lambda xs: pd.Series(xs),
        lambda xs: {"spam": xs, "ham": 1 - np.array(xs)},
        lambda xs: pd.DataFrame({"ham": 1 - np.array(xs), "spam": xs}),
        lambda xs: pl.DataFrame({"spam": xs, "ham": 1 - np.array(xs)}),
        lambda xs: ({"spam": x, "ham": 1 - x} if x >= 0.5 else {"ham": 1 - x, "spam": x} for x in xs),
        lambda xs: [[{"label": "spam", "score": x}, {"label": "ham", "score": 1 - x}] for x in xs],
    ],
)
@pytest.mark.parametrize("resources", [ROOMY, CRAMPED])
def test_the_forms_of_scores(function, resources):
    found = fed_by(function, resources=resources, batch_size=7)
    assert (found.model().scores, found.labels(), found.warnings) == ("probabilities", LABELS, "")
    assert np.allclose(found.scores(), X)


@pytest.mark.parametrize(
    "wrap",
    [
        *(list, np.array, pl.Series, pd.Series),
        lambda ys: [{"label": y, "score": 1} for y in ys],
        lambda ys: [{"label": y, "score": 1, "reason": "none"} for y in ys],
        lambda ys: pd.DataFrame({"label": ys, "score": 0.9}),
        lambda ys: [(y, 0.9) for y in ys],
    ],
)
def test_the_forms_of_labels(wrap):
    found = fed_by(lambda xs: wrap(["spam" if x >= 0.5 else "ham" for x in xs]))
    assert (found.model().scores, found.labels()) == ("none", LABELS)


def test_a_numbered_label_with_its_confidence_is_not_two_scores():
    found = fed_by(lambda xs: [(int(x >= 0.5), 0.9) for x in xs], ROWS.with_columns(y=SPAM * 1), {"target": "y"})
    assert found.labels() == [str(int(x >= 0.5)) for x in X]


def test_a_number_in_a_functions_text():
    rows, dataset = ROWS.with_columns(y=X), {"target": "y"}
    found = fed_by(lambda xs: [f"About {x:f}." for x in xs], rows, dataset, extract=r"(\d\.\d+)")
    assert np.array_equal(found.batch.predictions["m"].values, X)


def test_floats_are_labels_only_where_they_are_the_classes():
    for names in ([1, 2], [0, 1, 2]):
        truth = np.take(names, (X * len(names) * 0.999).astype(int))
        found = fed_by(lambda ys: np.array(ys, float), pl.DataFrame({"x": truth, "y": truth}), {"target": "y"})
        assert (found.model().scores, found.labels()) == ("none", found.truth)
    assert "one score for each row" in fed_by(lambda xs: xs, ROWS.with_columns(y=truth), {"target": "y"}).model().error


def test_a_lone_score_needs_to_know_its_class():
    with pytest.raises(evalreport.RefusedError, match="`positive`"):
        fed_by(lambda xs: xs, dataset={"target": "y"})


def test_free_text_answers():
    found = fed_by(
        lambda xs: [f"I say: {'spam' if x >= 0.5 else 'ham'}" if x < 0.9 else None for x in xs], extract=r": (\w+)"
    )
    names = [*found.task.classes, None]
    assert [names[code] for code in found.batch.predictions["m"].labels] == np.where(X < 0.9, LABELS, None).tolist()


def test_what_it_receives():
    seen = []

    def function(rows):
        seen.append(rows)
        return ["ham"] * len(rows)

    rows = ROWS.with_columns(n=pl.Series(["1", None] * 100))
    fed_by(function, rows, input="frame", batch_size=150)
    fed_by(function, rows.drop("text"), input="matrix")
    fed_by(function, rows, input={"column": "text"})
    assert [len(batch) for batch in seen] == [150, 50, 200, 200]
    assert seen[0].head(2).to_dict(as_series=False) == {"x": list(X[:2]), "text": ["row 0", "row 1"], "n": [1, None]}
    assert np.array_equal(seen[2][:2], [[X[0], 1], [X[1], np.nan]], equal_nan=True)
    assert seen[3] == rows["text"].to_list()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda xs: xs[1:], "199 answers for 200 rows"),
        (lambda xs: "spam", "one str"),
        (lambda xs: None, "one NoneType"),
        (lambda xs: 1 / 0, "ZeroDivisionError"),
        (lambda xs: sys.exit(0), "sys.exit"),
        (lambda xs: [np.nan, *xs[1:]], "NaN"),
        (lambda xs: [None, *LABELS[1:]], "no label"),
    ],
)
def test_a_function_that_misbehaves_fails_as_a_model(function, words):
    assert words in fed_by(function).model().error


def test_a_stream_asks_for_each_row_once_without_a_cache():
    asked = []

    def function(xs):
        asked.extend(xs)
        return RANDOM.random(len(xs))

    assert fed_by(function, resources=CRAMPED, batch_size=10).count > 1
    assert asked == list(X)


def test_amounts_and_clusters_on_workers():
    resources = replace(ROOMY, workers=Elsewhere())
    found = fed_by(lambda xs: 2 * np.array(xs), ROWS.with_columns(y=X), {"target": "y"}, resources)
    assert (found.task.kind, found.count > 1) == ("regression", True)
    assert np.array_equal(found.batch.predictions["m"].values, 2 * X)
    found = fed_by(lambda xs: np.floor(2 * np.array(xs)), ROWS.select("x"), {"task": "clustering"})
    assert (found.task.kind, found.labels()) == ("clustering", (2 * X).astype(int).astype(str).tolist())


PLUGIN = """
from pathlib import Path
import joblib
HERE = Path(__file__).parent
PROMPT, MODEL = (HERE / "prompt.txt").read_text(), joblib.load(HERE / "m.joblib")
MESSAGES = [{"role": "system", "content": (HERE / "system.txt").read_text()}]

def label(texts):
    if (HERE / "stop").exists() and "row 120" in texts:
        raise KeyboardInterrupt
    with (HERE / "calls").open("a") as calls:
        calls.write("." * len(texts))
    return ["spam"] * len(texts)
"""


class Told(Progress):
    def track(self, steps, description, total):
        self.last = (description, total)
        return iter(steps)


@pytest.fixture
def paid(tmp_path):
    """Runs the plugin's function with a cache, and says how many rows it was asked about."""
    (tmp_path / "remote.py").write_text(PLUGIN)
    (tmp_path / "prompt.txt").write_text("Is it spam?")
    (tmp_path / "system.txt").write_text("Be brief.")
    joblib.dump(DummyClassifier(), tmp_path / "m.joblib")

    def run(rows=ROWS, resources=ROOMY, **keys):
        (tmp_path / "calls").write_text("")
        entry = {"function": "remote.label", "input": {"column": "text"}, "batch_size": 20, "version": "a", **keys}
        config, frames = config_in(tmp_path, rows.write_csv(), "{target: y}", {"m": entry}, plugins=["remote.py"])
        with imported_plugins(config, Problems()):
            [found] = all_fed(config, frames, resources=replace(resources, cache=tmp_path / "cache"))
        assert found.labels() == ["spam"] * len(rows)
        return len((tmp_path / "calls").read_text())

    return run


def test_finished_batches_survive_an_interruption(tmp_path, paid):
    (tmp_path / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        paid()
    (tmp_path / "stop").unlink()
    told = Told()
    assert paid(resources=replace(ROOMY, progress=told)) == 80
    assert told.last == ("Predicting with m (6 batches cached)", 4)
    assert paid() == 0
    assert paid(resources=CRAMPED) <= 60  # only the batches that a chunk's edge cuts


def test_what_makes_it_ask_again(tmp_path, paid):
    assert paid() == 200
    assert paid(ROWS.with_columns(x=0, y=ROWS["y"].reverse())) == 0
    assert paid(pl.concat([ROWS, ROWS.head(20)])) == 20
    assert paid(ROWS.with_columns(pl.col("text").replace("row 7", "row seven"))) == 20
    assert (paid(version="b"), paid(cache=False)) == (200, 200)
    (tmp_path / "prompt.txt").write_text("Is it junk?")
    assert paid() == 200
    (tmp_path / "system.txt").write_text("Be thorough.")
    assert paid() == 200
    joblib.dump(DummyClassifier(strategy="uniform"), tmp_path / "m.joblib")
    assert paid() == 200
    (tmp_path / "remote.py").write_text(PLUGIN + "# changed")
    assert paid() == 200


def test_answers_are_reused_only_when_asked(paid):
    assert [paid(version=None), paid(version=None), paid(version="${UNSET:-}"), paid(version="${UNSET:-}")] == [200] * 4
    assert [paid(version=None, cache=True), paid(version=None, cache=True)] == [200, 0]


def test_a_stream_asks_once_although_the_cache_cannot_be_written(tmp_path, paid, caplog):
    (tmp_path / "cache").touch()
    assert paid(resources=CRAMPED) == 200
    assert f"{tmp_path / 'cache'} cannot be written" in caplog.text


def test_a_function_that_hangs_fails_after_its_timeout():
    released = threading.Event()
    assert "`timeout` of 0.05 seconds" in fed_by(lambda rows: released.wait(), timeout=0.05).model().error
    released.set()
    assert "ZeroDivisionError" in fed_by(lambda rows: 1 / 0, timeout=60).model().error
    assert fed_by(lambda rows: ["spam"] * len(rows), timeout=60).labels() == ["spam"] * len(ROWS)


def test_another_process_finds_the_answers(tmp_path, paid, monkeypatch):
    paid()
    (tmp_path / "calls").write_text("")
    monkeypatch.setenv("EVALREPORT_CACHE", str(tmp_path / "cache"))
    code = "import evalreport.runner as r, pathlib as p; c, _ = r.load_config('c.yaml', ['report.sections=[]'])\n"
    code += "with r._planned(c, [], {}) as plan: r._evaluate(plan, p.Path('cache'), r.Progress())"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "calls").read_text() == ""


@pytest.mark.parametrize(
    ("path", "words"), [("math.sqr", "'sqrt'"), ("math.pi", "not a function"), ("no.f", "`plugins`")]
)
def test_a_function_that_is_not_there(path, words):
    with pytest.raises(evalreport.RefusedError, match=words):
        evalreport.evaluate({"datasets": {"d": {"target": "y"}}, "models": {"m": {"function": path}}}, {"d": ROWS})


def test_models_from_memory_and_saving_their_results(tmp_path):
    rows = ROWS.drop("text").to_pandas()
    fitted = LogisticRegression().fit(rows[["x"]], rows["y"])
    config = {"datasets": {"d": {"target": "y", "positive": "spam"}}, "metrics": ["roc_auc", "recall"]}
    config |= {"models": {"eager": {"load": "absent.joblib", "threshold": 0.01}}, "report": {"sections": []}}
    models = {"fitted": fitted, "eager": fitted, "rule": lambda frame: frame["x"]}
    results = evalreport.evaluate(config, {"d": rows}, models=models)
    values = {(row["model"], row["metric"]): row["value"] for row in results.metrics.to_dicts() if row["class"] is None}
    assert [values[name, "roc_auc"] for name in models] == pytest.approx([roc_auc_score(SPAM, X)] * 3)
    assert values["fitted", "recall"] < values["eager", "recall"] == 1
    assert "(from memory)" in results.save(tmp_path / "saved").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "saved" / "results.json").read_text())["status"] == "passed"
    assert evalreport.read_results(tmp_path / "saved").metrics.equals(results.metrics)
    (tmp_path / "history.json").touch()
    with pytest.raises(evalreport.RefusedError, match="history"):
        results.save(tmp_path)


def test_other_kinds_from_memory_need_no_entry():
    rows, quiet = ROWS.select("x", y=2 * X), {"report": {"sections": []}, "uncertainty": False}
    line = LinearRegression().fit(X[:, None], 2 * X + 1)
    results = evalreport.evaluate({"datasets": {"d": {"target": "y"}}, **quiet}, {"d": rows}, {"m": line})
    assert results.metrics.filter(metric="mae")["value"].item() == pytest.approx(1)
    clusters = KMeans(2, random_state=0).fit(rows.to_numpy())
    results = evalreport.evaluate({"datasets": {"d": {}}, **quiet}, {"d": rows}, {"m": clusters})
    assert results.metrics.filter(metric="wcss")["value"].item() == pytest.approx(clusters.inertia_, rel=0.01)
    with pytest.raises(evalreport.RefusedError, match="fitted object"):
        evalreport.evaluate({"datasets": {"d": {}}}, {"d": rows}, {"m": KMeans})
