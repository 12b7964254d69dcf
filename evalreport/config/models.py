"""The keys of a model."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from evalreport.config import forms
from evalreport.config.datasets import ReadOptions
from evalreport.config.forms import Keys, Name, Names, Scalar, SomeNames, Value
from evalreport.config.kind_keys import OpenKeys


class Step(Keys):
    """One step of a pipeline."""

    estimator: Name = Field(description="The import path of a class with a fit method.")
    params: dict[str, Value] = Field(default={}, description="Arguments for the class.")


def _scores(value: Any) -> Any:
    if isinstance(value, str) and value.strip() and "{" not in value:
        return str(value)
    advice = '"p_{class}", a map from class to column, or one column of lists or maps'
    return forms.pattern_or_map(value, "class", advice)


def _measures(value: Any) -> Any:
    """A list names each measure after its column."""
    names = [value] if isinstance(value, str) else value
    return (
        {name: name for name in names} if isinstance(names, list) and all(isinstance(n, str) for n in names) else value
    )


class ThresholdChoice(Keys):
    """How to choose a threshold from the data."""

    choose_on: Name = Field(description="The dataset to choose it on.")
    best: Value = Field(default="f1", description="The metric to make best, in any form that `metrics` takes.")
    at_least: dict[Name, forms.Number] = Field(default={}, description="Floors on other metrics.")
    at_most: dict[Name, forms.Number] = Field(default={}, description="Ceilings on other metrics.")


def _thresholds(value: Any) -> Any:
    if isinstance(value, ThresholdChoice):
        return value
    if isinstance(value, Mapping) and value.keys() & {"choose_on", "at_least", "at_most"}:
        return ThresholdChoice.model_validate(value)
    if isinstance(value, Mapping) and isinstance(value.get("best"), str) and not value["best"][:1].isdigit():
        raise ValueError("should name the dataset to choose on, as in {choose_on: valid, best: f1}")
    if isinstance(value, Mapping):
        return {forms.as_text(label): _finite(number) for label, number in value.items()}
    return _finite(value)


def _finite(value: Any) -> Any:
    """Checked here, or each form of a threshold would report it."""
    if isinstance(number := forms.as_number(value), float) and not math.isfinite(number):
        raise ValueError("should be a finite number")
    return number


_Thresholds = Annotated[float | ThresholdChoice | dict[str, float], BeforeValidator(_thresholds)]


class OneColumn(Keys):
    """One column as a model's whole input."""

    column: Name = Field(description="The column, such as one of text.")


Input = Literal["matrix", "frame"] | OneColumn


def _input(value: Any) -> Any:
    if isinstance(value, Mapping) and list(value) == ["column"] and forms.as_text(value["column"]):
        return {"column": str(forms.as_text(value["column"]))}
    if isinstance(value, OneColumn):
        return value
    if value in ("matrix", "frame"):
        return str(value)
    raise ValueError("should be matrix, frame or {column: NAME}")


class ModelSpec(OpenKeys):
    """Predictions in columns, an estimator to fit, a fitted model to load, or a function to call."""

    declared_as = "model_keys"

    datasets: SomeNames | None = Field(default=None, description="The datasets to evaluate on. All by default.")
    prediction_columns: forms.OneOrByClass | None = Field(
        default=None,
        alias="prediction",
        description="The column of predicted labels or amounts. For several labels, also a pattern or a map.",
    )
    score: Name | None = Field(default=None, description="The column of scores for the positive class.")
    threshold_as_given: _Thresholds | None = Field(
        default=None,
        alias="threshold",
        description="The lowest score that predicts the positive class, a map by label, or a way to choose it.",
    )
    scores: (
        Annotated[str | dict[str, str], BeforeValidator(_scores, json_schema_input_type=str | dict[str, Scalar])] | None
    ) = Field(default=None, description="Each class's score: a pattern like p_{class}, a map, or a column of lists.")
    invalid: Literal["wrong"] | None = Field(
        default=None, description="Count a prediction that is empty or is not a class as a wrong answer."
    )
    extract: forms.RegularExpression | None = Field(
        default=None, description="A regular expression. The label is the first group of its last match."
    )
    by: Annotated[Names, AfterValidator(forms.distinct)] = Field(
        default=(), description="In a long table, the column that says which model a row is from."
    )
    measures: Annotated[
        dict[Name, Name], BeforeValidator(_measures, json_schema_input_type=dict[str, Scalar] | list[str] | str)
    ] = Field(default={}, description="Columns of numbers such as latency or cost, by the names that metrics use.")
    path: Names = Field(default=(), description="The model's own file of predictions.")
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read that file.")
    match: Literal["position"] | None = Field(
        default=None, description="Match that file's rows by position, even if a shared column is in another order."
    )
    estimator: Name | None = Field(
        default=None, description="The import path of a classifier, regressor or clusterer to fit."
    )
    params: dict[str, Value] = Field(default={}, description="Arguments for the estimator.")
    pipeline: tuple[Annotated[Step, forms.shorthand("estimator", Step)], ...] = Field(
        default=(), description="Transformers and then an estimator, fitted as one."
    )
    sweep: dict[str, forms.Values] = Field(
        default={}, description="Values to try for parameters. Each combination is a model."
    )
    fit_weight: bool = Field(default=False, description="Pass the dataset's weight to the estimator's fit.")
    load: Name | None = Field(
        default=None, description="A fitted model's file: ONNX, XGBoost, LightGBM, CatBoost, skops, joblib or pickle."
    )
    output: Name | None = Field(default=None, description="The output of an ONNX graph that holds its predictions.")
    trust: bool = Field(default=False, description="Allow that file to run code as it loads.")
    unseen_categories: Literal["refuse", "allow"] = Field(
        default="refuse", description="What to do when most rows hold a category that the loaded model never saw."
    )
    function: Name | None = Field(default=None, description="The import path of a function that predicts rows.")
    batch_size: forms.Count = Field(default=256, description="How many rows that function gets in one call.")
    timeout: Annotated[forms.Number, Field(gt=0, le=1e6)] | None = Field(
        default=None, description="The seconds after which one call of that function counts as failed."
    )
    version: Name | None = Field(default=None, description="Any text. Its answers are reused until this changes.")
    cache: bool | None = Field(
        default=None, description="Reuse the function's answers from earlier runs. By default, if it has a version."
    )
    input: Annotated[Input, BeforeValidator(_input)] | None = Field(
        default=None, description="What a function, estimator or loaded model receives: matrix, frame or a column."
    )

    @property
    def input_column(self) -> str | None:
        return self.input.column if isinstance(self.input, OneColumn) else None

    @property
    def takes_matrix(self) -> bool:
        """Whether, as an estimator to fit, it gets the encoded features."""
        return self.input in (None, "matrix")

    @property
    def prediction(self) -> str | None:
        """The prediction, if it is one column."""
        return forms.one_column(self.prediction_columns)

    @property
    def threshold_choice(self) -> ThresholdChoice | None:
        return self.threshold_as_given if isinstance(self.threshold_as_given, ThresholdChoice) else None

    @property
    def thresholds(self) -> float | dict[str, float] | None:
        """The threshold or those of the labels, if the config fixes them."""
        return None if isinstance(self.threshold_as_given, ThresholdChoice) else self.threshold_as_given

    @property
    def threshold(self) -> float | None:
        """The threshold, if it is one number."""
        return self.thresholds if isinstance(self.thresholds, float) else None

    @property
    def packed_scores(self) -> str | None:
        """The column that holds all of a row's scores, if `scores` names one."""
        return self.scores if isinstance(self.scores, str) and "{class}" not in self.scores else None

    @property
    def allows_invalid(self) -> bool:
        return self.invalid is not None or self.extract is not None
