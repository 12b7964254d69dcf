"""Every form of the same judgments and lists gives the same values, and what cannot be right is refused."""

import gzip
import io
import json

import polars as pl
import pytest

from evalreport import RefusedError
from evalreport.data.tables.file import DiskFile
from evalreport.kinds.retrieval.reading.formats import recognise
from tests.retrieval.runs import as_csv, as_qrels, as_run, rows, values

QRELS = {"7": {"10": 1, "11": 1}, "007": {"12": 1}, "8": {"13": 1}}
RUN = {"7": {"19": 3.0, "10": 2.0, "11": 1.0}, "007": {"12": 0.5}}
EXPECTED = {"map": ((1 / 2 + 2 / 3) / 2 + 1) / 3, "mrr": 0.5, "answer_rate": 2 / 3}
TREC_QRELS, TREC_RUN = as_qrels(QRELS), as_run(RUN)
LONG = {"id": "q", "item": "doc", "target": "grade"}
LISTS = {"task": "retrieval", "id": "q", "target": "cell"}


def parquet(frame):
    frame.write_parquet(written := io.BytesIO())
    return written.getvalue()


def cells(nested, write):
    return pl.DataFrame({"q": list(nested), "cell": [write(items) for items in nested.values()]})


def jsonl(nested, write):
    return "".join(json.dumps({"q": query, "cell": write(items)}) + "\n" for query, items in nested.items())


JUDGMENTS = {
    "gzip": ("qrels.gz", gzip.compress(TREC_QRELS.encode()), {}),
    "windows": ("qrels.txt", "\ufeff" + TREC_QRELS.replace("\n", "\r\n").replace(" 0 ", "\tQ0\t"), {}),
    "named": ("qrels.tsv", TREC_QRELS.replace(" ", "\t"), {"task": "retrieval", "id": "topic"}),
    "joined twice": ("qrels", TREC_QRELS * 2, {}),
    "beir": ("test.tsv", as_csv(QRELS, "query-id,corpus-id,score").replace(",", "\t"), {}),
    "nested": ("qrels.json", json.dumps(QRELS, indent=1), {}),
    "nested lists": ("qrels.json", json.dumps({query: list(items) for query, items in QRELS.items()}), {}),
    "long": ("d.csv", as_csv(QRELS, "q,doc,grade"), LONG),
    "marks": ("d.csv", as_csv(QRELS, "q,doc,grade").replace(",1\n", ",TRUE\n") + "8,12,FALSE\n", LONG),
    "implicit": ("d.csv", as_csv(QRELS, "q,doc,when"), {"id": "q", "item": "doc"}),
    "filtered": ("d.csv", as_csv({"9": {"10": 0}} | QRELS, "q,doc,grade"), LONG | {"filter": "grade > 0"}),
    "lists": ("d.jsonl", jsonl(QRELS, list) + '{"q": 9, "cell": null}\n', LISTS),
    "tuples": ("d.csv", cells(QRELS, lambda items: str(tuple(items))).write_csv() + "9,NA\n", LISTS),
    "maps": ("d.jsonl", jsonl(QRELS, dict), LISTS),
    "structs": ("d.parquet", parquet(pl.from_dicts([{"q": q, "cell": c} for q, c in QRELS.items()])), LISTS),
    "sets": ("d.csv", cells(QRELS, lambda items: str(set(items))).write_csv(), LISTS),
    "separated": ("d.csv", cells(QRELS, "|".join).write_csv(), LISTS | {"label_separator": "|"}),
}
FRAME = pl.DataFrame(rows(RUN), ["qid", "docno", "s"], orient="row")
RUNS = {
    "gzip": ("run.gz", gzip.compress(TREC_RUN.encode()), {}),
    "untidy": ("run.txt", "# made today\n\n " + TREC_RUN.replace(" ", " \t ").replace("\n", " \n\n").rstrip(), {}),
    "by rank": ("run", TREC_RUN.replace(".0 ", "e-99 "), {"rank": "rank"}),
    "nested": ("run.json", json.dumps(RUN | {"8": {}}), {}),
    "usual names": ("run.csv", FRAME.reverse().write_csv(), {"score": "s"}),
    "floats": ("run.parquet", parquet(FRAME.cast({"docno": pl.Float64})), {"score": "s"}),
    "floats as text": ("run.csv", FRAME.cast({"docno": pl.Float64}).write_csv(), {"score": "s"}),
    "own names": ("run.csv", as_csv(RUN, "u,p,s"), {"id": "u", "item": "p", "score": "s"}),
    "no header": (
        "run.tsv",
        "7\t19\t1\n7\t10\t2\n7\t11\t3\n007\t12\t1\n",
        {"rank": "at", "read": {"header": ["qid", "pid", "at"]}},
    ),
    **{
        name: (file, content, {"id": "q", "prediction": "cell"})
        for name, (file, content) in {
            "lists": ("run.jsonl", jsonl(RUN, list)),
            "numbers": ("run.parquet", parquet(cells(RUN, lambda items: list(map(int, items))))),
            "maps": ("run.jsonl", jsonl(RUN, lambda items: dict(reversed(items.items())))),
            "hits": ("run.jsonl", jsonl(RUN, lambda items: [{"corpus_id": item, "score": 0} for item in items])),
            "pairs": ("run.csv", cells(RUN, lambda items: str(list(items.items()))).write_csv()),
            "python": ("run.csv", cells(RUN, lambda items: str(list(items))).write_csv()),
            "numpy": ("run.csv", cells(RUN, lambda items: str(list(items)).replace(",", "")).write_csv()),
            "postgres": ("run.csv", cells(RUN, lambda items: "{" + ",".join(items) + "}").write_csv()),
        }.items()
    },
}


@pytest.mark.parametrize("form", JUDGMENTS)
def test_forms_of_judgments(evaluate, form):
    name, content, keys = JUDGMENTS[form]
    results = evaluate({name: content, "run": TREC_RUN}, {"path": name} | keys, {"m": {"path": "run"}}, ["map", "mrr"])
    assert values(results) == pytest.approx(EXPECTED)


@pytest.mark.parametrize("form", RUNS)
def test_forms_of_runs(evaluate, form):
    name, content, keys = RUNS[form]
    files = {"qrels": TREC_QRELS, name: content}
    assert values(evaluate(files, {"path": "qrels"}, {"m": {"path": name} | keys}, ["map", "mrr"])) == pytest.approx(
        EXPECTED
    )


def test_by_makes_a_model_of_each_value_with_its_measures(evaluate):
    table = pl.concat([FRAME.with_columns(k=10, ms=5), FRAME.with_columns(-pl.col("s"), k=2, ms=7)]).sort("docno")
    files = {
        "qrels": TREC_QRELS,
        "run.csv": table.write_csv(),
        "run": TREC_RUN + as_run({"8": {"13": 1}, "7": {"1": 1}}, "new"),
    }
    models = {"t": {"path": "run", "by": "tag"}, "m": {"path": "run.csv", "score": "s", "by": "k", "measures": "ms"}}
    results = evaluate(files, {"path": "qrels"}, models, ["mrr"])
    found = {model.name: values(results, model.name) for model in results.tasks[0].models}
    assert [(name, one["mrr"], one["mean_ms"]) for name, one in found.items()] == [
        ("t[tag=new]", pytest.approx(1 / 3), None),
        ("t[tag=tag]", 0.5, None),
        ("m[k=2]", pytest.approx(2 / 3), 7),
        ("m[k=10]", 0.5, 5),
    ]


@pytest.mark.parametrize("item", [{}, {"item": "doc"}])
def test_scores_and_ranks_on_the_datasets_own_rows(evaluate, item):
    files = {"d.csv": "q,doc,grade,p,at\n1,a,0,.9,\n2,a,1,.5,2\n1,b,2,.1,1\n2,b,0,.4,1\n"}
    dataset = {"path": "d.csv", "task": "retrieval", "id": "q", "target": "grade"} | item
    results = evaluate(files, dataset, {"p": {"score": "p"}, "at": {"rank": "at"}}, ["mrr", "precision"])
    assert values(results, "p") == {"mrr": 0.75, "precision": 0.5}
    assert values(results, "at") == {"mrr": 0.75, "precision": 0.75}


@pytest.mark.parametrize("reply", ["list(RUN[text])", "RUN[text]", "[{'id': item} for item in RUN[text]]"])
def test_a_function_is_given_the_text_from_a_table_of_queries(evaluate, reply):
    lists = {"seven": RUN["7"], "bond": RUN["007"], "eight": {}}
    queries = [("8", "eight", "b"), ("5", "unjudged", "b"), ("007", "bond", "a"), ("7", "seven", "a")]
    files = {
        "qrels": TREC_QRELS,
        "queries.jsonl": "".join(
            json.dumps({"_id": q, "text": t, "metadata": {"of": of}}) + "\n" for q, t, of in queries
        ),
        "engine.py": f"RUN = {lists}\ndef search(texts):\n    return [{reply} for text in texts]\n",
    }
    dataset = {"path": "qrels", "queries": "queries.jsonl", "slices": ["metadata.of"]}
    models = {"m": {"function": "engine.search", "input": {"column": "text"}}}
    results = evaluate(files, dataset, models, ["map", "mrr"], plugins=["engine.py"])
    assert values(results) == pytest.approx(EXPECTED)
    assert results.metrics.filter(metric="mrr", slice="metadata.of=a")["value"].item() == 0.75


def test_a_filter_on_the_queries_leaves_the_others_out_in_silence(evaluate):
    files = {"qrels": TREC_QRELS, "run": TREC_RUN, "q.csv": "qid,part\n7,test\n007,test\n8,train\n"}
    dataset = {"path": "qrels", "queries": "q.csv", "filter": "part = 'test'"}
    results = evaluate(files, dataset, {"m": {"path": "run"}}, ["mrr"])
    assert (values(results), results.warnings) == ({"mrr": 0.75}, ())


def test_queries_without_judgments_or_lists_are_counted(evaluate):
    files = {"qrels": TREC_QRELS, "run": TREC_RUN + as_run({"x": {"10": 1}, "y": {"10": 1}})}
    assert evaluate(files, {"path": "qrels"}, {"m": {"path": "run"}}).warnings == (
        "On d, model 'm' lists nothing for 1 of the 3 queries, and scores 0 there.",
        "On d, 2 queries without judgments are left out.",
    )


@pytest.mark.parametrize("name", ["d.jsonl", "d.parquet"])
def test_an_empty_list_has_nothing_relevant_and_an_empty_cell_no_judgments(evaluate, name):
    frame = pl.DataFrame({"q": [1, 2, 3], "cell": [["a"], [], None], "got": [["a"]] * 3})
    files = {"d.jsonl": frame.write_ndjson(), "d.parquet": parquet(frame)}
    results = evaluate(files, {"path": name} | LISTS, {"m": {"prediction": "got"}}, ["mrr", "ndcg", "bpref"])
    assert values(results) == {"mrr": 0.5, "ndcg": 0.5, "bpref": 0.5}
    assert results.warnings == ("On d, 1 query without judgments is left out.",)


@pytest.mark.parametrize(("score", "cause"), [("rank", "write `rank: rank`"), ("other", "is a TREC run")])
def test_a_score_that_would_be_misread_is_refused(evaluate, score, cause):
    with pytest.raises(RefusedError, match=cause):
        evaluate({"qrels": TREC_QRELS, "run": TREC_RUN}, {"path": "qrels"}, {"m": {"path": "run", "score": score}})


def test_a_point_and_a_zero_set_an_id_apart_only_among_trecs_files(evaluate):
    run = {"1.0": {"2": 2, "2.0": 1}}
    files = {"qrels": as_qrels({"1.0": {"2.0": 1}}), "run": as_run(run), "r.csv": as_csv(run, "qid,docno,s")}
    for model, mrr in (({"path": "run"}, 0.5), ({"path": "r.csv", "score": "s"}, 1)):
        assert values(evaluate(files, {"path": "qrels"}, {"m": model}, ["mrr"])) == {"mrr": mrr}


def test_a_model_that_misses_with_known_items_scores_0_aloud(evaluate):
    files = {"qrels": TREC_QRELS, "run": as_run({"7": {"12": 1}, "007": {"13": 1}, "8": {"10": 1}})}
    [warning] = evaluate(files, {"path": "qrels"}, {"m": {"path": "run"}}, ["mrr"]).warnings
    assert warning.endswith("It scores 0 on every query.")


@pytest.mark.parametrize(
    ("qrels", "run", "words"),
    [
        (TREC_RUN, TREC_QRELS, "qrels is a TREC run, which belongs in a model's `path`"),
        (TREC_QRELS, TREC_QRELS, "run has the four fields of TREC judgments"),
        (TREC_QRELS, "q7 Q0 10 1 1 t\n", "no query of run matches .* start 'q7', .* start '7', '007', '8'"),
        (TREC_QRELS, "7 Q0 D10 1 1 t\n", "no item of the model 'm' matches a judgment. Its ids start 'D10'"),
        (TREC_QRELS, TREC_RUN + "8 Q0 my doc 1 1 t\n", "run, line 5: this line has 7 fields"),
        (TREC_QRELS, TREC_RUN + "8 Q0 13 1 1", "run, line 5: this line has 5 fields"),
        (TREC_QRELS, TREC_RUN + "8 Q0 13 1 nan t\n", "run, line 5: the score 'nan' is not a number"),
        (TREC_QRELS, TREC_RUN + as_run(RUN, "new"), "several runs .* 'tag', 'new'. Set `by: tag`"),
        (TREC_QRELS, "qid,docno,s\n7,10,1\n", "needs `score`, `rank` or `prediction`, to name one of 'qid'"),
        (TREC_QRELS, json.dumps(RUN)[:-1], "run, line 1: not valid JSON"),
        (TREC_QRELS, '{"7": {"10": 1, "11": NaN}}', "the query '7' is neither a list of ids"),
        (TREC_QRELS, '{"7": {"10": null}}', "whose number is null"),
        ("q iter doc rel\n" + TREC_QRELS, TREC_RUN, "needs `item`.* no header"),
        (TREC_QRELS + "8 0 13 2\n", TREC_RUN, "the item '13' has several grades for the query '8'"),
        (TREC_QRELS + "8 0 14 high\n", TREC_RUN, "qrels, line 5: the grade 'high' is not a number"),
        (TREC_QRELS.replace(" 1\n", " 0.5\n"), TREC_RUN, "nothing is relevant: the highest grade is 0.5"),
        (json.dumps(RUN | {"9": {"10": 0.123}}), json.dumps(QRELS), "look like scores"),
    ],
)
def test_bad_files_are_refused_with_the_cause(evaluate, qrels, run, words):
    with pytest.raises(RefusedError, match=words):
        evaluate({"qrels": qrels, "run": run}, {"path": "qrels"}, {"m": {"path": "run"}})


@pytest.mark.parametrize(
    ("table", "dataset", "model", "words"),
    [
        ("q,doc,grade,p\n1,a,1,\n", LONG, {"score": "p"}, "line 2: the value of 'p' is missing.* `missing: drop`"),
        ("q,doc,grade,p\n1,a,1,1\n,b,1,1\n", LONG, {"score": "p"}, "line 3: the value of 'q' is missing"),
        ("q,doc,grade\n1,a,1\n", LONG, {"score": "grade"}, "compared with itself"),
        ("q,doc,p\n1,a,1\n", LONG | {"target": None}, {"score": "p"}, "needs a `target` of grades"),
        ("q,doc,grade,p\n1,a,1,1\n1,b,1,2\n", LONG | {"slices": ["p"]}, {"score": "p"}, "several values for the query"),
        ("q,cell,got\n1,1,[1]\n1,2,[1]\n", LISTS, {"prediction": "got"}, "line 3: .* comes again.* under `item`"),
        ("q,cell,got\n1,a|b,a\n", LISTS, {"prediction": "got"}, "one id or several.* `label_separator`"),
        ("q,cell,got\n1,a,['a' 'b\n", LISTS, {"prediction": "got"}, "line 2: the value of 'got' is neither a list"),
        ("q,cell,got\n1,[0 1 0],[2 1 0]\n", LISTS, {"prediction": "got"}, "repeat a few small numbers"),
        ("q,cell,got\n1,\"[{'id': 1, 'mark': 0}]\",[1]\n", LISTS, {"prediction": "got"}, "needs one of the names"),
        ("q,doc,a,p\n1,a,0,1\n", LONG | {"target": ["a", "p"]}, {"score": "p"}, "`target` is one column"),
        ("q,doc,grade,p\n1,a,1,1\n", LONG, {"score": "p", "threshold": 1}, "`threshold` has no effect"),
        ("q,doc,grade,p,kind\n1,a,1,1,x\n", LONG | {"slices": ["knd"]}, {"score": "p"}, "Did you mean 'kind'"),
        ("q,cell,got\n1,1,[1 2 ... 9]\n", LISTS, {"prediction": "got"}, "is neither a list"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(evaluate, table, dataset, model, words):
    with pytest.raises(RefusedError, match=words):
        evaluate({"d.csv": table}, {"path": "d.csv"} | dataset, {"m": model})


def test_judgments_beyond_the_memory_are_refused(evaluate):
    files = {"qrels": as_qrels({"7": dict.fromkeys(range(20_000), 1)}), "run": TREC_RUN}
    with pytest.raises(RefusedError, match=r"judgments are held in memory.* `engine\.memory`"):
        evaluate(files, {"path": "qrels"}, {"m": {"path": "run"}}, engine={"memory": "1MB"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TREC_QRELS, "judgments"),
        (TREC_RUN, "run"),
        (json.dumps(RUN), "nested"),
        ("a b c d\n1 0 2 3\n", None),
        ("", None),
    ],
)
def test_files_are_recognised_by_their_first_line(tmp_path, text, expected):
    (tmp_path / "file").write_text(text)
    assert recognise(DiskFile("file", tmp_path / "file")) == expected


def test_bare_ids_between_spaces_need_the_separator(evaluate):
    files, model = {"d.csv": "q,cell,got\n1,[b],[a b]\n"}, {"m": {"prediction": "got"}}
    with pytest.raises(RefusedError, match=r"one id or several.* `label_separator`"):
        evaluate(files, {"path": "d.csv"} | LISTS, model)
    assert values(evaluate(files, {"path": "d.csv", "label_separator": " "} | LISTS, model))["mrr"] == 0.5
    spark = {"d.csv": 'q,cell,got\n1,"[a b, c]","[a, a b]"\n2,[a b],[a b]\n'}
    assert values(evaluate(spark, {"path": "d.csv"} | LISTS, model))["mrr"] == 0.75


def test_dropped_rows_are_counted(evaluate):
    files = {"d.csv": "q,doc,grade,p\n1,a,1,1\n1,b,0,\n,c,1,\n"}
    warnings = " ".join(evaluate(files, {"path": "d.csv", "missing": "drop"} | LONG, {"m": {"score": "p"}}).warnings)
    assert "1 row of d.csv out of the judgments" in warnings and "2 rows of d.csv out of model 'm'" in warnings
