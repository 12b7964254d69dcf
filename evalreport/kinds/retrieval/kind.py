"""Retrieval: each query, or each user, gets a ranked list of items."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from evalreport import Batch, Cells, Model, Sources, Task, UnitTable
from evalreport.config.schema import Config
from evalreport.feeds.kind import Example, Shown, TaskKind
from evalreport.kinds.retrieval.keys import JudgmentKeys, RunKeys
from evalreport.kinds.retrieval.lists import ENTRIES, KIND_NAME, SHOWN, Judgments, Lists


class Retrieval(TaskKind):
    name, unit, units, model_noun = KIND_NAME, "query", "queries", "retriever"
    dataset_keys, model_keys = JudgmentKeys, RunKeys
    shared_keys = ("prediction", "score")
    optional_keys = ("prediction",)
    error_metrics = group_metrics = ("ndcg@10",)
    unasked_metrics: ClassVar = {"answer_rate": lambda task: task.details["unanswered"]}

    def unit_table(self, sources: Sources) -> UnitTable | None:
        if not (sources.dataset.task or _is_meant(sources)):
            return None
        from evalreport.kinds.retrieval.reading.unit_table import unit_table

        return unit_table(sources, _depth(sources.config))

    def truth(self, cells: Cells) -> Judgments:
        return Judgments(cells["target"])

    def prediction(self, cells: Cells) -> Lists:
        if cells.replies is None:
            return Lists(cells["prediction"].cast(ENTRIES))
        from evalreport.kinds.retrieval.reading.cells import pairs, scored
        from evalreport.kinds.retrieval.reading.ranking import Ranker

        assert cells.dataset is not None
        rows = scored(pairs(cells.replies, cells.dataset.keys.label_separator, partial(cells.refusal, "prediction")))
        ranker = Ranker(self.truth(cells.dataset), cells.dataset.settled["details"]["depth"])
        ranker.add(rows.rename({"row": "query", "value": "score"}))
        return Lists(ranker.lists())

    def survey(self, parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> Mapping[str, Any]:
        from evalreport.kinds.retrieval.reading.survey import Survey

        survey = Survey()
        for dataset, models in parts:
            survey.add(dataset, self.truth(dataset), {model.name: self.prediction(model) for model in models})
        return {"details": survey.details()}

    def default_metrics(self, task: Task) -> list[str]:
        details = task.details
        deep = ["recall@100"] * (details["longest"] >= 100)
        further = ["judged@10"] * details["is_pooled"] + ["catalog_coverage@10"] * details["has_catalog"]
        return ["ndcg@10", "map", "mrr", "precision@10", "recall@10", *deep, *further]

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        judgments, lists = batch.target, batch.predictions[model.name].values
        ideal, item = judgments.ideal_dcg(SHOWN, False), pl.element().struct.field("item")
        ndcg = lists.dcg(SHOWN, False) / np.where(ideal, ideal, 1)
        relevant = pl.element().struct.field("grade") >= batch.task.details["relevant_from"]
        return {
            "truth": judgments.cells.list.eval(item.filter(relevant)),
            "prediction": lists.cells.list.head(SHOWN).list.eval(item),
            "score": ndcg,
            "loss": 1 - ndcg,
        }

    def facts(self, view: Shown) -> Mapping[str, str]:
        details = view.task.details
        facts = {"Judgments": f"{details['judgments']:,}, of which {details['relevant']:,} are relevant"}
        if details["relevant_from"] != 1:
            facts["Judgments"] += f" (grade {details['relevant_from']:g} or more)"
        if details["hopeless"]:
            facts["Queries with nothing relevant"] = f"{details['hopeless']:,}"
        return facts

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        random = np.random.default_rng(0)
        grades = random.choice([0, 0, 1, 2], (rows, 30))
        items = np.char.add("d", np.argsort(random.random((rows, 300)))[:, :30].astype(str))
        table = {
            "relevant": [
                json.dumps(dict(zip(*one, strict=True)))
                for one in zip(items[:, :12].tolist(), grades[:, :12].tolist(), strict=True)
            ]
        }
        for name, noise in (("model", 1), ("rival", 3)):
            order = np.argsort(random.normal(-grades, noise))[:, :20]
            table[name] = np.take_along_axis(items, order, 1).tolist()
        dataset = {"task": KIND_NAME, "target": "relevant", "catalog_size": 300}
        return Example(pl.DataFrame(table), dataset, {name: {"prediction": name} for name in ("model", "rival")})


def _is_meant(sources: Sources) -> bool:
    """Whether a dataset without `task` has this kind's keys, or is a file of judgments."""
    spec, models = sources.dataset, sources.models.values()
    if spec.keys_of(JudgmentKeys).given.keys() - {"label_separator"} or any(
        model.keys_of(RunKeys).rank for model in models
    ):
        return True
    if spec.target_spec or not all(model.path or model.function for model in models):
        return False
    from evalreport.kinds.retrieval.reading.judgments import Judged

    return Judged(sources).is_recognised()


def _depth(config: Config) -> int:
    """Only `catalog_coverage` looks at the unjudged items beyond those that the page shows."""
    named = [(spec.name, spec.options.get("k")) for spec in config.metrics or ()]
    named += [(gate.metric or "", None) for gate in config.gates]
    cuts = [str(k or name.partition("@")[2]).strip() for name, k in named if "_coverage" in name.lower()]
    return max([SHOWN, *map(int, filter(str.isdecimal, cuts))])
