"""A scikit-learn-style function, named in the config by its import path."""

import inspect
import json
import math
import pkgutil
import threading
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import RefusedError, describe
from evalreport.core.batch import NOISE
from evalreport.core.kinds import registered_kinds
from evalreport.core.task import Model, Task
from evalreport.metrics.base import Metric, Requirement
from evalreport.metrics.estimate import NEEDS_REFITTING, Context, Estimate, MetricSetup, numbers
from evalreport.statistics.bayesian_bootstrap import Resampler, bucket_repeats
from evalreport.statistics.confusion import NEEDS_AN_ORDER, has_order
from evalreport.statistics.rows import AllRows, AllRowsByFold, KeptRows, Rows

MOST_REPLICATES = 200
MOST_RESAMPLED_ROWS = 100_000
# Slices run in threads, but neither catching warnings nor a stranger's function is safe in two at once.
_ONE_AT_A_TIME = threading.Lock()

Input = Literal["labels", "scores", "probabilities", "values", "clusters", "features"]
_INPUT_BY_PARAMETER: dict[str, Input] = {
    "y_score": "scores",
    "pred_decision": "scores",
    "y_proba": "probabilities",
    "y_prob": "probabilities",
    "labels_pred": "clusters",
    "labels": "features",
}
_NEEDS: dict[Input, Requirement] = {"clusters": "target", "values": "labels"}


class _Options(BaseModel):
    """What is not named here is passed on to the function."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    input: Input | None = None
    better: Literal["higher", "lower"] | None = None


class FunctionMetric(Metric):
    """Calls `function(truth, output)` on all the rows, and again for each replicate."""

    undefined_when = "the function returned no finite number"

    function: Callable[..., Any]
    input: Input
    arguments: dict[str, Any]

    @property
    def identity(self) -> str:
        return self.name + json.dumps([self.input, self.arguments], sort_keys=True, separators=(",", ":"))

    @property
    def _reads_an_order(self) -> bool:
        """scikit-learn's weighted kappa would sort words by the alphabet, so it is given the classes' places."""
        is_weighted_kappa = self.name.endswith(".cohen_kappa_score") and bool(self.arguments.get("weights"))
        return is_weighted_kappa and "labels" not in self.arguments

    def statistic(self, setup: MetricSetup) -> AllRows:
        return AllRowsByFold() if self.input == "scores" else AllRows()

    def unavailable(self, task: Task, model: Model) -> str | None:
        if task.weight is not None and "sample_weight" not in inspect.signature(self.function).parameters:
            return "the dataset has weights, and the function takes no sample_weight"
        if self.input == "scores" and len(task.classes) == 2 and task.positive is None:
            return "the dataset has no positive class"
        if self._reads_an_order and not has_order(task):
            return NEEDS_AN_ORDER
        is_recoded = task.positive is not None and (task.classes, task.positive) != (("0", "1"), 1)
        for option in ("pos_label", "labels"):
            if is_recoded and not model.is_clusterer and option in self.arguments:
                return f"the function is given 1 for the positive class and 0 for the other, so leave out '{option}'"
        return super().unavailable(task, model)

    def estimate(self, tally: KeptRows, context: Context) -> Estimate:
        rows, resampler = tally.rows, context.resampler
        first, second = self._inputs(rows)

        def call(index: Ints) -> float:
            weight = {} if rows.weight is None else {"sample_weight": rows.weight[index]}
            result = self.function(first[index], second[index], **weight, **self.arguments)
            if result is None or np.ndim(result):
                raise TypeError(f"the function returned {type(result).__name__}, where one number was expected")
            return float(numbers(result, ()))

        every_row = np.flatnonzero(second != NOISE) if self.input == "features" else np.arange(len(first))
        with _ONE_AT_A_TIME, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                value = call(every_row)
            except ValueError as error:
                if context.population.rows == context.setup.task.rows:
                    raise
                return Estimate.undefined(f"undefined for these rows: {describe(error)}")
            estimate = Estimate.overall(value, note=str(caught[0].message) if caught else None)
            if self.input == "labels" and context.model.invalid:
                label = "one more label" if rows.task.positive is None else "the wrong class"
                estimate = estimate.noting(f"the function is given {label} for an invalid answer")
            if resampler is None or math.isnan(value):
                return estimate
            if context.model.is_clusterer:
                return estimate.noting(NEEDS_REFITTING)
            if len(first) > MOST_RESAMPLED_ROWS:
                return estimate.noting(f"no interval: functions are resampled up to {MOST_RESAMPLED_ROWS:,} rows")
            return Estimate.overall(value, _replicates(call, rows, resampler), estimate.notes.get(-1))

    def _inputs(self, rows: Rows) -> tuple[Any, Any]:
        task, prediction = rows.task, rows.prediction
        if self.input == "features":
            return prediction.features, prediction.labels
        if rows.target is not None and self.input in ("labels", "values"):
            return rows.target, prediction.values
        if self.input == "clusters":
            return rows.truth, prediction.labels
        labels: Any = np.arange(len(task.classes))
        if task.positive is not None:
            labels = (labels == task.positive).astype(int)
        elif self.input == "labels" and not self._reads_an_order:
            whole = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in task.classes)
            labels = np.array([int(name) for name in task.classes] if whole else task.classes)
        if self.input != "labels":
            return labels[rows.truth], prediction.scores
        invalid = task.label_names[-1] if labels.dtype.kind == "U" else min(labels.min(), 0) - 1
        truth, predicted = labels[rows.truth], np.append(labels, invalid)[prediction.labels]
        return truth, predicted if task.positive is None else np.where(predicted == invalid, 1 - truth, predicted)


def _replicates(call: Callable[[Ints], float], rows: Rows, resampler: Resampler) -> Floats:
    """Rows are repeated rather than weighted, since not every function takes weights."""
    replicates = np.full(min(MOST_REPLICATES, resampler.replicates), np.nan)
    for index, repeats in enumerate(bucket_repeats(resampler.seed, len(replicates))):
        try:
            replicates[index] = call(np.repeat(np.arange(len(rows.bucket)), repeats[rows.bucket]))
        except ValueError:
            continue  # this replicate lacks a class; the engine counts how many do
    return replicates


def function_metric(path: str, options: dict[str, Any]) -> FunctionMetric:
    try:
        function, settings = pkgutil.resolve_name(path), _Options(**options)
        signature, arguments = inspect.signature(function), dict(settings.model_extra or {})
        signature.bind("truth", "output", **arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise RefusedError(f"The option '{first['loc'][0]}' of '{path}' is wrong. {first['msg']}.") from error
    except ImportError as error:
        raise RefusedError(
            f"'{path}' cannot be imported: {describe(error)}. A file beside the config must be listed in `plugins`."
        ) from error
    except (AttributeError, ValueError, TypeError) as error:
        raise RefusedError(f"'{path}' cannot be called as function(truth, output): {describe(error)}") from error
    second_parameter = [*signature.parameters, ""][1]
    given = settings.input or _INPUT_BY_PARAMETER.get(second_parameter, "labels")
    # scikit-learn's naming convention, but for the one score of its own that breaks it
    is_loss = path.endswith(("_loss", "_error", "_deviance", "davies_bouldin_score"))
    better = settings.better or ("lower" if is_loss else "higher" if path.endswith("_score") else None)
    traits = {
        "__doc__": inspect.getdoc(function) or f"The function {path}.",
        "better": better,
        "kind": next(kind.name for kind in registered_kinds() if given in kind.function_inputs),
        "needs": (_NEEDS.get(given, given),),
    }
    metric: type[FunctionMetric] = type("NamedFunction", (FunctionMetric,), traits)
    metric.name = path  # named only now, to stay out of the registry
    return metric(function=function, input=given, arguments=arguments)
