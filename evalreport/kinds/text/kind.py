from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport import Batch, Cells, Model, Sources, Task, UnitTable
from evalreport.config.kind_keys import LINES_COLUMN
from evalreport.data.columns.layout import Layout
from evalreport.data.tables.cells.nested import decoded
from evalreport.data.tables.formats.lines import Lines
from evalreport.feeds.kind import Claim, Entrant, Example, Shown, TaskKind

_SHORT = {"spaced": 40}
"""By script, the mean number of characters up to which references are answers, and not sentences."""
_SHORT_WITHOUT_SPACES = 10
_SHARE_DISTINCT = 0.7
_CELLS_SAMPLED = 1000
_FEWEST_SENTENCES, _SHARE_OF_DISTINCT_SENTENCES = 20, 0.95  # where they would be refused as classes
_TEXT_FOR_A_CELL, _CELLS_OF_COUNTS = 5, 25  # as measured with every metric


class Text(TaskKind):
    name = "text"
    unit, units = "text", "texts"
    order = 2
    optional_keys = ("prediction",)
    error_metrics = ("exact_match", "numeric_match", "token_f1", "rouge_l")
    unasked_metrics = {"answer_rate": lambda task: bool(task.details.get("extracts"))}

    def claims(self, entrant: Entrant) -> Claim:
        layout, spec = entrant.layout, entrant.spec
        if layout.spec.task == self.name and layout.targets and entrant.predicts:
            return Claim.BY_MODEL  # or several columns would be taken for several labels
        if (
            layout.spec.task
            or not (spec.prediction or spec.function)
            or spec.score
            or spec.scores
            or any(layout.spec.kind_keys())
        ):
            return super().claims(entrant)
        return Claim.BY_TASK_KEY if _looks_like_references(entrant) else Claim.NONE

    def unit_table(self, sources: Sources) -> UnitTable | None:
        """Files of lines that are each as long as a model's hold one reference each, and are not parts of one file."""
        spec, replying = sources.dataset, [name for name, model in sources.models.items() if model.read.lines]
        if not (spec.read.lines and replying) or len(files := sources.files()) < 2:
            return None
        columns = [pl.concat(Lines(file, spec.read).blocks([0])).to_series() for file in files]
        if set(map(len, columns)) != {len(sources.table(replying[0]).read([LINES_COLUMN]))}:
            return None
        rows = pl.select(pl.concat_list(map(pl.lit, columns)).alias(LINES_COLUMN))
        return UnitTable(rows, spec, sources.models)

    def feeder(self) -> type[Any]:
        from evalreport.kinds.text.reading import TextFeeder

        return TextFeeder

    def numbers_per_unit(self, layout: Layout, models: Sequence[str]) -> int:
        """Each tokeniser keeps its own copy of the texts. A reply is taken to be as long as its references."""
        samples = ((column, layout.sample_of(column)) for column in layout.truth.values())
        sizes = [sample.cells(column).estimated_size() / len(sample) for column, sample in samples if sample]
        return int(sum(sizes) * (1 + len(models)) / _TEXT_FOR_A_CELL) + _CELLS_OF_COUNTS * len(models)

    def survey(self, parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> Mapping[str, Any]:
        from evalreport.kinds.text.reading import survey

        return {"details": survey(parts)}

    def truth(self, cells: Cells) -> pl.Series:
        from evalreport.kinds.text.reading import references

        return references(cells)

    def prediction(self, cells: Cells) -> pl.Series:
        from evalreport.kinds.text.reading import replies

        return replies(cells)

    def default_metrics(self, task: Task) -> list[str]:
        if task.details.get("numeric"):  # exact match drops signs and points, and would take 1.5 for 15
            return ["numeric_match"]
        if task.details.get("characters", 0) <= _SHORT.get(task.details.get("script", ""), _SHORT_WITHOUT_SPACES):
            return ["exact_match", "token_f1"]
        return ["chrf", "bleu", "rouge_1", "rouge_2", "rouge_l"]

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        truth = {} if batch.target is None else {"truth": batch.target.list.join(" | ")}
        return truth | {"prediction": batch.predictions[model.name].values}

    def facts(self, view: Shown) -> Mapping[str, str]:
        count = view.task.details.get("references", 1)
        return (
            {}
            if count == 1
            else {"References": "One or more for each text" if count == "var" else f"{count} for each text"}
        )

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        random, words = (
            np.random.default_rng(0),
            np.array([f"{a}{b}" for a in "bdkmst" for b in ("an", "el", "io", "ur")]),
        )
        texts = [random.choice(words, size) for size in random.integers(1, 14, rows)]
        said = [np.where(random.random(len(one)) < 0.2, random.choice(words, len(one)), one) for one in texts]
        numbers = np.where(random.random(rows) < 0.2, random.integers(1, 4, (2, rows)), 0)
        truth, replies = (
            [str(n or " ".join(one)) for n, one in zip(*pair, strict=True)]
            for pair in zip(numbers, (texts, said), strict=True)
        )
        dataset = {"task": self.name, "target": "reference"}
        return Example.with_shuffled_rival({"reference": truth}, dataset, {"reply": replies}, {"prediction": "reply"})


def _looks_like_references(entrant: Entrant) -> bool:
    """Sentences, lines, or lists that each face one reply, among which hardly a text recurs. Labels would."""
    layout, outputs = entrant.layout, entrant.layout.outputs.get(entrant.name)
    if layout.spec.classes or not (layout.target and (sample := entrant.layout.target_sample)):
        return False
    truth = sample.cells(layout.target).drop_nulls()
    if truth.dtype == pl.String and 2 * truth.str.starts_with("[").sum() < len(truth):
        are_sentences = len(truth) >= _FEWEST_SENTENCES and 2 * truth.str.contains(r"(\S+ ){3}").sum() > len(truth)
        are_lines = layout.spec.read.lines and truth.cast(pl.Float64, strict=False).has_nulls()
        share = _SHARE_DISTINCT if are_lines else _SHARE_OF_DISTINCT_SENTENCES
        return (are_sentences or are_lines) and truth.n_unique() > share * len(truth)
    if not (outputs and outputs.prediction and (replied := layout.sample_of(outputs.prediction))):
        return False
    lists, replies = decoded(truth.head(_CELLS_SAMPLED)), replied.cells(outputs.prediction).head(_CELLS_SAMPLED)
    if not all(isinstance(one, list) for one in lists) or replies.dtype != pl.String or any(decoded(replies)):
        return False
    items = [item for one in lists for item in one if isinstance(item, str)]
    return len(items) > len(lists) and len(set(items)) > _SHARE_DISTINCT * len(items)
