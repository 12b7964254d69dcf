"""Multi-label classification as a kind of task."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport import Batch, Confusion, Metric, Model, Prediction, RefusedError, Statistic, Task
from evalreport.common.arrays import as_precise
from evalreport.data.chunks.chunk import Column
from evalreport.data.chunks.packed import UnpackingError, unpack
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import Claim, Entrant, Example, Shown, TaskKind
from evalreport.kinds.multilabel.cells import Items, holds_sets
from evalreport.kinds.multilabel.keys import LabelSetKeys
from evalreport.kinds.multilabel.statistics import ByLabel, TrueSets, marks_of
from evalreport.kinds.synthetic import overlapping_classes
from evalreport.statistics.census import Population

_MARKS_IN_A_CELL = 8  # each takes a byte, and as much again in every step of counting


class MultiLabel(TaskKind):
    name = "multilabel"
    order = 3
    model_noun = "multi-label classifier"
    dataset_keys = LabelSetKeys
    shared_keys = ("prediction", "scores", "threshold")
    error_metrics = ("hamming_loss", "roc_auc")
    group_metrics = ("recall", "fall_out", "precision")

    def claims(self, entrant: Entrant) -> Claim:
        layout, spec = entrant.layout, entrant.spec
        outputs = layout.outputs.get(entrant.name)
        if entrant.role == "clusterer" or (spec.kind_columns() and not spec.prediction_columns):
            return Claim.NONE
        if isinstance(spec.thresholds, Mapping) or (outputs and outputs.predictions):
            return Claim.BY_MODEL
        if layout.spec.task and layout.targets:
            return Claim.BY_MODEL
        if layout.spec.task:
            return Claim.BY_TASK_KEY if layout.spec.task == self.name else Claim.NONE
        if layout.targets or layout.spec.keys_of(LabelSetKeys).label_separator:
            return Claim.BY_TASK_KEY
        return Claim.BY_DATA if _target_holds_sets(layout) else Claim.NONE

    def problems(self, entrant: Entrant) -> Iterator[str]:
        spec, layout = entrant.spec, entrant.layout
        if (spec.estimator or spec.pipeline) and layout.targets and layout.spec.split and layout.spec.split.train:
            yield (
                f"{layout.where('split', 'train')}: a training file needs its labels in one column. Put its rows in "
                "the dataset, with a column that says train or test, and name that under `split.column`."
            )
        if spec.score or entrant.role == "regressor":
            yield (
                f"{entrant.where()}: the rows of '{layout.name}' have several labels, so model '{entrant.name}' needs "
                'its labels under `prediction`, or a score for each label, as in `scores: "p_{class}"`.'
            )
        is_stated = layout.spec.task or layout.spec.keys_of(LabelSetKeys).label_separator
        if not is_stated and layout.target and _target_holds_sets(layout) is False:
            yield (
                f"{entrant.where()}: model '{entrant.name}' has a column or a threshold for each label, but the "
                f"target '{layout.target.called}' has one class in each row. If rows may have several labels, set "
                "`task: multilabel` on the dataset. Otherwise give one `prediction` column and one `threshold`."
            )

    def feeder(self) -> type[Any]:
        from evalreport.kinds.multilabel.feed import LabelFeeder

        return LabelFeeder

    def numbers_per_unit(self, layout: Layout, models: Sequence[str]) -> int:
        """Scores are copied into one matrix, and sorted. Sets of labels become a mark for each label that there is."""
        outputs = [layout.outputs[name] for name in models if name in layout.outputs]
        marks = _labels_in_sample(layout) * (1 + len(models)) // _MARKS_IN_A_CELL
        return marks + sum(len(one.scores) + 2 * _width(layout, one.packed) for one in outputs)

    def baseline_statistic(self, task: Task) -> Statistic[Any]:
        return TrueSets()

    def baseline(self, task: Task, population: Population, metrics: Sequence[Metric], sets: Any) -> Batch | None:
        """It gives every row the labels that most rows have. Its scores are the labels' shares."""
        if sets.marks is None:
            return None
        marks, known = marks_of(sets.marks)
        weight = population.weight if known is None else (sets.weight @ known).clip(np.finfo(float).tiny)
        shares = np.broadcast_to(population.class_weight / weight, marks.shape)
        scored = any(model.scores != "none" for model in task.models)
        model = Model(name="majority", scores="probabilities" if scored else "none")
        alone = task.model_copy(update={"models": (model,), "folds": 1, "repeats": 1, "weight": "rows"})
        predictions = {model.name: Prediction(scores=shares if scored else None, values=shares > 0.5)}
        return Batch(alone, range(len(shares)), predictions, weight=sets.weight, target=sets.marks)

    def default_metrics(self, task: Task) -> list[str]:
        names = ["f1", "precision", "recall", "accuracy", "hamming_loss"]
        scored = any(model.scores != "none" for model in task.working_models)
        return names + (["roc_auc", "average_precision"] if scored else [])

    def adopt(self, metric: Metric) -> Metric | None:
        from evalreport.kinds.multilabel.per_label_metrics import over_labels

        return metric if metric.kind is None else over_labels(metric)

    def counted_as(self, statistic: Statistic[Any]) -> Statistic[Any]:
        return ByLabel() if isinstance(statistic, Confusion) else statistic

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """The loss is the share of the labels that are wrongly given or withheld."""
        prediction, classes = batch.predictions[model.name], batch.task.classes
        (truth, known), given = (None, None) if batch.target is None else marks_of(batch.target), prediction.values
        where = True if known is None else known
        return {
            "truth": None if truth is None else _named(truth, classes),
            "prediction": None if given is None else _named(given, classes),
            "score": None if prediction.scores is None else pl.Series(prediction.scores).arr.to_list(),
            "loss": None if truth is None or given is None else (truth != given).mean(axis=1, where=where),
        }

    def thresholded_classes(self, task: Task) -> Sequence[int]:
        return range(len(task.classes))

    def with_thresholds(self, model: Model, thresholds: Sequence[float]) -> Model:
        return model.model_copy(update={"thresholds": tuple(thresholds), "unlabelled": None})

    def decided(self, task: Task, model: Model, prediction: Prediction) -> Prediction:
        thresholds = as_precise(model.thresholds, model.precision)
        return replace(prediction, values=np.asarray(prediction.scores) >= thresholds)

    def facts(self, view: Shown) -> Mapping[str, str]:
        return {"Averaging": ", ".join(view.averaging)} if view.averaging else {}

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        """The scores have ties."""
        _, features, named = overlapping_classes(rows, classes)
        marks = features + np.random.default_rng(2).normal(size=features.shape) > 1
        truth = {f"y_{name}": column for name, column in zip(classes, marks.T, strict=True)}
        scores = {f"p_{name}": 1 / (1 + np.exp(1 - x.round(1))) for name, x in zip(classes, features.T, strict=True)}
        dataset = {"target": "y_{class}", "features": list(named)}
        return Example.with_shuffled_rival(truth | named, dataset, scores, {"scores": "p_{class}"})


def _named(marks: NDArray[Any], classes: Sequence[str]) -> pl.Series:
    """Each row's labels as a list."""
    names = pl.element().arg_true().replace_strict(dict(enumerate(classes)), return_dtype=pl.String)
    return pl.Series(marks).arr.to_list().list.eval(names)


def _target_holds_sets(layout: Layout) -> bool | None:
    """None if it has no cells to go by."""
    sample, target = layout.target_sample, layout.target
    return sample.once("holds sets", lambda: holds_sets(sample.cells(target))) if sample and target else None


def _labels_in_sample(layout: Layout) -> int:
    declared, separator = len(layout.spec.classes or ()), layout.spec.keys_of(LabelSetKeys).label_separator
    with suppress(RefusedError):  # reading all the rows will meet the same fault, and report it
        if layout.target and (sample := layout.target_sample):
            return max(declared, len(Items(sample, layout.target, separator).labels.counts))
    return declared


def _width(layout: Layout, packed: Column | None) -> int:
    """How many scores the first cells of a column of lists hold."""
    with suppress(RefusedError, UnpackingError):  # reading all the rows will meet the same fault, and report it
        for read in layout.tables[packed.source].chunks([packed.name], 16) if packed else ():
            return len(unpack(read().to_series()).keys)
    return 0
