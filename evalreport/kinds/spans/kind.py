"""Spans as a kind of task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport import Batch, Cells, Model, Sources, Task, Units, UnitTable
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import Claim, Entrant, Example, Shown, TaskKind
from evalreport.kinds.spans.keys import CONLL_ENDING, OFFSETS, SentenceKeys
from evalreport.kinds.spans.spans import Annotated, Spans, pairing_of

_CELLS_A_TAG = 2


class SpanLabelling(TaskKind):
    name, unit, units, model_noun = "spans", "sentence", "sentences", "tagger"
    order = 5
    dataset_keys = SentenceKeys
    shared_keys = ("prediction",)
    optional_keys = ("text",)
    group_metrics = ("recall", "precision")

    def claims(self, entrant: Entrant) -> Claim:
        layout = entrant.layout
        if layout.spec.task or entrant.role not in (None, "predictor"):
            return super().claims(entrant)
        sample = layout.target_sample
        cells = sample.cells(layout.target) if sample and layout.target else pl.Series()
        if cells.dtype in (pl.List, pl.Array) or (cells.dtype == pl.String and cells.str.contains(r"[\s,|;\[]").any()):
            from evalreport.kinds.spans.reading.columns import holds_spans

            return Claim.BY_TASK_KEY if holds_spans(cells, layout.spec.classes or ()) else Claim.NONE
        return Claim.NONE

    def problems(self, entrant: Entrant) -> Iterator[str]:
        if not entrant.layout.target:
            yield f"{entrant.layout.where()}: spans need a `target`, the one column with each sentence's tags or spans."

    def unit_table(self, sources: Sources) -> UnitTable | None:
        spec = sources.dataset
        if spec.target_spec and not spec.task and not any(map(CONLL_ENDING.search, spec.path)):
            return None
        from evalreport.kinds.spans.reading.conll import sentence_table

        return sentence_table(sources)

    def numbers_per_unit(self, layout: Layout, models: Sequence[str]) -> int:
        """A tag that is written as text has some four characters."""
        if not (layout.target and (sample := layout.target_sample)):
            return 0
        cells = sample.cells(layout.target)
        tags = cells.list.len().sum() if cells.dtype == pl.List else cells.estimated_size() / 4
        return int(_CELLS_A_TAG * tags / len(cells)) * (1 + len(models))

    def survey(self, parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> Mapping[str, Any]:
        from evalreport.kinds.spans.reading.columns import settle

        return settle(parts)

    def truth(self, cells: Cells) -> Annotated:
        from evalreport.kinds.spans.reading.columns import read, spans_of

        tags, text = read(cells).tags, cells["text"] if cells.keys.text else None
        return Annotated(spans_of(cells), text, tags.lengths if tags else np.zeros(len(cells), np.int64))

    def prediction(self, cells: Cells) -> Spans:
        from evalreport.kinds.spans.reading.columns import spans_of

        return spans_of(cells)

    def default_metrics(self, task: Task) -> list[Any]:
        return ["f1", "precision", "recall"]

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """The loss is the number of mistakes."""
        pairing, classes = pairing_of(Units(batch, model)), batch.task.classes
        truth, predicted = pairing.truth.as_lists(classes), pairing.predicted.as_lists(classes)
        return {"truth": truth, "prediction": predicted, "loss": pairing.mistakes().astype(float)}

    def facts(self, view: Shown) -> Mapping[str, str]:
        scheme = view.task.details["scheme"]
        form = "character offsets" if scheme in (OFFSETS, None) else f"{scheme} tags"
        return {"Spans": form} | ({"Averaging": ", ".join(view.averaging)} if view.averaging else {})

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        from evalreport.kinds.spans.synthetic import tagged

        truth, model, rival = tagged(np.random.default_rng(0), rows, classes, [0.2, 0.4])
        table = pl.DataFrame({"tags": truth, "model": model, "rival": rival})
        dataset = {"task": self.name, "target": "tags"}
        return Example(table, dataset, {name: {"prediction": name} for name in ("model", "rival")})
