import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import evalreport
from evalreport import RefusedError

TRUE = [["bug", "user's"], ["bug"], [], ["how to", "user's"], ["how to"]]
GIVEN = [["user's", "bug"], ["bug", "user's"], [], ["how to"], ["bug"]]
LABELS = ["bug", "how to", "user's"]
TAGS = [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]
MAPS = {"y": TRUE, "pred": GIVEN}
F1 = {None: (0.8 + 2 / 3 + 0.5) / 3, "bug": 0.8, "how to": 2 / 3, "user's": 0.5}


def evaluate(data, dataset=None, model=None, **top):
    config = {
        "datasets": {"d": {"target": "y", **(dataset or {})}},
        "models": {"m": model or {"prediction": "pred"}},
        "metrics": ["f1"],
        "report": {"sections": []},
    }
    if isinstance(data, pl.DataFrame):
        return evalreport.evaluate(config | top, {"d": data})
    config["datasets"]["d"]["path"] = str(data)
    return evalreport.evaluate(config | top)


def by_label(results):
    return dict(results.metrics.select("class", "value").rows())


def written(spell):
    return pl.DataFrame({"y": [spell(row) for row in TRUE], "pred": [spell(row) for row in GIVEN]})


def indicators(yes=1, no=0):
    sides = {"true_": TRUE, "pred_": GIVEN}
    return pl.DataFrame(
        {
            side + label: [yes if label in row else no for row in rows]
            for side, rows in sides.items()
            for label in LABELS
        }
    )


@pytest.mark.parametrize(
    ("spell", "keys"),
    [
        (list, {}),
        (json.dumps, {}),
        (repr, {}),
        (lambda row: str(tuple(row)), {}),
        (lambda row: str(set(row)), {}),
        (lambda row: str(list(np.array(row))), {}),
        (lambda row: repr(np.array(row, object)), {}),
        (lambda row: f"[{', '.join(row)}]", {}),
        (lambda row: f"c({json.dumps(row)[1:-1]})" if row[1:] else "".join(row) or "character(0)", {}),
        (lambda row: str(np.isin(LABELS, row)), {"classes": LABELS}),
        (lambda row: json.dumps(np.isin(LABELS, row).tolist()), {"classes": LABELS}),
        (lambda row: str(np.array(row)), {}),
        (
            lambda row: "{" + ",".join(f'"{label}"' if " " in label else label for label in row) + "}",
            {"task": "multilabel"},
        ),
        (" ; ".join, {"label_separator": ";"}),
        (lambda row: "|".join(row * 2) or None, {"label_separator": "|"}),
        (lambda row: [int(label in row) for label in LABELS], {"classes": LABELS}),
        (lambda row: str(np.isin(LABELS, row) * 1.0), {"classes": LABELS}),
    ],
)
def test_every_way_to_write_a_cell(spell, keys):
    assert by_label(evaluate(written(spell), keys)) == pytest.approx(F1)


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_lists_as_pandas_saves_them(tmp_path, ending):
    frame, path = pd.DataFrame({"y": TRUE, "pred": GIVEN}), tmp_path / f"d.{ending}"
    frame.to_json(path, orient="records", lines=True) if ending == "jsonl" else getattr(frame, f"to_{ending}")(path)
    assert by_label(evaluate(path)) == pytest.approx(F1)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (1.0, 0.0), (True, False), ("Yes", "no")])
@pytest.mark.parametrize("target", ["true_{class}", {label: f"true_{label}" for label in LABELS}])
def test_indicator_columns(target, yes, no):
    assert by_label(evaluate(indicators(yes, no), {"target": target}, {"prediction": "pred_{class}"})) == pytest.approx(
        F1
    )


def test_the_target_and_a_model_may_differ_in_form_and_letter_case():
    frame = indicators().with_columns(pl.Series("pred", [[label.upper() for label in row] for row in GIVEN]))
    assert by_label(evaluate(frame, {"target": "true_{class}"})) == pytest.approx(F1)


def test_a_label_that_the_target_lacks_makes_its_row_wrong_unless_classes_leave_it_out():
    frame = pl.DataFrame({"y": TRUE, "pred": [[*GIVEN[0], "spam", "eggs"], *GIVEN[1:]]})
    assert by_label(evaluate(frame)) == pytest.approx(F1)
    metrics = ["accuracy", {"precision": {"average": "samples"}}]
    for keys, expected in (({}, [0.2, 0.6]), ({"classes": LABELS}, [0.4, 0.7])):
        results = evaluate(frame, keys, metrics=metrics)
        assert results.metrics.filter(pl.col("class").is_null())["value"].to_list() == pytest.approx(expected)
        assert "gives 2 labels" in results.warnings[0] and "spam" not in results.warnings[0]


def test_true_labels_that_differ_in_letter_case_are_one():
    frame = pl.DataFrame({"y": [["bug", "ui"], ["Bug"], ["Bug"]], "pred": [["bug"]] * 3})
    assert by_label(evaluate(frame)) == {None: 0.5, "Bug": 1, "ui": 0}


def test_a_row_that_a_models_file_lacks_is_not_an_empty_set(tmp_path):
    pl.DataFrame({"id": [0, 1, 2, 3], "pred": GIVEN[:4]}).write_parquet(tmp_path / "m.parquet")
    frame, model = (
        pl.DataFrame({"id": range(5), "y": TRUE}),
        {"prediction": "pred", "path": str(tmp_path / "m.parquet")},
    )
    results = evaluate(frame, {"id": "id", "missing": "drop"}, model)
    assert (results.tasks[0].rows, by_label(results)["how to"]) == (4, 1)


@pytest.mark.parametrize("cells", [["[0, 10]", "[10, 20]"], [["a"], ["b"]], ["[unknown]", "[other]"]])
def test_ranges_and_lists_of_one_item_stay_classes(cells):
    assert evaluate(pl.DataFrame({"y": cells, "pred": cells})).tasks[0].kind == "classification"


@pytest.mark.parametrize(
    ("frame", "dataset", "model", "words"),
    [
        (
            pl.DataFrame({"y": ['["a"]', '["a", "b'], "pred": ["a", "b"]}),
            {"task": "multilabel"},
            None,
            "row 2.*complete list",
        ),
        (pl.DataFrame({"y": TAGS, "pred": TAGS}), {"task": "multilabel"}, None, "task: spans"),
        (pl.DataFrame({"y": [[0, 0, 3, 4, 0], [0, 0, 0]], "pred": [[0], [3]]}), {}, None, "labels repeat"),
        (written("|".join), {"task": "multilabel"}, None, "label_separator"),
        (written(";".join), {"label_separator": "|"}, None, "label_separator"),
        (pl.DataFrame({"y": TRUE, "pred": map("|".join, GIVEN)}), {}, None, "label_separator"),
        (indicators().drop("pred_bug"), {"target": "true_{class}"}, {"prediction": "pred_{class}"}, "column for 'bug'"),
        (indicators().with_columns(p=[0.1, 0.2, 0.3]), {"target": "true_{class}"}, {"scores": "p"}, "`classes`"),
        (pl.DataFrame({"y": ['{"a": true, "b": null}'], "pred": [["a"]]}), {}, None, "missing: drop"),
        (indicators(2), {"target": "true_{class}"}, {"prediction": "pred_{class}"}, "holds '2'"),
        (indicators(1, None), {"target": "true_{class}"}, {"prediction": "pred_{class}"}, "is missing"),
        (indicators(), {"target": "true_{class}"}, {"prediction": "true_{class}"}, "no column|itself"),
        (indicators().drop("pred_bug"), {"target": "true_{class}"}, {"scores": "pred_{class}"}, "named for 'bug'"),
        (indicators(), {"target": "true_{class}"}, {"scores": "pred_{class}", "threshold": {"bgu": 1}}, "mean 'bug'"),
        (indicators(), {"target": "true_{class}"}, {"score": "pred_bug"}, "several labels"),
        (indicators(), {"target": "true_bug"}, {"prediction": "pred_{class}"}, "one class in each row"),
        (pl.DataFrame({"y": TRUE, "pred": [[1, 2]] * 5}), {}, None, "shares no label"),
        (pl.DataFrame({"y": [[0, 1, 0]], "pred": [[1, 0, 0]]}), {"classes": ["a", "b"]}, None, "3 places"),
        (pl.DataFrame({"y": [list(range(10_001))], "pred": [[1]]}), {}, None, "10,000 different labels"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_cause(frame, dataset, model, words):
    with pytest.raises(RefusedError, match=words):
        evaluate(frame, dataset, model)


def test_scores_and_maps_are_not_taken_for_labels():
    with pytest.raises(RefusedError, match="under `scores`"):
        evaluate(pl.DataFrame({"y": [[0, 1], [1, 1], [0, 0]], "pred": [[0.0, 0.7], [0.6, 1.0], [0.2, 0.0]]}))
    with pytest.raises(RefusedError, match="under `scores`"):
        evaluate(pl.DataFrame({"y": TRUE, "pred": ['{"bug": 0.4}'] * 5}))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("write", [json.dumps, str, dict, pl.Map(pl.String, pl.Boolean)])
def test_a_map_of_true_and_false_is_a_set_of_labels(write, sparse):
    def cells(sets):
        maps = [{label: label in row for label in (row if sparse else LABELS)} for row in sets]
        if write is dict:
            return pl.DataFrame([dict.fromkeys(LABELS) | one for one in maps]).to_struct()
        return pl.Series(maps, dtype=write) if isinstance(write, pl.DataType) else list(map(write, maps))

    results = evaluate(pl.DataFrame({name: cells(sets) for name, sets in MAPS.items()}))
    assert by_label(results) == pytest.approx(F1) and not results.warnings


def test_the_keys_of_a_map_are_labels():
    rows = pl.DataFrame({name: [{one: one in row for one in LABELS} for row in sets] for name, sets in MAPS.items()})
    assert by_label(evaluate(rows, {"target": "y.{class}"}, {"prediction": "pred.{class}"})) == pytest.approx(F1)


def test_sets_in_a_pandas_frame():
    config = {"datasets": {"d": {"target": "y"}}, "models": {"m": {"prediction": "pred"}}, "metrics": ["f1"]}
    frame = pd.DataFrame({"y": map(set, TRUE), "pred": map(frozenset, GIVEN)})
    assert by_label(evalreport.evaluate(config | {"report": {"sections": []}}, {"d": frame})) == pytest.approx(F1)
