import itertools
import math

import numpy as np
import pytest
import pytrec_eval

from evalreport.data.tables import text_files
from tests.retrieval.runs import as_csv, as_qrels, as_run, draw, values

TREC_EVAL = {
    **{"ndcg": "ndcg", "map": "map", "mrr": "recip_rank", "r_precision": "Rprec", "bpref": "bpref"},
    **{"precision": "set_P", "recall": "set_recall"},
    **{
        f"{ours}@{k}": f"{theirs}_{k}"
        for ours, theirs in [
            *[("ndcg", "ndcg_cut"), ("map", "map_cut"), ("precision", "P")],
            *[("recall", "recall"), ("hit_rate", "success")],
        ]
        for k in (1, 2, 15, 100)
    },
}
TREC, TABLE = {"path": "qrels"}, {"path": "qrels.csv", "id": "q", "item": "doc", "target": "grade"}


def trec_eval(qrels, run, level=1):
    """By query, with 0 for one that the run lacks."""
    found = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_EVAL.values()), relevance_level=level).evaluate(run)
    return {
        ours: [found[query][theirs] if query in found else 0 for query in qrels] for ours, theirs in TREC_EVAL.items()
    }


def means(by_query):
    return {name: pytest.approx(np.mean(numbers), abs=1e-12) for name, numbers in by_query.items()}


@pytest.mark.parametrize(("seed", "level"), [(0, 1), (1, 1), (2, 2), (3, 3)])
def test_trec_files_give_the_values_of_trec_eval(evaluate, seed, level):
    qrels, run = draw(seed)
    files = {"qrels": as_qrels(qrels), "run": as_run(run)}
    results = evaluate(files, TREC | {"relevant_from": level}, {"m": {"path": "run"}}, list(TREC_EVAL))
    answered = np.mean([query in run for query in qrels])
    assert values(results) == means(trec_eval(qrels, run, level)) | {"answer_rate": pytest.approx(answered)}
    assert results.tasks[0].rows == len(qrels)


@pytest.mark.parametrize("shuffled", [False, True])
def test_neither_the_blocks_nor_the_order_of_the_lines_matter(evaluate, monkeypatch, shuffled):
    monkeypatch.setattr(text_files, "BLOCK_SIZE", 400)
    qrels, run = draw(4)
    lines = as_run(run).splitlines(keepends=True)
    text = "".join(np.random.default_rng(0).permutation(lines) if shuffled else lines)
    results = evaluate({"qrels": as_qrels(qrels), "run": text}, TREC, {"m": {"path": "run"}}, list(TREC_EVAL))
    assert {name: values(results)[name] for name in TREC_EVAL} == means(trec_eval(qrels, run))


def test_scores_tie_in_single_precision_as_in_trec_eval(evaluate):
    qrels, run = {"q": {"a": 1}}, {"q": {"a": 1.00000001, "b": 1.0}}
    results = evaluate({"qrels": as_qrels(qrels), "run": as_run(run)}, TREC, {"m": {"path": "run"}}, ["mrr"])
    assert values(results)["mrr"] == trec_eval(qrels, run)["mrr"][0] == 0.5


@pytest.mark.parametrize("seed", [0, 1])
def test_in_a_table_equal_scores_give_the_mean_over_all_their_orders(evaluate, seed):
    qrels, run = draw(seed, queries=25, documents=7, levels=2)
    expected = {name: [] for name in [*TREC_EVAL, "mrr@2", "judged@2"]}
    for query, grades in qrels.items():
        scores = run.get(query, {})
        orders = [one for one in itertools.permutations(scores) if list(one) == sorted(one, key=lambda d: -scores[d])]
        each = {str(at): {item: -float(rank) for rank, item in enumerate(one)} for at, one in enumerate(orders) if one}
        found = trec_eval({str(at): grades for at in range(len(orders))}, each)
        found["mrr@2"] = [value * (value >= 0.5) for value in found["mrr"]]
        found["judged@2"] = [np.mean([item in grades for item in one[:2]] or [0]) for one in orders]
        for name, numbers in found.items():
            expected[name].append(np.mean(numbers))
    files = {"qrels.csv": as_csv(qrels, "q,doc,grade"), "run.csv": as_csv(run, "q,doc,s")}
    results = evaluate(files, TABLE, {"m": {"path": "run.csv", "score": "s"}}, list(expected))
    assert {name: values(results)[name] for name in expected} == means(expected)


def test_options_and_other_tools_spellings(evaluate):
    files = {"qrels.csv": "q,doc,grade\n1,a,1\n1,b,3\n", "run.csv": "q,doc,s\n1,a,0.9\n1,b,0.8\n"}
    metrics = ["nDCG@10", "P@10", "recip_rank", {"ndcg": {"gain": "exponential", "as": "steep"}}]
    metrics += [{"mrr": {"relevant_from": 2, "as": "strict"}}]
    results = evaluate(files, TABLE, {"m": {"path": "run.csv", "score": "s"}}, metrics)
    second = 1 / math.log2(3)
    linear, steep = (1 + 3 * second) / (3 + second), (1 + 7 * second) / (7 + second)
    assert values(results) == pytest.approx(
        {"ndcg@10": linear, "precision@10": 0.2, "recip_rank": 1, "steep": steep, "strict": 0.5}
    )
    signatures = {one.name: one.signature for one in results.definitions}
    assert signatures["steep"] == "gain:exponential|ties:mean|unanswered:0"
    assert signatures["strict"] == "relevant:2+|ties:mean|unanswered:0"


def test_an_item_counts_once_at_its_best_rank(evaluate):
    files = {"qrels.csv": "q,doc,grade\n1,a,1\n1,b,1\n", "run.csv": "q,doc,at\n1,a,3\n1,x,2\n1,a,1\n1,b,4\n"}
    results = evaluate(files, TABLE, {"m": {"path": "run.csv", "rank": "at"}}, ["map", "recall@3"])
    assert values(results) == pytest.approx({"map": (1 + 2 / 3) / 2, "recall@3": 1})
    assert "1 item again" in results.warnings[0]


@pytest.mark.parametrize(("keys", "at_1", "at_12"), [({}, 1.75 / 4, 3 / 4), ({"catalog_size": 20}, 2.75 / 20, 14 / 20)])
def test_catalog_coverage_counts_tied_items_by_their_chance(evaluate, keys, at_1, at_12):
    run = {"1": {"a": 1, "b": 1}, "2": {"b": 1, "c": 1}, "3": {f"x{at}": -at for at in range(11)}}
    files = {"qrels.csv": "q,doc,grade\n1,a,1\n2,b,1\n3,c,1\n3,d,1\n", "run.csv": as_csv(run, "q,doc,s")}
    metrics = ["catalog_coverage@1", "catalog_coverage@12"]
    results = evaluate(files, TABLE | keys, {"m": {"path": "run.csv", "score": "s"}}, metrics)
    assert values(results) == pytest.approx(dict(zip(metrics, (at_1, at_12), strict=True)))


def test_other_tools_ways_to_write_the_cutoff(evaluate):
    files = {"qrels": as_qrels({"q": {"a": 1}}), "run": as_run({"q": {"b": 2, "a": 1}})}
    names, gates = ["P_4", "ndcg_cut.1", "recall_at_2", "HitRate@1"], [{"metric": "P.4", "min": 0.3}]
    results = evaluate(files, {"path": "qrels"}, {"m": {"path": "run"}}, names, gates=gates)
    assert values(results) == {"precision@4": 0.25, "ndcg@1": 0, "recall@2": 1, "hit_rate@1": 0}
    assert results.gates["outcome"].to_list() == ["failed"]
