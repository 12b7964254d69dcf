"""Each layout's first config must give the value that its author meant, whatever the columns are called."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

import evalreport
from evalreport import RefusedError
from evalreport.config import load_config
from evalreport.starter import write_config

ROWS = 150
random = np.random.default_rng(0)
YES = (random.random(ROWS) < 0.35) * 1
MARGIN = 2.4 * YES - 1.4 + random.normal(size=ROWS)
P = 1 / (1 + np.exp(-MARGIN))
SAID, SURE = (P >= 0.5) * 1, np.maximum(P, 1 - P)
BINARY = {"accuracy": (SAID == YES).mean(), "roc_auc": oracle.roc_auc_score(YES, P)}
LABELLED = {"accuracy": BINARY["accuracy"]}
MOOD = np.array(["NEGATIVE", "POSITIVE"])

CODE, ANIMALS = random.integers(3, size=ROWS), np.array(["cat", "dog", "emu"])
LOGITS = 1.5 * np.eye(4)[CODE] + random.normal(size=(ROWS, 4))
WIDE = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
SHARES = WIDE[:, :3] / WIDE[:, :3].sum(1, keepdims=True)
THREE, FOUR = ({"accuracy": (scores.argmax(1) == CODE).mean()} for scores in (SHARES, WIDE))

CENTRE = 50 + 10 * random.normal(size=ROWS)
AMOUNT = (CENTRE + 4 * random.normal(size=ROWS)).round()
ERROR = {"mae": np.abs(AMOUNT - CENTRE).mean()}

TAGS, MARKS = np.array(["bug", "docs", "ui"]), random.random((ROWS, 3)) < 0.35
TAG_SCORES = 0.35 * MARKS + 0.65 * random.random((ROWS, 3))
TAGGED = {"f1": oracle.f1_score(MARKS, TAG_SCORES >= 0.5, average="macro")}


def by_name(pattern, matrix, names):
    return {pattern.format(name): matrix[:, at] for at, name in enumerate(names)}


def tags(marks, spell=list):
    return [spell(TAGS[row].tolist()) for row in marks]


def as_tuple(labels):
    return str(tuple(labels))


LAYOUTS = {
    "prefixed codes": ({"a": YES, "b": [f"LABEL_{said}" for said in SAID]}, LABELLED),
    "a label and its confidence": ({"left": YES, "Label": SAID, "Score": SURE}, BINARY),
    "the same before the truth": ({"Label": SAID, "Score": SURE, "left": YES}, BINARY),
    "worded labels for codes": ({"stars": YES, "label": MOOD[SAID], "score": SURE}, BINARY),
    "worded labels for words": ({"mood": MOOD[YES], "label": MOOD[SAID], "score": SURE}, LABELLED),
    "labels named score": ({"score": SAID, "label_value": YES}, LABELLED),
    "margins": ({"SampleId": np.arange(ROWS), "Label": YES, "RawFormulaVal": MARGIN}, BINARY),
    "margins for each class": ({"Label": CODE, **by_name("F:Class={}", LOGITS, range(3))}, THREE),
    "a scored class without rows": ({"kind": ANIMALS[CODE], **by_name("p_{}", WIDE, [*ANIMALS, "fox"])}, FOUR),
    "a numbered class without rows": ({"kind": ANIMALS[CODE], **by_name("s{}", WIDE, range(4))}, FOUR),
    "a worded target": ({"pay": np.array(["<=50K", ">50K"])[YES], "champion": P}, BINARY),
    "the prediction first": ({"u": SAID, "v": P, "w2": YES}, BINARY),
    "lists of scores": ({"kind": ANIMALS[CODE], "out": SHARES.tolist()}, THREE),
    "lists in another order": ({"kind": ANIMALS[CODE], "out": SHARES[:, ::-1].tolist()}, THREE),
    "maps as text": (
        {"kind": ANIMALS[CODE], "out": [json.dumps(dict(zip(ANIMALS, row, strict=True))) for row in SHARES]},
        THREE,
    ),
    "nested keys": (
        {"doc": [{"answer": name} for name in ANIMALS[CODE]], "resps": [[name] for name in ANIMALS[SHARES.argmax(1)]]},
        THREE,
    ),
    "free text": (
        {
            "gold": ANIMALS[CODE],
            "reply": [f"{row}: not a dog? A {ANIMALS[at]}." for row, at in enumerate(SHARES.argmax(1))],
        },
        THREE,
    ),
    "amounts": ({"b": CENTRE, "a": AMOUNT}, ERROR),
    "quantiles": ({"sold": AMOUNT, "p10": CENTRE - 5, "p50": CENTRE, "p90": CENTRE + 5}, ERROR),
    "indicators": (by_name("is_{}", MARKS * 1, TAGS) | by_name("net_{}", TAG_SCORES, TAGS), TAGGED),
    "predicted indicators first": (
        by_name("a_{}", TAG_SCORES >= 0.5, TAGS) | by_name("b_{}", MARKS, TAGS) | by_name("c_{}", TAG_SCORES, TAGS),
        TAGGED,
    ),
    "lists of labels": ({"topics": tags(MARKS), "auto": tags(TAG_SCORES >= 0.5)}, TAGGED),
    "tuples of labels": ({"topics": tags(MARKS, as_tuple), "auto": tags(TAG_SCORES >= 0.5, as_tuple)}, TAGGED),
    "labels between spaces": ({"topics": tags(MARKS, " ".join), "auto": tags(TAG_SCORES >= 0.5, " ".join)}, TAGGED),
    "bare indicators": (by_name("{}", MARKS * 1, TAGS) | by_name("{}_prob", TAG_SCORES, TAGS), TAGGED),
    "divided labels": ({"topics": tags(MARKS, "|".join), "auto": tags(TAG_SCORES >= 0.5, "|".join)}, TAGGED),
}


def first_config(folder, columns, target=None):
    pl.DataFrame(columns).write_ndjson(folder / "d.jsonl")
    return write_config(str(folder / "d.jsonl"), target, folder / "d.yaml")[0]


def values(path):
    results = evalreport.evaluate(load_config(path)[0].written | {"uncertainty": False, "report": {"sections": []}})
    assert not results.failures
    return results.metrics.filter(pl.col("class").is_null(), pl.col("slice").is_null())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_first_config_gives_the_right_values(tmp_path, layout):
    columns, expected = LAYOUTS[layout]
    path = first_config(tmp_path, columns)
    for (_,), rows in values(path).group_by("model"):
        found = dict(rows.select("metric", "value").rows())
        assert {name: found.get(name) for name in expected} == pytest.approx(expected), path.read_text()


@pytest.mark.parametrize(
    "columns",
    [
        {"label": SAID, "p": P},
        {"label": MOOD[SAID], "score": SURE},
        {"label": ANIMALS[SHARES.argmax(1)], **by_name("p_{}", SHARES, ANIMALS)},
        {"id": np.arange(ROWS), **by_name("p_{}", SHARES, ANIMALS)},
        {"id": np.arange(ROWS), "prediction": CENTRE},
        {"id": np.arange(ROWS), "prediction": SAID, "probability": P, "male": random.integers(2, size=ROWS)},
    ],
)
def test_predictions_alone_are_not_scored_against_themselves(tmp_path, columns):
    with pytest.raises(RefusedError, match="predictions and no true values"):
        first_config(tmp_path, columns)


def test_a_perfect_model_is_taken_at_the_users_word(tmp_path):
    text = first_config(tmp_path, {"label": SAID, "p": P}, "label").read_text()
    assert "# Unsure: 'label' follows exactly from 'p'" in text


def test_two_columns_that_could_each_be_the_truth_are_both_named(tmp_path):
    text = first_config(tmp_path, {"ann": MOOD[YES], "bob": MOOD[SAID]}).read_text()
    assert "target: ann" in text
    assert "# Unsure: the target may be 'bob' instead" in text


@pytest.mark.parametrize("samples", [1, 2])
def test_a_long_table_has_a_model_for_each_prompt(tmp_path, samples):
    answers = {"short": ANIMALS[SHARES.argmax(1)], "long": ANIMALS[np.where(YES, 0, CODE)]}
    common = {"question": [f"q{row}" for row in range(ROWS)], "topic": MOOD[YES], "gold": ANIMALS[CODE]}
    table = pl.concat(
        pl.DataFrame(common | {"prompt": prompt, "try": sample, "reply": reply, "latency_ms": CENTRE + len(prompt)})
        for prompt, reply in answers.items()
        for sample in range(samples)
    )
    path = first_config(tmp_path, table)
    found = dict(values(path).filter(metric="accuracy").select("model", "value").rows())
    expected = {f"reply[prompt={prompt}]": (reply == ANIMALS[CODE]).mean() for prompt, reply in answers.items()}
    assert found == pytest.approx(expected)
    assert "slices: [topic]" in path.read_text()
    assert "measures: [latency_ms]" in path.read_text()


def test_several_visits_of_a_patient_are_no_long_table(tmp_path):
    patient = random.integers(40, size=ROWS)
    columns = {
        "patient": patient,
        "ward": random.choice(["a", "b"], ROWS),
        "ill": patient % 2,
        "p": P / 2 + patient % 2 / 4,
    }
    assert "by:" not in first_config(tmp_path, columns).read_text()
