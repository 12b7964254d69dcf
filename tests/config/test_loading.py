import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.config.schema import AgainstModel, MetricSpec, SliceSpec

DATASETS = "datasets: {d: {path: d.csv, target: y}}\n"
MODELS = "models: {m: {score: s}}\n"
BASE = DATASETS + MODELS


@pytest.fixture
def load(tmp_path):
    def loaded(text, *overrides):
        (tmp_path / "case.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "case.yaml", overrides)

    return loaded


@pytest.fixture
def good(load):
    def config(text, *overrides):
        loaded, problems = load(text, *overrides)
        assert problems == []
        return loaded

    return config


@pytest.fixture
def problems(load):
    def found(text, *overrides):
        try:
            return load(text, *overrides)[1]
        except RefusedError as refusal:
            return list(refusal.problems)

    return found


def test_labels_and_names_mean_what_was_typed(good):
    config = good("""
datasets:
  2026: {path: 1.10, target: on, positive: no,
         classes: [no, 07, 1.0, null, 1:30], labels: {0: off, 010: None}}
models: {1.0: {scores: {true: 01, 2: 1e3}}, 1.00: {cluster: y, noise: null}}
""")
    dataset = config.datasets["2026"]
    assert (dataset.path, dataset.target, dataset.positive) == (("1.10",), "on", "no")
    assert dataset.classes == ("no", "07", "1.0", "null", "1:30")
    assert dataset.labels == {"0": "off", "010": "None"}
    assert config.models["1.0"].scores == {"true": "01", "2": "1e3"}
    assert config.models["1.00"].given["noise"] == "null"


def test_parameters_get_types(good):
    config = good(f"""{DATASETS}
models:
  m:
    estimator: a.B
    params: {{C: 1e-3, a: 010, b: no, c: True, d: None, e: null, f: "1", g: {{0: 1.5}},
             h: [1, x], i: !!str 2}}
    sweep: {{k: [1, 1.0, ~], j: 3}}
metrics: [{{fbeta: {{beta: 5e-1, as: 05}}}}]
""")
    expected = {"C": 0.001, "a": 10, "b": "no", "c": True, "d": None, "e": None, "f": "1", "g": {0: 1.5}}
    assert repr(config.models["m"].params) == repr(expected | {"h": [1, "x"], "i": "2"})
    assert repr(config.models["m"].sweep) == "{'k': (1, 1.0, None), 'j': (3,)}"
    assert config.metrics == (MetricSpec(name="fbeta", alias="05", options={"beta": 0.5}),)


def test_short_forms(good):
    config = good("""
datasets:
  d:
    path: [a.csv, b.csv]
    features: x_*
    read: {null_values: "?", separator: tab, header: no, encoding: UTF8}
    slices: [a, {column: b, bins: [1, 2.5]}, [a, {column: t, every: week}]]
    split:
  e: {builtin: iris, slices: a}
models:
  m:
    scores: {class}
  p: {pipeline: [a.B, {estimator: c.D}]}
metrics:
  - f1
  - mcc:
  - my.module.function: {k: 2}
uncertainty: false
gates: {metric: f1, max_drop: 0, class: 1, slices: [a, [a, t]], against: {model: p}}
report: {examples: false, embeddings: tsne, sections: []}
engine: {memory: 1.5 GB}
""")
    dataset, a = config.datasets["d"], SliceSpec(column="a")
    assert (dataset.features, dataset.split) == (("x_*",), None)
    assert (dataset.read.null_values, dataset.read.separator, dataset.read.header) == (("?",), "\t", False)
    assert dataset.read.encoding == "utf-8"
    assert dataset.slices == (
        (a,),
        (SliceSpec(column="b", bins=(1, 2.5)),),
        (a, SliceSpec(column="t", every="week")),
    )
    assert config.datasets["e"].slices == ((a,),)
    assert config.models["m"].scores == "{class}"
    assert [step.estimator for step in config.models["p"].pipeline] == ["a.B", "c.D"]
    assert [metric.name for metric in config.metrics] == ["f1", "mcc", "my.module.function"]
    [gate] = config.gates
    assert (gate.class_, gate.slices, gate.against) == ("1", ("a", "a, t"), AgainstModel(model="p"))
    assert (config.report.examples, config.report.embeddings, config.report.sections) == (
        False,
        ("tsne",),
        (),
    )
    assert (config.name, config.uncertainty, config.engine.memory) == ("case", None, 1_500_000_000)
    assert good(BASE + "uncertainty: true").uncertainty == good(BASE + "uncertainty:").uncertainty is not None


def test_every_mistake_is_reported_once_and_the_rest_survives(load):
    config, found = load("""datasets:
  d:
    path: d.csv
    tagret: y
    separator: ";"
models:
  a: {scroe: s, threshold: high}
  b: {cluster: [1]}
metrics:
  - [f1]
  - mcc
uncertainty: {level: 95, reference: aa}
gates:
  - {metric: f1}
  - {metric: f1, model: b, min: 0.5}
  - {metrc: mcc, min: 0.5}
""")
    assert sorted(int(problem.split(":")[1]) for problem in found) == [4, 5, 7, 7, 8, 10, 12, 12, 14, 16]
    assert "case.yaml:4: unknown key 'tagret'. Did you mean 'target'?" in found
    assert any("put it under `read`" in problem for problem in found)
    assert any("no model named 'aa'. Did you mean 'a'?" in problem for problem in found)
    assert (config.datasets["d"].target, list(config.models)) == ("y", ["a"])
    assert [gate.metric for gate in config.gates] == ["mcc"]
    assert config.where("gates", 0) == "case.yaml:16"
    assert config.where("metrics", 0, "absent") == "case.yaml:11"
    assert config.where("datasets", "d", "target") == "case.yaml:4"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (MODELS, "`datasets` is missing"),
        (MODELS + "datasets: {}", "at least 1"),
        (MODELS + "datasets: [a.csv]", "should hold keys"),
        (MODELS + "datasets: {d: {path: a, builtin: iris}}", "`builtin` cannot be combined with `path`"),
        (MODELS + "datasets: {d: {database: x}}", "needs both"),
        (MODELS + "datasets: {d: {builtin: irs}}", "Did you mean 'iris'?"),
        (MODELS + "datasets: {d: {split: {folds: 3, test_size: 0.2}}}", "`folds` cannot be combined"),
        (MODELS + "datasets: {d: {split: {repeats: 3}}}", "only works with `folds`"),
        (MODELS + "datasets: {d: {split: {test_size: 1.0}}}", "a share between 0 and 1"),
        (MODELS + "datasets: {d: {slices: [{column: a, bins: [2, 1]}]}}", "lowest edge"),
        (MODELS + "datasets: {d: {classes: [a, b, a]}}", "lists 'a' twice"),
        (MODELS + "datasets: {d: {classes: [[a]]}}", "an item of `classes`"),
        (MODELS + "datasets: {d: {read: {encoding: klingon}}}", "an encoding that Python knows"),
        (MODELS + "datasets: {d: {target: y, weight: y}}", "is the target"),
        (DATASETS + "models: {m: {}}", "model 'm' needs"),
        (DATASETS + "models: {m: {score: s, estimator: a.B}}", "cannot be combined"),
        (DATASETS + "models: {m: {prediction: p, threshold: 0.3}}", "`threshold` only works with"),
        (DATASETS + "models: {m: {score: s, threshold: .nan}}", "finite"),
        (DATASETS + "models: {m: {scores: [p]}}", "a pattern such as"),
        (DATASETS + "models: {m: {prediction: p, extract: '(?<=a)b'}}", "look-around"),
        (DATASETS + "models: {m: {score: s, invalid: wrong}}", "only works with `prediction`"),
        (DATASETS + "models: {m: {score: s, datasets: [e]}}", "no dataset named 'e'"),
        (DATASETS + "models: {m: {scores: p_{class}}}", "Put quotes around a value that holds braces"),
        (DATASETS + "models:\n\tm: {score: s}", "not tabs"),
        (BASE + "metrics: []", "at least 1"),
        (BASE + "gates: [{metric: f1, min: 1, max_drop: 0}]", "Write two gates"),
        (BASE + "gates: [{metric: f1, min: 1, max: 0}]", "nothing can pass"),
        (BASE + "gates: [{metric: f1, min: 0, against: previous}]", "only works with `max_drop`"),
        (BASE + "gates: [{metric: f1, max_drop: 0, against: m}]", "{model: NAME}"),
        (BASE + "seed: true", "should be a number"),
        (BASE + "engine: {memory: 2}", "with its unit"),
        (BASE + "seed: 1\nseed: 2", "case.yaml:4: 'seed' is already set at case.yaml:3"),
        (BASE + "title: !!python/name:print", "not allowed"),
        (BASE + "---\nseed: 1", "a second config"),
        (BASE.encode() + b"title: caf\xe9!\n", "case.yaml:3: not readable text"),
        ("", "not a config"),
        ("y,score\n1,0.5\n", "evalreport init"),
    ],
)
def test_a_mistake_gives_one_message(problems, text, words):
    [problem] = problems(text)
    assert words in problem
    assert "case.yaml" in problem


@pytest.mark.parametrize("name", ["../x", "a/b", "/tmp/x", "a\\b", "..", ".hidden", "Index.html", "x" * 300])
def test_a_name_stays_in_the_output_folder(load, name):
    config, [problem] = load(f"{BASE}name: '{name}'")
    assert "`name`" in problem
    assert config.name == "case"


def test_a_file_name_is_checked_too(tmp_path):
    (tmp_path / "index.html.yaml").write_text(BASE)
    assert "Add a `name`" in load_config(tmp_path / "index.html.yaml")[1][0]


def test_anchors_and_merges_give_independent_copies(good):
    text = "datasets:\n  a: &a {path: a.csv, read: {sheet: 1}}\n  b: {path: b.csv, <<: *a}\n" + MODELS
    config = good(text, "datasets.b.read.sheet=two")
    assert [(d.path, d.read.sheet) for d in config.datasets.values()] == [
        (("a.csv",), 1),
        (("b.csv",), "two"),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * 1_000_001, "1 MB"),
        ("a: " + "[" * 100_000, "nest"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)), "nested"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
            "aliases",
        ),
        ("a: &a [*a]", "nested"),
        (
            DATASETS + f"models: {{m: {{estimator: a.B, sweep: {{a: &n {list(range(99))}, b: *n}}}}}}",
            "1,000 models",
        ),
    ],
    ids=["size", "depth", "depth by aliases", "aliases", "cycle", "sweep"],
)
def test_limits(load, text, words):
    with pytest.raises(RefusedError, match=words):
        load(text)


@pytest.mark.parametrize(("models", "checks", "listed"), [(110, 100_000, 100), (999, 2000, 3)])
def test_a_long_config_has_only_its_first_mistakes_listed(problems, monkeypatch, models, checks, listed):
    monkeypatch.setattr("evalreport.config.mistakes._MOST_CHECKS", checks)
    found = problems(DATASETS + "models:\n" + "".join(f"  m{n}: {{scroe: s}}\n" for n in range(models)))
    assert found == [f"case.yaml:{3 + n}: unknown key 'scroe'. Did you mean 'score'?" for n in range(listed)]


def test_a_gate_on_an_analysis_takes_no_class(problems):
    assert "takes no `class`" in problems(BASE + "gates: [{analysis: drift, class: 1}]")[0]


def test_overrides(good, problems):
    text = DATASETS + "models: {v1.2: {score: s}}\ngates: [{metric: f1, min: 0.5}]\nuncertainty: false"
    changes = ["models.v1.2.threshold=0.3", "gates.0.min=0.9", "metrics=[f1, mcc]", "datasets.d.target="]
    config = good(text, *changes, "uncertainty.level=0.9", "datasets.d.filter=a = 'b'")
    assert (config.models["v1.2"].threshold, config.gates[0].min, len(config.metrics)) == (0.3, 0.9, 2)
    assert (config.datasets["d"].target, config.datasets["d"].filter) == (None, "a = 'b'")
    assert config.written["uncertainty"] == {"level": 0.9}
    assert problems(text, "sed=1") == ["--set: unknown key 'sed'. Did you mean 'seed'?"]
    assert len(problems(text, "seed", "gates.5.min=1")) == 2


def test_a_dict_is_left_alone_and_its_places_are_key_paths():
    model = {"estimator": "a.B", "params": {"sizes": (3, 4), "scorer": len}}
    given = {"datasets": {"d": {"path": Path("d.csv"), "positive": True, "classes": (0, 1.5), "tagret": "y"}}}
    config, found = load_config(given | {"models": {"m": model}})
    assert found == ["datasets.d.tagret: unknown key 'tagret'. Did you mean 'target'?"]
    assert "tagret" in given["datasets"]["d"]
    assert (config.datasets["d"].positive, config.datasets["d"].classes) == ("true", ("0", "1.5"))
    assert config.models["m"].params == model["params"]
    assert (config.file, config.name, config.resolve("d.csv")) == (None, "report", Path.cwd() / "d.csv")
    json.dumps(config.written, allow_nan=False)


def test_paths_and_variables(good, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", "/mnt/private")
    monkeypatch.setenv("HOME", "/home/me")
    config = pickle.loads(pickle.dumps(good(MODELS + 'datasets: {d: {path: ["${DATA}/a", "${UNSET}"]}}')))
    assert config.resolve("${DATA}/${UNSET:-a}.csv") == Path("/mnt/private/a.csv")
    assert (config.resolve("~/a"), config.resolve("$a")) == (Path("/home/me/a"), tmp_path / "$a")
    assert config.hide_secrets("no /mnt/private/a here") == "no ${DATA}/a here"
    with pytest.raises(RefusedError, match=r"case\.yaml:2: the environment variable UNSET"):
        config.resolve("${UNSET}")


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("postgresql://me:hunter2@host:5432/db", "postgresql://me:***@host:5432/db"),
        ("postgresql://me:hunter2@/x@host/db", "postgresql://me:***@host/db"),
        ("postgresql://${WHO:-me}:${WORD}@host/db", "postgresql://${WHO:-me}:${WORD}@host/db"),
        ("postgresql://me:${UNSET:-hunter2}@host/db", "postgresql://me:***@host/db"),
        ("postgresql://host/db?password=hunter2&a=b", "postgresql://host/db?password=***&a=b"),
        ("${ADDRESS}", "${ADDRESS}"),
    ],
)
def test_passwords_are_hidden(good, monkeypatch, address, shown):
    monkeypatch.setenv("WORD", "hunter2")
    monkeypatch.setenv("ADDRESS", "postgresql://me:hunter2@host/db")
    config = good(MODELS + f"datasets: {{d: {{database: '{address}', query: q}}}}")
    assert config.written["datasets"]["d"]["database"] == shown
    assert "hunter2" not in config.hide_secrets(f"cannot open {config.expand(address)}")


def test_a_mistake_does_not_quote_a_password(problems):
    address = "postgresql://me:hunter2" + "x" * 80 + "@host/db"
    [problem] = problems(MODELS + f"datasets: {{d: '{address}'}}")
    assert "hunter2" not in problem


def test_ordinary_text_is_not_taken_for_a_password(good):
    text = "See https://example.org:8443/models, or write to ann@example.org"
    assert good(f"{BASE}description: '{text}'").written["description"] == text


def test_a_dict_may_hold_arrays():
    model = {"estimator": "a.B", "sweep": {"C": np.logspace(0, 1, 2), "sizes": [(1, 2), (3,)]}}
    config, found = load_config({"datasets": {"d": {"classes": np.arange(2)}}, "models": {"m": model}})
    assert (found, config.datasets["d"].classes) == ([], ("0", "1"))
    assert config.models["m"].sweep == {"C": (1, 10), "sizes": ((1, 2), (3,))}
