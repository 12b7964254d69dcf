"""What the engine and the page make of retrieval."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalreport
from evalreport.report.page import render_page
from tests.report.pages import text
from tests.retrieval.runs import as_qrels, as_run

QUERIES = 200


def run_with(rank_of):
    """The relevant document of each query is at that rank, among ten."""
    return {
        f"secret{query}": {f"hit{query}" if at == rank_of(query) else f"miss{at}": -at for at in range(1, 11)}
        for query in range(QUERIES)
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`new` finds the document first, but misses it for the first 60 queries, which are long. `old` has it third."""
    folder = tmp_path_factory.mktemp("search")
    qrels = {f"secret{query}": {f"hit{query}": 1, "miss1": 0} for query in range(QUERIES)}
    (folder / "qrels").write_text(as_qrels(qrels))
    (folder / "old").write_text(as_run(run_with(lambda query: 3)))
    (folder / "new").write_text(as_run(run_with(lambda query: int(query >= 60))))
    queries = [(f"secret{query}", f"words{query}", "long" if query < 60 else "short") for query in range(QUERIES)]
    pl.DataFrame(queries, ["qid", "text", "length"], orient="row").write_csv(folder / "queries.csv")
    return folder


def config(folder, models=("old", "new"), **top):
    dataset = {"path": str(folder / "qrels"), "queries": str(folder / "queries.csv"), "slices": ["length"]}
    return {"datasets": {"d": dataset}, "models": {name: {"path": str(folder / name)} for name in models}, **top}


@pytest.fixture(scope="module")
def results(folder):
    analyses = ["fairness", "weak_slices"]
    return evalreport.evaluate(config(folder, analyses=analyses, export={"rows": str(folder / "rows.parquet")}))


def section(results, name):
    return next(one.data for one in results.sections if one.name == name)


def test_the_verdict_and_the_analyses_count_queries(results):
    assert results.verdicts[0].headline.startswith("new is best on nDCG@10 with 0.700, ahead of old by 0.200")
    for rows in (results.slices, results.analyses["weak_slices"]):
        flagged = rows.filter("flagged", metric="ndcg@10")
        assert (flagged["model"].to_list(), "long" in flagged["slice"].item()) == (["new"], True)
    assert results.analyses["fairness"].filter("flagged").select("model", "difference").rows() == [("new", -1)]


def test_the_export_has_each_querys_ndcg(results, folder):
    rows = pl.read_parquet(folder / "rows.parquet").filter(model="old", id="secret7").row(0, named=True)
    assert (rows["truth"], rows["prediction"][:3], rows["score"]) == (["hit7"], ["miss1", "miss2", "hit7"], 0.5)


def test_the_sections_hold_wins_depths_and_unjudged_shares(results):
    [pair] = section(results, "queries")["pairs"]
    assert (pair["model"], {at - 10: count for at, count in enumerate(pair["counts"]) if count}) == (
        "new",
        {-5: 60, 5: 140},
    )
    assert all(row["values"] == [0, 0.5] and int(row["id"]) <= 60 for row in pair["rows"])
    assert pair["rows"][0]["lists"][1][:3] == [[1, 0, None], [2, None, None], [3, 1, None]]
    assert section(results, "cutoffs")["models"]["old"]["recall"] == [0, 0, 1, 1, 1]
    assert section(results, "unjudged")["models"]["old"]["unjudged"] == [0, 0.5, 0.3333, 0.6, 0.8]
    assert "new beats old on 140 queries, loses on 60 and ties on 0" in text(render_page(results))


@pytest.mark.parametrize(
    ("examples", "shown"), [(None, []), (True, ["secret", "words", "miss1"]), (["text", "item"], ["words", "miss1"])]
)
def test_ids_and_texts_are_shown_only_when_asked_for(folder, examples, shown):
    report = {"sections": ["queries"], "examples": examples}
    results = evalreport.evaluate(config(folder, ["new"], report=report, uncertainty=False))
    saved = json.dumps(section(results, "queries"))
    assert [word for word in ("secret", "words", "miss1") if word in saved] == shown
    assert ("Query number" in render_page(results)) == ("secret" not in shown)


def test_a_query_keeps_its_number_when_earlier_ones_are_left_out():
    frame = pl.DataFrame({"relevant": [None, ["a"], ["a"]], "got": [["a"], ["a"], ["b", "a"]]})
    given = {"datasets": {"d": {"task": "retrieval", "target": "relevant"}}, "models": {"m": {"prediction": "got"}}}
    [pair] = section(evalreport.evaluate(given, {"d": frame}), "queries")["pairs"]
    assert [row["id"] for row in pair["rows"]] == ["3"]


def test_a_recommender_is_shown_with_its_reach():
    random = np.random.default_rng(0)
    bought = [random.choice(40, 3, replace=False).tolist() for _ in range(100)]
    frame = pl.DataFrame({"bought": bought, "top": [list(range(10))] * 100})
    given = {"datasets": {"d": {"task": "retrieval", "target": "bought"}}, "models": {"m": {"prediction": "top"}}}
    results = evalreport.evaluate(given, {"d": frame})
    assert results.metrics.filter(metric="catalog_coverage@10")["value"].item() == 0.25
    assert "reach 10 of the 40 items (25%)" in text(render_page(results))


def test_a_gate_pairs_the_queries_with_those_of_the_last_run(folder, tmp_path):
    def tonight(file):
        gates, report = [{"metric": "nDCG@10", "max_drop": 0.01}], {"sections": []}
        given = config(folder, gates=gates, report=report) | {"models": {"m": {"path": str(folder / file)}}}
        return evalreport.run(given, tmp_path).gates.row(0, named=True)

    tonight("new")
    assert tonight("new")["outcome"] == "passed"
    assert (dropped := tonight("old"))["outcome"] == "failed" and dropped["reference"] == pytest.approx(0.7)


def test_dask_gives_the_same_results(folder, results):
    spread = evalreport.evaluate(config(folder, engine={"dask": "local"}))
    assert not spread.warnings
    assert_frame_equal(spread.metrics, results.metrics, rel_tol=1e-6)
    assert section(spread, "queries") == section(results, "queries")
