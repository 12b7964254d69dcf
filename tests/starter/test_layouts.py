"""Each layout's first config must give the value that its author meant, or `init` must ask."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

from evalreport import RefusedError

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


NAMED = ANIMALS[SHARES.argmax(1)]
OTHER = random.normal(size=ROWS)
LAYOUTS = {
    "prefixed codes": ({"label": YES, "pred": [f"LABEL_{said}" for said in SAID]}, LABELLED),
    "a label and its confidence": ({"Label": SAID, "Score": SURE, "left": YES}, BINARY),
    "worded labels for codes": ({"stars": YES, "label": MOOD[SAID], "score": SURE}, BINARY),
    "labels named score": ({"score": SAID, "label_value": YES}, LABELLED),
    "margins": ({"SampleId": np.arange(ROWS), "Label": YES, "RawFormulaVal": MARGIN}, BINARY),
    "margins for each class": ({"Label": CODE, **by_name("F:Class={}", LOGITS[:, :3], range(3))}, THREE),
    "a scored class without rows": ({"kind": ANIMALS[CODE], **by_name("p_{}", WIDE, [*ANIMALS, "fox"])}, FOUR),
    "numbered scores": ({"kind": ANIMALS[CODE], **by_name("prob{}", WIDE, range(4))}, FOUR),
    "named scores for codes": ({"target": CODE, **by_name("prediction_{}", SHARES, ANIMALS)}, THREE),
    "tidymodels": ({".pred_class": NAMED, **by_name(".pred_{}", SHARES, ANIMALS), "pet": ANIMALS[CODE]}, THREE),
    "a worded target": ({"pay": np.array(["<=50K", ">50K"])[YES], "p_champion": P}, BINARY),
    "a score for class zero": ({"y": YES, "proba_0": 1 - P}, BINARY),
    "lists of scores": ({"kind": ANIMALS[CODE], "probs": SHARES.tolist()}, THREE),
    "maps as text": (
        {"gold": ANIMALS[CODE], "out": [json.dumps(dict(zip(ANIMALS, row, strict=True))) for row in SHARES]},
        THREE,
    ),
    "nested keys": (
        {"doc": [{"answer": name} for name in ANIMALS[CODE]], "out": [{"said": one} for one in NAMED]},
        THREE,
    ),
    "lists of one label": ({"gold": ANIMALS[CODE], "reply": [[one] for one in NAMED]}, THREE),
    "one item and a list": (
        {"gold_id": [f"d{row}" for row in range(ROWS)], "retrieved": [["x", f"d{row}"] for row in range(ROWS)]},
        {"mrr": 0.5},
    ),
    "free text": (
        {"gold": ANIMALS[CODE], "reply": [f"{row}: no dog? A {one}." for row, one in enumerate(NAMED)]},
        THREE,
    ),
    "amounts": ({"predicted_price": CENTRE, "price": AMOUNT, "area": OTHER}, ERROR),
    "costs": ({"predicted_cost": CENTRE, "cost": AMOUNT, "response_time": OTHER}, ERROR),
    "a score named after the truth": ({"is_fraud": YES, "credit_score": OTHER, "fraud_score": P}, BINARY),
    "Spark": ({"label": CODE, "rawPrediction": LOGITS[:, :3].tolist(), "probability": SHARES.tolist()}, THREE),
    "numbers in replies": (
        {
            "answer": np.arange(ROWS) * 99,
            "reply": [f"3 steps give {row * 99 + 1 - yes:,}." for row, yes in enumerate(YES)],
        },
        {"numeric_match": YES.mean()},
    ),
    "whole amounts": ({"actual": AMOUNT, "forecast": CENTRE.round()}, {"mae": np.abs(AMOUNT - CENTRE.round()).mean()}),
    "quantiles": ({"actual": AMOUNT, "p10": CENTRE - 5, "p50": CENTRE, "p90": CENTRE + 5}, ERROR),
    "indicators": (by_name("true_{}", MARKS * 1, TAGS) | by_name("net_{}", TAG_SCORES, TAGS), TAGGED),
    "bare indicators": (by_name("{}", MARKS * 1, TAGS) | by_name("{}_prob", TAG_SCORES, TAGS), TAGGED),
    "lists of labels": ({"tags": tags(MARKS), "auto": tags(TAG_SCORES >= 0.5)}, TAGGED),
    "tuples of labels": ({"tags": tags(MARKS, as_tuple), "auto": tags(TAG_SCORES >= 0.5, as_tuple)}, TAGGED),
    "divided labels": ({"tags": tags(MARKS, "|".join), "auto": tags(TAG_SCORES >= 0.5, "|".join)}, TAGGED),
    "texts": (
        {
            "answers": [[f"{row} km", "far"] for row in range(ROWS)],
            "reply": [f"{row * said} km" for row, said in enumerate(YES)],
        },
        {"exact_match": (np.arange(ROWS) * (1 - YES) == 0).mean()},
    ),
    "answers that repeat": (
        {
            "answers": [[f"{row % 99} km"] for row in range(ROWS)],
            "prediction": [f"{row % 99} KM" for row in range(ROWS)],
        },
        {"exact_match": 1},
    ),
    "spans": (
        {"tags": [["B-PER", "O", "B-LOC"]] * ROWS, "crf": [["B-PER", "O", "B-LOC" if yes else "O"] for yes in YES]},
        {"recall": (1 + YES.mean()) / 2},
    ),
    "lists of items": (
        {
            "relevant_ids": [[f"d{row}"] for row in range(ROWS)],
            "retrieved_ids": [["x", f"d{row}"] for row in range(ROWS)],
        },
        {"mrr": 0.5},
    ),
    "grades": (
        {"task_id": np.arange(ROWS) // 3, "trial": np.arange(ROWS) % 3, "reward": YES},
        {"mean_grade": YES.mean()},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_first_config_gives_the_right_values(init, layout):
    columns, expected = LAYOUTS[layout]
    drafted = init(columns)
    assert len(drafted.models) == 1, drafted.text
    assert drafted.values(*expected, "", by="") == pytest.approx(expected), drafted.text


QUESTIONS = {
    "two raters": ({"ann": MOOD[YES], "bob": MOOD[SAID]}, {"target": "ann"}),
    "no name says truth": ({"left": YES, "age": OTHER, "p": P}, {"target": "left"}),
    "two names say truth": ({"gold": YES, "label": SAID}, {"target": "gold"}),
    "a score among features": ({"y": YES, "age": OTHER, "risk": P}, {"prediction": ["risk"]}),
    "features alone": ({"age": OTHER, "region": MOOD[CODE % 2], "defaulted": YES}, {"fit": True}),
    "codes in another order": ({"label": ANIMALS[CODE], "pred": (SHARES.argmax(1) + 1) % 3}, {"prediction": ["pred"]}),
    "ranking or classes": ({"qid": np.arange(ROWS) // 5, "label": YES, "score": P}, {"task": "retrieval"}),
    "a grade beside a reference": (
        {
            "reference": [f"{row} km" for row in range(ROWS)],
            "reply": [f"It is {row}" for row in range(ROWS)],
            "passed": YES,
        },
        {"task": "grades"},
    ),
    "a judge's scores": (
        {"model": MOOD[np.arange(ROWS) % 2], "id": np.arange(ROWS) // 2, "score": CODE},
        {"task": "grades"},
    ),
    "the truth in other words": ({"status": MOOD[YES], "score": YES}, {"target": "status", "prediction": ["score"]}),
    "a label from its scores": ({"label": SAID, "p": P}, {"no_target": True}),
    "a label and its confidence": ({"label": MOOD[SAID], "score": SURE}, {"no_target": True}),
    "scores alone": ({"label": NAMED, **by_name("p_{}", SHARES, ANIMALS)}, {"no_target": True}),
    "amounts alone": ({"id": np.arange(ROWS), "prediction": CENTRE}, {"no_target": True}),
}


@pytest.mark.parametrize("layout", QUESTIONS)
def test_what_names_and_values_leave_open_is_asked_and_every_answer_settles_it(init, layout):
    columns, meant = QUESTIONS[layout]
    answers = init.answers(columns)
    assert meant in answers
    assert len({init(columns, **answer).text for answer in answers}) == len(answers)
    if meant == {"no_target": True}:  # Predictions are never scored against themselves.
        assert not any("target" in answer and "fit" not in answer for answer in answers)


def test_the_rows_of_a_query_are_ranked(init):
    ranks = pl.DataFrame({"qid": np.arange(ROWS) // 5, "label": YES, "score": P}).sort("score", descending=True)
    first = ranks.group_by("qid").agg(
        pl.when(pl.col("label").max() > 0).then(1 / (pl.col("label").arg_max() + 1)).otherwise(0)
    )
    assert init(ranks, task="retrieval").values("mrr") == pytest.approx({"model": first.to_series(1).mean()})


def test_predictions_that_count_from_zero_are_not_scored_against_a_truth_that_counts_from_one(init):
    assert all(
        "fit" in answer or "no_target" in answer for answer in init.answers({"y": CODE + 1, "pred": SHARES.argmax(1)})
    )


def test_a_wrong_flag_is_refused(init):
    with pytest.raises(RefusedError, match="Did you mean 'score'"):
        init({"y": YES, "score": P}, target="scroe")
    with pytest.raises(RefusedError, match="Did you mean 'regression'"):
        init({"y": YES, "score": P}, task="regresion")


@pytest.mark.parametrize("samples", [1, 2])
def test_a_long_table_has_a_model_for_each_prompt(init, samples):
    answers = {"short": NAMED, "long": ANIMALS[np.where(YES, 0, CODE)]}
    common = {"question": [f"q{row}" for row in range(ROWS)], "topic": MOOD[YES], "gold": ANIMALS[CODE]}
    table = pl.concat(
        pl.DataFrame(common | {"prompt": prompt, "try": sample, "reply": reply, "latency_ms": CENTRE + len(prompt)})
        for prompt, reply in answers.items()
        for sample in range(samples)
    )
    drafted = init(table)
    expected = {f"model[prompt={prompt}]": (reply == ANIMALS[CODE]).mean() for prompt, reply in answers.items()}
    assert drafted.values("accuracy") == pytest.approx(expected)
    assert (drafted.dataset["slices"], [*drafted.models["model"]["measures"]]) == (["topic"], ["latency_ms"])


def test_several_visits_of_a_patient_are_a_group_and_no_long_table(init):
    patient = random.integers(40, size=ROWS)
    drafted = init({"patient": patient, "version": random.choice(["a", "b"], ROWS), "y": YES, "p": P})
    assert (drafted.dataset["group"], drafted.dataset["slices"], drafted.models) == (
        "patient",
        ["version"],
        {"model": {"score": "p"}},
    )
