"""The ways in which `init` can read a table as queries with their relevant and their ranked items."""

from collections.abc import Iterator

from evalreport.guessing.readings import Clues, Output, Reading
from evalreport.kinds.retrieval.reading.cells import ITEM_NAMES

_RETRIEVAL = {"relevant", "retrieved", "recommended", "recommendations", "ranked", "ranking", "docs", "ids", "qrels"}
_QUERY = {"qid", "query", "user"}


def readings(clues: Clues) -> Iterator[Reading]:
    is_told = clues.flags.task == "retrieval"
    lists = [one for one in clues.free if one.is_nested]
    for truth in clues.truths(one for one in clues.free if one.is_nested or one.rank):
        ranked = [one for one in lists if one is not truth and (one.is_output or not truth.is_nested or not one.rank)]
        if is_told or any(one.words & _RETRIEVAL for one in ranked) or "relevant" in truth.words:
            outputs = [Output(one, {"prediction": one.name}) for one in ranked]
            yield Reading("the relevant items", truth, outputs, {"task": "retrieval"}, is_exclusive=True)
    query = next((one for one in clues.fields if one.words & _QUERY and not one.is_unique), None)
    item = next((one.name for one in clues.fields if one.name.lower() in ITEM_NAMES), None)
    if query and not lists and (is_told or item or "user" not in query.words):
        for truth in clues.truths(one for one in clues.free if one.is_number and one.classes):
            scores = [one for one in clues.free if one.is_output and one.is_number and one.distinct > truth.distinct]
            keys = {"task": "retrieval", "id": query.name, "item": item}
            outputs = [Output(one, {"score": one.name}) for one in scores]
            yield Reading(f"the grades of each {query.name}'s items", truth, outputs, keys)
