"""Classification as a kind of task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from evalreport import Batch, Metric, Model, Prediction, Task
from evalreport.common.arrays import as_precise
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import Claim, Entrant, Example, Shown, TaskKind
from evalreport.kinds.classification.keys import ClassifierKeys
from evalreport.kinds.classification.one_hot import with_one_hot_classes
from evalreport.kinds.synthetic import overlapping_classes
from evalreport.statistics.census import Population

_MOST_CLASSES_SCORED = 2000  # the baseline's scores are classes by classes
_EPSILON = float(np.finfo(np.float64).eps)


class Classification(TaskKind):
    name = "classification"
    order = 1
    model_noun = "classifier"
    model_keys = ClassifierKeys
    shared_keys = ("prediction", "score", "scores", "threshold", "invalid", "extract")
    error_metrics = ("accuracy", "brier", "roc_auc")
    group_metrics = ("selection_rate", "recall", "fall_out", "precision")
    function_inputs = ("labels", "scores", "probabilities")
    unasked_metrics: ClassVar[Mapping[str, Callable[[Task], bool]]] = dict.fromkeys(
        ["answer_rate", "answered_accuracy"], lambda task: any(model.invalid for model in task.models)
    )

    def claims(self, entrant: Entrant) -> Claim:
        if entrant.role not in (None, "classifier", "predictor"):
            return Claim.NONE
        return Claim.BY_TASK_KEY if entrant.layout.spec.task == self.name else Claim.FALLBACK

    def reread(self, layout: Layout) -> Layout:
        return with_one_hot_classes(layout, self.name)

    def feeder(self) -> type[Any]:
        from evalreport.kinds.classification.feed import ClassifierFeeder

        return ClassifierFeeder

    def default_metrics(self, task: Task) -> list[str]:
        offered = {model.scores for model in task.working_models}
        names = ["f1", "accuracy", "balanced_accuracy", "precision", "recall", "specificity", "mcc"]
        if offered - {"none"}:
            names.insert(0 if len(task.classes) == 2 and "none" not in offered else len(names), "roc_auc")
            names.append("average_precision")
        names += ["calibration_error"] if any(model.has_confidence for model in task.models) else []
        return names + (["log_loss", "brier"] if "probabilities" in offered else [])

    def adopt(self, metric: Metric) -> Metric | None:
        """A row has one class, so there is nothing to average within it."""
        return None if getattr(metric, "average", None) == "samples" else super().adopt(metric)

    def baseline(self, task: Task, population: Population, metrics: Sequence[Metric], tally: None) -> Batch:
        """One row for each class. The model predicts the commonest, with the class shares as its probabilities."""
        truth, shares = np.flatnonzero(population.class_weight), population.class_weight / population.weight
        scored = len(shares) <= _MOST_CLASSES_SCORED and any(model.scores != "none" for model in task.models)
        row_scores = shares if task.positive is None else shares[task.positive]
        scores = np.broadcast_to(row_scores, (len(truth), *row_scores.shape)) if scored else None
        model = Model(name="majority", scores="probabilities" if scored else "none")
        alone = task.model_copy(update={"models": (model,), "folds": 1, "repeats": 1, "weight": "rows"})
        prediction = Prediction(np.full(len(truth), shares.argmax()), scores)
        return Batch(alone, range(len(truth)), {model.name: prediction}, truth, population.class_weight[truth])

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """The loss is the log loss for probabilities, and otherwise 1 for a wrong label and 0 for a right one."""
        task, truth, prediction = batch.task, batch.truth, batch.predictions[model.name]
        labels, scores, rows = prediction.labels, prediction.scores, np.arange(len(batch))
        names = pl.Series([*task.classes, None], dtype=pl.String)  # an invalid answer is no class
        score: Any = prediction.confidence if scores is None else scores
        loss = None
        if scores is not None and scores.ndim == 2:
            chosen = scores.argmax(1) if labels is None else labels
            of_chosen = scores[rows, chosen.clip(max=len(task.classes) - 1)]
            score = pl.Series(np.where(chosen < len(task.classes), of_chosen, np.nan), nan_to_null=True)
        if truth is not None and scores is not None and model.scores == "probabilities":
            negative = 1 - scores if prediction.negative_scores is None else prediction.negative_scores
            own = scores[rows, truth] if scores.ndim == 2 else np.where(truth == task.positive, scores, negative)
            loss = -np.log(own.clip(_EPSILON, 1 - _EPSILON))
        elif truth is not None and labels is not None:
            loss = (truth != labels).astype(float)
        return {
            "truth": None if truth is None else names.gather(truth),
            "prediction": None if labels is None else names.gather(labels),
            "score": score,
            "loss": loss,
        }

    def thresholded_classes(self, task: Task) -> Sequence[int]:
        return () if task.positive is None else (task.positive,)

    def with_thresholds(self, model: Model, thresholds: Sequence[float]) -> Model:
        changes = {"threshold": thresholds[0], "unlabelled": None, "invalid": 0, "invalid_answers": ()}
        return model.model_copy(update=changes)

    def decided(self, task: Task, model: Model, prediction: Prediction) -> Prediction:
        is_positive = np.asarray(prediction.scores) >= as_precise(model.threshold or 0, model.precision)
        return replace(prediction, labels=(is_positive if task.positive else ~is_positive).view(np.uint8))

    def facts(self, view: Shown) -> Mapping[str, str]:
        facts = {}
        if thresholds := {model.threshold for model in view.task.working_models if model.unlabelled is None}:
            first, *others = thresholds
            facts["Threshold"] = "by model" if others else "each model’s own labels" if first is None else str(first)
        if view.averaging:
            facts["Averaging"] = ", ".join(view.averaging).replace("positive", "positive class only")
        return facts

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        """The scores have ties."""
        truth, features, named = overlapping_classes(rows, classes)
        odds = np.exp(features.round(1))
        scores = {f"p_{name}": column for name, column in zip(classes, odds.T / odds.sum(1), strict=True)}
        dataset: dict[str, Any] = {"target": "y", "classes": classes, "features": list(named)}
        model = {"scores": "p_{class}"}
        if len(classes) == 2:
            dataset["positive"], model, scores = classes[1], {"score": "p"}, {"p": scores[f"p_{classes[1]}"]}
        return Example.with_shuffled_rival({"y": np.array(classes)[truth], **named}, dataset, scores, model)
