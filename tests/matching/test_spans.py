import json
import warnings

import numpy as np
import polars as pl
import pytest
from seqeval import metrics as seqeval
from seqeval import scheme

import evalreport
from evalreport.common.errors import RefusedError

TRUE = [["B-PER", "I-PER", "O", "B-LOC"], ["O", "B-ORG", "I-ORG"], ["O", "O"], ["B-LOC", "O", "B-PER"]]
SAID = [["B-PER", "O", "O", "B-LOC"], ["O", "B-LOC", "I-LOC"], ["B-ORG", "O"], ["B-LOC", "O", "O"]]
WORDS = [["Ada", "Byron", "left", "Kent"], ["at", "Red", "Cross"], ["Rain", "fell"], ["Oslo", "greets", "Bo"]]
EXPECTED = {"f1": 0.4, "loose": 0.6}
NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG", "I-ORG"]


def run(dataset, models=None, data=None, **top):
    config = {
        "datasets": {"d": dataset},
        "models": models or {"m": {"prediction": "said"}},
        "metrics": ["f1", {"f1": {"match": "overlap", "as": "loose"}}],
        "uncertainty": False,
        "report": {"sections": []},
    }
    results = evalreport.evaluate(config | top, None if data is None else {"d": pl.DataFrame(data, strict=False)})
    assert not results.failures
    return results


def values(results, class_=None):
    rows = results.metrics.filter(pl.col("class").eq_missing(class_), pl.col("slice").is_null())
    return dict(zip(rows["metric"], rows["value"], strict=True))


def lines(path, **columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def conll(path, *columns, separator=" ", start=""):
    sentences = (zip(*sentence, strict=True) for sentence in zip(*columns, strict=True))
    path.write_text(start + "\n\n".join("\n".join(map(separator.join, tokens)) for tokens in sentences))
    return str(path)


def random_tags(seed, prefixes):
    random, tags = np.random.default_rng(seed), ["O"] * 5 + [f"{p}-{name}" for p in prefixes + "B" for name in "XYZ"]
    true = [random.choice(tags, random.integers(9)).tolist() for _ in range(300)]
    return true, [[tag if random.random() < 0.8 else str(random.choice(tags)) for tag in row] for row in true]


@pytest.mark.parametrize(
    ("prefixes", "strict"), [("BI", None), ("BIES", None), ("BI", "IOB2"), ("BIES", "IOBES"), ("BILU", "BILOU")]
)
def test_random_tags_score_as_in_seqeval(prefixes, strict):
    true, said = random_tags(len(prefixes), prefixes)
    names = {"precision": "precision", "recall": "recall", "f1": "f1-score"}
    asked = [(name, way) for name in names for way in ("micro", "macro", "weighted")]
    metrics = [{name: {"average": way, "strict": bool(strict), "as": f"{way}_{name}"}} for name, way in asked]
    results = run({"target": "true"}, data={"true": true, "said": said}, metrics=metrics)
    mode = {"mode": "strict", "scheme": getattr(scheme, strict)} if strict else {}
    report = seqeval.classification_report(true, said, output_dict=True, **mode)
    assert values(results) == pytest.approx({f"{way}_{name}": report[f"{way} avg"][names[name]] for name, way in asked})
    assert values(results, "Y")["micro_f1"] == pytest.approx(report["Y"]["f1-score"])


def test_a_class_that_only_one_side_has_counts_as_zero_in_a_macro_average():
    true, said = [["B-X", "B-Y", "O"], ["B-X", "O", "O"]], [["B-X", "O", "B-Z"], ["B-X", "O", "O"]]
    metrics = [{name: {"average": "macro"}} for name in ("precision", "recall", "f1")]
    with warnings.catch_warnings(action="ignore"):
        expected = seqeval.precision_score(true, said, average="macro")
    found = values(run({"target": "true"}, data={"true": true, "said": said}, metrics=metrics))
    assert found == pytest.approx(dict.fromkeys(found, expected))


def test_iob1_is_read_as_conlleval_reads_it_and_is_never_strict():
    data = {"true": [["I-X", "I-X", "B-X", "O", "I-Y"]], "said": [["I-X", "I-X", "I-X", "O", "I-Y"]]}
    results = run({"target": "true"}, data=data, metrics=["f1", {"f1": {"strict": True, "as": "strict"}}])
    assert values(results) == {"f1": pytest.approx(0.4), "strict": None}


@pytest.mark.parametrize("write", [json.dumps, repr, " ".join, ",".join, lambda tags: str(np.array(tags))])
def test_tags_written_in_a_cell(tmp_path, write):
    pl.DataFrame({"true": map(write, TRUE), "said": map(write, SAID)}).write_csv(tmp_path / "d.csv")
    assert values(run({"path": str(tmp_path / "d.csv"), "target": "true"})) == pytest.approx(EXPECTED)


def test_numbered_tags_take_their_names_from_classes_and_skip_minus_100(tmp_path):
    true, said = ([[NAMES.index(tag) for tag in row] for row in side] for side in (TRUE, SAID))
    true = [[-100, row[0], -100, *row[1:]] for row in true]
    padded = [[3, row[0], 5, *row[1:]] for row in said]
    path = lines(tmp_path / "d.jsonl", true=true, said=said, padded=padded)
    for column in ("said", "padded"):
        results = run(
            {"path": path, "target": "true", "task": "spans", "classes": NAMES}, {"m": {"prediction": column}}
        )
        assert values(results) == pytest.approx(EXPECTED)
    with pytest.raises(RefusedError, match=r"line 1.*classes"):
        run({"path": path, "target": "true", "task": "spans"})


TRUE_OFFSETS = [[(0, 9, "PER"), (15, 19, "LOC")], [(3, 12, "ORG")], [], [(0, 4, "LOC"), (12, 14, "PER")]]
SAID_OFFSETS = [[(0, 3, "PER"), (15, 19, "LOC")], [(3, 12, "LOC")], [(0, 4, "ORG")], [(0, 4, "LOC")]]
FORMS = {
    "spacy": lambda start, end, label: {"start": start, "end": end, "label": label},
    "doccano": lambda *span: list(span),
    "label studio": lambda start, end, label: {
        "type": "labels",
        "value": {"start": start, "end": end, "labels": [label]},
    },
    "pipeline": lambda start, end, label: {
        "entity_group": label,
        "score": 0.9,
        "word": "w",
        "start": start,
        "end": end,
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_offsets(tmp_path, form):
    true = [[FORMS[form](*span) for span in row] for row in TRUE_OFFSETS]
    said = [[FORMS["spacy"](*span) for span in row[::-1] * 2] for row in SAID_OFFSETS]
    path = lines(tmp_path / "d.jsonl", true=true, said=said)
    assert values(run({"path": path, "target": "true"})) == pytest.approx(EXPECTED)


def test_without_any_span_the_values_are_undefined():
    results = run({"target": "true", "task": "spans"}, data={"true": [["O", "O"]], "said": [["O", "O"]]})
    assert values(results) == {"f1": None, "loose": None}


def test_label_studios_whole_export(tmp_path):
    true, said = (
        [[{"result": [FORMS["label studio"](*span) for span in row]}] for row in rows]
        for rows in (TRUE_OFFSETS, SAID_OFFSETS)
    )
    true[0].append({"result": [], "was_cancelled": True})
    dataset = {"path": lines(tmp_path / "d.jsonl", true=true, said=said), "target": "true"}
    assert values(run(dataset)) == pytest.approx(EXPECTED)
    true[1].append({"result": []})
    with pytest.raises(RefusedError, match=r"line 2.*several annotations"):
        run(dataset | {"path": lines(tmp_path / "d.jsonl", true=true, said=said), "task": "spans"})


@pytest.mark.parametrize("mark", "|;")
def test_tags_divided_by_a_mark(mark):
    data = {"true": [*map(mark.join, TRUE)], "said": [*map(mark.join, SAID)]}
    assert values(run({"target": "true"}, data=data)) == pytest.approx(EXPECTED)


def test_classes_that_are_tags_make_numbers_spans():
    true, said = (
        [[form(NAMES.index(tag)) for tag in row] for row in rows]
        for form, rows in ((int, TRUE), ("LABEL_{}".format, SAID))
    )
    results = run({"target": "true", "classes": NAMES}, data={"true": true, "said": said})
    assert values(results) == pytest.approx(EXPECTED)


def test_numbered_tokens_and_comments_in_a_tsv_file(tmp_path):
    numbers = [[str(at) for at in range(len(row))] for row in TRUE]
    truth = conll(tmp_path / "true.tsv", numbers, WORDS, TRUE, separator="\t", start="# id 7f\tdomain=en\n")
    results = run({"path": truth, "task": "spans"}, {"m": {"path": conll(tmp_path / "said.conll", WORDS, SAID)}})
    assert values(results) == pytest.approx(EXPECTED)


@pytest.mark.parametrize("index", ["index", "other"])
def test_the_pipelines_single_tokens_are_joined(tmp_path, index):
    tokens = [("B-PER", 1, 0, 3), ("I-PER", 2, 4, 9), ("I-PER", 4, 15, 19), ("B-PER", 5, 20, 22)]
    said = [[dict(zip(("entity", index, "start", "end"), token, strict=True)) for token in tokens]]
    path = lines(tmp_path / "d.jsonl", true=[[[0, 9, "PER"], [15, 19, "PER"], [20, 22, "PER"]]], said=said)
    assert values(run({"path": path, "target": "true"}))["f1"] == 1


def test_a_span_matches_once_even_among_nested_ones(tmp_path):
    true, said = (
        [[[0, 20, "X"], [2, 4, "X"], [30, 40, "X"]]],
        [[[2, 4, "X"], [10, 12, "X"], [30, 32, "X"], [35, 40, "X"]]],
    )
    results = run({"path": lines(tmp_path / "d.jsonl", true=true, said=said), "target": "true"})
    assert values(results) == pytest.approx({"f1": 2 / 7, "loose": 6 / 7})


def test_conll_files(tmp_path):
    chunks = [["B-NP"] * len(row) for row in TRUE]
    gold = conll(tmp_path / "gold.txt", WORDS, chunks, TRUE, start="-DOCSTART- -X- O\n\n# sent_id = 1\n")
    said = conll(tmp_path / "said.conll", WORDS, SAID, separator="\t")
    both = conll(tmp_path / "both.txt", WORDS, TRUE, SAID)
    for dataset, model in [
        ({"path": gold}, {"path": said}),
        ({"path": gold}, {"path": both}),
        ({"path": gold}, {"path": lines(tmp_path / "said.jsonl", tags=SAID), "prediction": "tags"}),
        ({"path": both}, {"path": both}),
        ({"path": both}, {"prediction": "column_3"}),
        ({"path": both, "target": "column_2", "task": "spans"}, {"path": said}),
    ]:
        assert values(run(dataset, {"m": model})) == pytest.approx(EXPECTED)
    with pytest.raises(RefusedError, match="target: column_2"):
        run({"path": both}, {"m": {"path": said}})
    bare = [[tag[2:] or tag for tag in row] for row in SAID]
    for columns, fix in (((SAID, TRUE), "column_2"), ((TRUE, bare), "column_3")):
        with pytest.raises(RefusedError, match=f"repeats the truth.*prediction: {fix}"):
            run({"path": gold}, {"m": {"path": conll(tmp_path / "odd.conll", WORDS, *columns)}})
    with pytest.raises(RefusedError, match="both the truth and a prediction"):
        run({"path": said}, {"m": {"path": said}})


@pytest.mark.parametrize(
    ("words", "tags", "message"),
    [
        (
            [*WORDS[:2], ["Rain"], WORDS[3]],
            [*SAID[:2], ["O"], SAID[3]],
            "said.conll, line 10: this sentence has 1 token",
        ),
        (WORDS[:3], SAID[:3], "has 3 sentences.*gold.conll, line 13"),
        (WORDS, [*SAID[:3], ["B-LOC", "0", "O"]], "said.conll, line 14: '0'"),
        ([[word[::-1] for word in row] for row in WORDS], SAID, "said.conll, line 2: this token and most others"),
    ],
)
def test_conll_files_that_do_not_fit(tmp_path, words, tags, message):
    gold, said = conll(tmp_path / "gold.conll", WORDS, TRUE), conll(tmp_path / "said.conll", words, tags)
    with pytest.raises(RefusedError, match=message):
        run({"path": gold}, {"m": {"path": said}})


@pytest.mark.parametrize(
    ("true", "said", "message"),
    [
        (TRUE, [*SAID[:3], ["O"]], "line 4.*has 1 tag, but the truth has 3"),
        (TRUE, [[]] * 4, "line 1.*has 0 tags"),
        (TRUE, [*SAID[:3], ["O", "X", "O"]], "line 4.*'X', which is no tag"),
        (TRUE, [*SAID[:3], ["O", -100, "O"]], "line 4.*-100"),
        (TRUE, [*SAID[:3], ["O", "B-loc", "O"]], "differ only in letter case"),
        (TRUE, SAID_OFFSETS, "tags of tokens and the other character offsets"),
        (TRUE_OFFSETS, [*SAID_OFFSETS[:3], [[4, 4, "X"]]], "line 4.*from 4 to 4"),
        (TRUE * 5, [[tag.replace("-", "-NE_") for tag in row] for row in SAID * 5], "labels: {NE_LOC"),
        (TRUE, [[tag.replace("PER", "PERSON") for tag in row] for row in SAID], "labels: {PERSON: PER}"),
        ([["PER", "O"]], [["PER", "O"]], "labels: {PER: I-PER}"),
        (["B-X", "I-X", "O"], ["B-X", "O", "O"], "is one tag"),
    ],
)
def test_columns_that_do_not_fit(tmp_path, true, said, message):
    with pytest.raises(RefusedError, match=message):
        run({"path": lines(tmp_path / "d.jsonl", true=true, said=said), "target": "true", "task": "spans"})


def test_labels_rename_and_classes_choose():
    said = [[tag.replace("LOC", "GPE") for tag in row] for row in SAID]
    dataset = {"target": "true", "labels": {"GPE": "LOC"}, "classes": ["LOC"]}
    assert values(run(dataset, data={"true": TRUE, "said": said}))["f1"] == pytest.approx(0.8)


def test_labels_that_only_look_like_tags_stay_sets():
    cells = [["B-cell", "T-cell"], ["T-cell"], ["B-cell"]]
    assert run({"target": "true"}, data={"true": cells, "said": cells}, metrics=["f1"]).tasks[0].kind == "multilabel"


@pytest.mark.parametrize("examples", [True, None])
def test_the_page_divides_the_mistakes_and_shows_text_only_when_allowed(examples):
    data = {"true": TRUE, "said": SAID, "words": WORDS}
    results = run({"target": "true", "text": "words"}, data=data, report={"examples": examples} if examples else {})
    sections = {one.name: one.data for one in results.sections}
    assert sections["span_mistakes"]["models"]["m"]["all"] == [5, 2, 1, 1, 1, 1]
    first = next(one for one in sections["marked_spans"]["models"]["m"] if one["id"] == "1")
    marked = [piece[0] for piece in first["truth"] if isinstance(piece, list)]
    assert marked == (["Ada Byron", "Kent"] if examples else ["0:2", "3:4"])
    assert ("Byron" in json.dumps(sections)) == bool(examples)
