"""Generated text, from the files to the page."""

import random

import jiwer
import polars as pl
import pytest
from sacrebleu import corpus_bleu, corpus_chrf

import evalreport
from evalreport import RefusedError
from evalreport.kinds.grades.marking import marked
from evalreport.report.page import render_page
from tests.text.conftest import section, values

TEXT, REPLY, LINES = {"task": "text", "target": "y"}, {"m": {"prediction": "reply"}}, {"read": {"lines": True}}
ACCEPTED = [["Oslo", "City of Oslo"], ["USA", 'the "United" States'], ["4", "four"]]
REPLIES = ["oslo.", "The United States", "five"]


def rows(references, replies=REPLIES):
    return [{"y": y, "reply": reply} for y, reply in zip(references, replies, strict=True)]


def as_csv(references):
    return pl.DataFrame(rows(references)).write_csv()


@pytest.mark.parametrize(
    ("files", "dataset"),
    [
        ({"d.jsonl": rows(ACCEPTED)}, TEXT),
        ({"d.jsonl": rows(ACCEPTED)}, {"target": "y"}),
        ({"d.jsonl": rows(["Oslo", ACCEPTED[1], 4])}, TEXT),
        ({"d.jsonl": rows([{"answer_start": [1, 2], "text": own} for own in ACCEPTED])}, TEXT),
        ({"d.jsonl": rows([[{"text": one, "answer_start": 3} for one in own] for own in ACCEPTED])}, TEXT),
        ({"d.csv": as_csv(map(repr, ACCEPTED))}, TEXT),
        ({"d.csv": as_csv([repr(tuple(ACCEPTED[0])), repr(set(ACCEPTED[1])), "('4',)"])}, TEXT),
        ({"d.jsonl": rows(ACCEPTED, [[reply] for reply in REPLIES])}, TEXT),
        (
            {"d.csv": "a,b,reply\nOslo,,oslo.\nUSA,United States,The United States\n4,four,five\n"},
            TEXT | {"target": ["a", "b"]},
        ),
        (
            {"d.jsonl": rows([[f"So: {one}" for one in own] + ["none"] for own in ACCEPTED])},
            TEXT | {"extract": "So:(.*)"},
        ),
    ],
)
def test_any_of_several_answers_is_right(run, files, dataset):
    found = values(run(files, dataset, REPLY))
    assert list(found) == ["exact_match", "token_f1"]
    assert found["exact_match"] == pytest.approx(2 / 3)


def test_a_list_is_one_text_where_the_replies_are_lists(run):
    results = run({"d.csv": 'y,reply\n"[1, 2]","[1, 2]"\n"[3, 4]",[3]\n'}, TEXT, REPLY, ["exact_match"])
    assert values(results) == {"exact_match": 0.5}


@pytest.mark.parametrize(
    ("references", "replies", "wer"),
    [
        (["x y", "z"], [["x y"], ["z"]], 0),
        (["x", '["a", "b"]', "z"], ["x", '["a", "b"]', "z"], 0),
        ([["w x y z", ""], ["c"]], ["q", "c"], 0.8),
    ],
)
def test_lists_among_the_texts(run, references, replies, wer):
    assert values(run({"d.jsonl": rows(references, replies)}, TEXT, REPLY, ["wer"])) == {"wer": wer}


@pytest.mark.parametrize(("reply", "cause"), [({"content": "a"}, "`reply.content`"), (["a", "b"], "several replies")])
def test_a_reply_that_is_not_one_text_is_refused(run, reply, cause):
    with pytest.raises(RefusedError, match=cause):
        run({"d.jsonl": rows(["a"], [reply])}, TEXT, REPLY)


def test_numbers_as_models_write_them(run):
    said = [r"$\boxed{1{,}500}$", "1 500", '"1500",', r"\frac{3000}{2}", "1 5"]
    assert values(run({"d.jsonl": rows(["1500"] * 5, said)}, TEXT, REPLY)) == {"numeric_match": 0.8}


def test_files_of_lines_are_several_references_or_the_parts_of_one(run):
    files = {"a.txt": "a b\nc d\n", "b.txt": "x\ny\n", "out.txt": "x\nc e\n", "all.txt": "a b\nc d\nx\nz\n"}
    for name, wer in (("out.txt", 1 / 3), ("all.txt", 1 / 6)):
        results = run(
            files, LINES | {"path": ["a.txt", "b.txt"], "task": "text"}, {"m": {"path": name, **LINES}}, ["wer"]
        )
        assert values(results) == {"wer": wer}


def test_an_empty_reply_is_scored_and_an_empty_reference_is_missing(run):
    files = {"d.csv": "y,reply\na b c d,a b c d\ne f g h,\nNone,None\n"}
    assert values(run(files, TEXT, REPLY, ["wer", "answer_rate"])) == pytest.approx(
        {"wer": 4 / 9, "answer_rate": 2 / 3}
    )
    with pytest.raises(RefusedError, match=r"line 3.*'y' is missing"):
        run({"d.csv": "y,reply\na,a\n,b\n"}, TEXT, REPLY)


def test_an_error_rate_and_its_interval_may_pass_one(run):
    results = run({"d.jsonl": rows(["a", "b"] * 20, ["x y z", "b"] * 20)}, TEXT, REPLY, ["wer"])
    assert 1 < values(results, "low")["wer"] < values(results)["wer"] == 1.5 < values(results, "high")["wer"]


def test_numbers_inside_both_texts(run):
    files = {
        "d.jsonl": rows(
            ["Add.\n#### 1,450", "#### 7", "#### 15", "#### 3"], ["12\n#### 1450.", "#### $7.00", "#### 1.5", "Hm"]
        )
    }
    pattern = {"extract": "#### *(.+)"}
    found = values(run(files, TEXT | pattern, {"m": REPLY["m"] | pattern}))
    assert found == {"numeric_match": 0.5, "answer_rate": 0.75}
    with pytest.raises(RefusedError, match=r"line 1.*`extract`"):
        run(files, TEXT | {"extract": "^####(.+)"}, REPLY)


@pytest.mark.parametrize(
    ("task", "metric", "value"), [("classification", "accuracy", 0.75), ("regression", "mae", 0.25)]
)
def test_a_dataset_extracts_its_target_in_any_kind(run, task, metric, value):
    files = {"d.jsonl": rows(["so 1", "so 2", "thus 1", "so 2"], [1, 2, 2, 2])}
    assert values(run(files, {"task": task, "target": "y", "extract": r"\d"}, REPLY, [metric]))[metric] == value


def test_files_of_lines_keep_their_empty_lines_and_must_pair(run):
    files = {"ref.txt": "a b c\n\nd e f\n", "out.txt": "a b c\nx\n\n", "short.txt": "a b c\nd e f\n"}
    assert values(run(files, LINES, {"m": {"path": "out.txt", **LINES}}, ["wer"])) == {"wer": 4 / 6}
    with pytest.raises(RefusedError, match=r"short.txt has 2 rows and ref.txt has 3.*empty line counts"):
        run(files, LINES | {"task": "text"}, {"m": {"path": "short.txt", **LINES}})


def test_sentences_that_never_recur_are_references(run):
    sentences = [f"This is what the speaker said in clip {number} of the talk." for number in range(60)]
    assert values(run({"d.jsonl": rows(sentences, sentences)}, {"target": "y"}, REPLY))["bleu"] == pytest.approx(100)


def test_chinese_gets_its_own_tokenizer(run):
    wanted, said = ["今天的天气非常好，我们去公园散步。"], ["今天的天气很好，我们去公园散步。"]
    results = run({"d.jsonl": rows(wanted, said)}, TEXT, REPLY, ["bleu"])
    assert values(results)["bleu"] == pytest.approx(corpus_bleu(said, [wanted], tokenize="zh").score)
    assert "tok:zh" in render_page(results)


def test_a_whole_transcript_in_one_cell(run):
    chance = random.Random(0)
    wanted = [f"w{chance.randrange(3000)}" for _ in range(10_000)]
    wanted, said = " ".join(wanted), " ".join(word for word in wanted if chance.random() < 0.9)
    results = run(
        {"d.csv": f"y,reply\n{wanted},{said}\n"}, TEXT, REPLY, ["wer", "cer", "bleu"], report={"examples": True}
    )
    expected = {
        "wer": jiwer.wer(wanted, said),
        "cer": 1 - len(said) / len(wanted),
        "bleu": corpus_bleu([said], [[wanted]]).score,
    }
    assert values(results) == pytest.approx(expected)
    assert len(str(section(results, "worst_replies"))) < 5000


def test_a_function_replies(run):
    files = {
        "d.csv": "q,y\n2+2,4\n3+4,7\n5+5,11\n1,0\n",
        "asking.py": "def ask(qs):\n    return [f'So {eval(q)}.' if '+' in q else None for q in qs]\n",
    }
    models = {"m": {"function": "asking.ask", "input": {"column": "q"}, "extract": r"So (.*)"}}
    assert values(run(files, TEXT, models, plugins=["asking.py"])) == {"numeric_match": 0.5, "answer_rate": 0.75}


def compared(**report):
    frame = pl.DataFrame(
        {
            "id": [f"q{n}" for n in range(12)] * 2,
            "prompt": ["old"] * 12 + ["new"] * 12,
            "y": [f"call secret{n} now" for n in range(12)] * 2,
            "reply": [f"dial secret{n} now" for n in range(11)]
            + ["call secret11 now"]
            + [f"call secret{n} now" for n in range(11)]
            + ["call <i>nobody now"],
        }
    )
    models = {"m": {"by": "prompt", "prediction": "reply"}}
    config = {
        "datasets": {"d": TEXT | {"id": "id"}},
        "models": models,
        "metrics": ["exact_match", "wer"],
        "report": report,
    }
    return evalreport.evaluate(config, {"d": frame})


def test_the_page_tells_what_was_fixed_and_keeps_the_texts_private():
    results = compared()
    [pair] = section(results, "changes")["pairs"]
    assert (pair["model"], pair["better"], pair["worse"], pair["same"]) == ("m[prompt=old]", 1, 11, 0)
    words = section(results, "substitutions")["models"]
    assert words["m[prompt=old]"]["substitutions"] == {"total": 11, "words": [["call", "dial", 11]]}
    assert words["m[prompt=new]"]["substitutions"] == {"total": 1, "words": []}
    assert "secret" not in render_page(results) and "secret" not in str(results.sections)


def test_the_page_marks_where_two_replies_differ():
    page = render_page(compared(examples=True))
    assert "<mark>dial</mark> secret" in page and "call <mark>&lt;i&gt;nobody</mark> now" in page


def test_marks_keep_a_late_difference_of_long_texts():
    start = "and so on " * 200
    first, second = marked(start + "big red cats sat", start + "dogs sat")
    assert [piece for piece, differs in first + second if differs] == ["big red cats", "dogs"]
    assert sum(len(piece) for piece, _ in first) < 200


@pytest.mark.parametrize(
    ("references", "replies", "share"),
    [
        (["1.5", "0.125", "125", "1234.5", "1,450"], ["1,5", "0,125", "0,125", "1 234,50 €", "1450"], 0.8),
        (["1,5", "1,250", "1,125", "2.000", "3,500"], ["1.5", "1,25", "1.125", "2000", "3500"], 0.8),
    ],
)
def test_decimal_commas(run, references, replies, share):
    assert values(run({"d.jsonl": rows(references, replies)}, TEXT, REPLY)) == {"numeric_match": share}


@pytest.mark.parametrize("cell", ["[a, b]", "[a b]"])
def test_references_in_a_list_without_quotes_are_refused(run, cell):
    files = {"d.jsonl": rows([cell, "[c]"], ["b", "c"])}
    with pytest.raises(RefusedError, match=r"line 1.*without quotes.*`extract"):
        run(files, TEXT, REPLY)
    assert values(run(files, TEXT | {"extract": r"\[(.*)\]"}, REPLY, ["wer"])) == {"wer": 1 / 3}


@pytest.mark.parametrize("text", ['{"q2": "b", "q1": "x"}', '{\n "q2": "b",\n "q1": "x"\n}'])
def test_squads_predictions_are_a_models_file(run, text):
    files, model = {"d.csv": "id,y\nq1,c\nq2,b\n", "p.json": text}, REPLY["m"] | {"path": "p.json"}
    assert values(run(files, TEXT | {"id": "id"}, {"m": model}, ["exact_match"])) == {"exact_match": 0.5}


def test_chrf_with_words_has_its_usual_name(run):
    found = values(run({"d.csv": "y,reply\nthe cat sat,a cat sat\n"}, TEXT, REPLY, ["chrf++"]))
    assert found == {"chrf++": pytest.approx(corpus_chrf(["a cat sat"], [["the cat sat"]], word_order=2).score)}
