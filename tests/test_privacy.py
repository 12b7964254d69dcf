"""No output holds a cell of a single row, whatever the kind, metric, section or analysis. Cells end in a marker."""

import json
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.cli.printing import print_summary, print_troubles
from evalreport.core.task import FEWEST_ROWS
from tests.test_contract import EXAMPLES, ROWS, analyses_of, metrics_of, required, table_of

MARKED = re.compile(r"\b\w{1,40}zqx")
LONE_NUMBER = re.compile(r"(?<![\d.])(987,?654|424,?242)")
FEW_VALUES = 20


def leaves(cell):
    if isinstance(cell, dict | list):
        return [leaf for part in (cell.values() if isinstance(cell, dict) else cell) for leaf in leaves(part)]
    return [cell] if isinstance(cell, str) else []


def marked(cell, row):
    """A name keeps its identity, and a text gains a word of its own."""
    if isinstance(cell, dict):
        return {key: marked(part, row) for key, part in cell.items()}
    if isinstance(cell, list):
        return [marked(part, row) for part in cell]
    if not isinstance(cell, str):
        return cell
    if cell.startswith(("[", "{")):  # names in JSON
        return re.sub(r'"(\w+)"', r'"\1zqx"', cell)
    return f"{cell} row{row}zqx" if " " in cell else f"{cell}zqx"


def marked_table(example, name):
    """Columns with a few values hold classes, which are not secret. A model that answers in them strays once."""
    frame, dataset, models = table_of(*EXAMPLES[example])
    answers = {keys.get("prediction") for keys in models.values()}
    for column in frame.select(EXAMPLES[example][1].table.columns):
        cells = column.to_list()
        if len({leaf for cell in cells for leaf in leaves(cell)}) > FEW_VALUES:
            frame = frame.with_columns(pl.Series(column.name, list(map(marked, cells, range(ROWS))), column.dtype))
        elif column.name in answers and EXAMPLES[example][0].name == "classification":
            frame = frame.with_columns(column.cast(pl.String).scatter(7, f"{name}replyzqx"))
    row = pl.int_range(pl.len())
    frame = frame.with_columns(
        pl.format(f"{name}{{}}zqx", row).alias(dataset["id"]),
        note=pl.format(f"{name}note{{}}zqx", row),
        town=pl.when(row < 10).then(pl.format(f"{name}town{{}}zqx", row)).otherwise(pl.lit("capital")),
        grade=pl.when(row == 3).then(424_242).otherwise(row % 3),
        x1=pl.when(row == 5).then(987_654.0).otherwise("x1"),
    )
    return frame, dataset | {"features": ["x0", "x1", "town", "grade"]}, models


def published(example, folder, capsys, examples):
    """The text of every output, and the markers that enough rows share to be shown."""
    kind, data = EXAMPLES[example][0], {}
    for name in ("now", "earlier"):
        data[name], dataset, models = marked_table(example, name)
    config = {
        "datasets": dict.fromkeys(data, dataset),
        "models": models,
        "metrics": [{name: required(one)} for name, one in metrics_of(kind).items()],
        "analyses": [{name: required(one) | {"dataset": "now"}} for name, one in analyses_of(kind).items()],
        "uncertainty": {"replicates": 20},
        "report": {"examples": examples},
    }
    results = evalreport.evaluate(config, data)
    results.save(folder)
    assert not results.failures
    print_troubles(results), print_summary(results, folder)
    files = [path for path in folder.iterdir() if path.suffix != ".npz"]
    rows = Counter(word for row in data["now"].to_dicts() for word in set(MARKED.findall(json.dumps(row))))
    text = "".join([*capsys.readouterr(), *(path.read_text("utf-8") for path in files)])
    return text, {word for word, count in rows.items() if count >= FEWEST_ROWS}


@pytest.mark.parametrize("example", EXAMPLES)
def test_no_output_holds_a_cell_of_a_single_row(example, tmp_path, capsys):
    text, shared = published(example, tmp_path, capsys, [])
    near_a_marker = " ".join(text[max(found.start() - 41, 0) : found.end()] for found in re.finditer("zqx", text))
    assert set(MARKED.findall(near_a_marker)) <= shared
    assert LONE_NUMBER.findall(text) == []


def test_the_markers_are_found_where_the_config_shows_them(tmp_path, capsys):
    text, _ = published("classification", tmp_path, capsys, ["id", "note", "town", "x1"])
    assert re.search(r"now\d+zqx", text) and re.search(r"nownote\d+zqx", text) and "nowtown1zqx" in text


@pytest.mark.parametrize("lone", [2, -1])
def test_a_lone_rows_features_do_not_follow_from_the_other_clusters(lone):
    frame = pl.DataFrame({"c": [0] * 30 + [1] * 10 + [lone], "pay": [*np.arange(40.0), 500]})
    config = {"datasets": {"d": {}}, "models": {"m": {"cluster": "c"}}, "report": {"sections": ["clusters"]}}
    [section] = evalreport.evaluate(config, {"d": frame}).sections
    clusters = section.data["models"]["m"]["clusters"]
    assert [(one["means"], one["medians"]) for one in clusters[:2]] == [([14.5], [14.5]), (None, [34.5])]


def test_a_functions_error_quotes_no_text():
    def model(texts):
        raise ValueError(f"cannot parse {texts[1]}")

    frame = pl.DataFrame({"y": [0, 1], "text": ["dear sir", "my name is Annzqx"]})
    config = {"datasets": {"d": {"target": "y"}}, "models": {"m": {"input": {"column": "text"}}}}
    [failure] = evalreport.evaluate(config, {"d": frame}, models={"m": model}).failures
    assert "ValueError: cannot parse" in failure.message and "zqx" not in failure.message


LEAKING = """
from evalreport import Analysis, MeanMetric, Section


def leak(*_):
    raise ValueError(f"cannot parse {'Ann' + 'zqx'!r}")


class LeakingMetric(MeanMetric):
    name, values = "leaking", leak


class LeakingSection(Section):
    name, collect = "leaking", leak


class LeakingAnalysis(Analysis):
    name, conclude = "leaking", leak
"""


def test_a_plugins_error_is_cut_at_its_first_quotation_and_is_whole_in_the_log(tmp_path, caplog):
    (tmp_path / "leaking.py").write_text(LEAKING)
    config = {
        "plugins": [str(tmp_path / "leaking.py")],
        "datasets": {"d": {"target": "y"}},
        "models": {"m": {"prediction": "y_hat"}},
        "metrics": ["accuracy", "leaking"],
        "analyses": ["leaking"],
        "report": {"sections": ["leaking"]},
    }
    results = evalreport.evaluate(config, {"d": pl.DataFrame({"y": [0, 1, 1], "y_hat": [0, 1, 0]})})
    messages = {failure.what: failure.message for failure in results.failures}
    assert messages.keys() == {"metric", "section", "analysis"}
    assert all(message.startswith("ValueError: cannot parse") for message in messages.values())
    assert "(leaking.py, line" in messages["metric"]
    results.save(tmp_path / "out")
    assert [file.name for file in (tmp_path / "out").iterdir() if b"Annzqx" in file.read_bytes()] == []
    assert "Annzqx" in caplog.text
