"""The keys of a model."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalreport.config import forms
from evalreport.config.datasets import ReadOptions
from evalreport.config.forms import Keys, Name, Names, Number, Scalar, SomeNames, Value


class Step(Keys):
    """One step of a pipeline."""

    estimator: Name = Field(description="The import path of a class with a fit method.")
    params: dict[str, Value] = Field(default={}, description="Arguments for the class.")


def _step(value: Any) -> Any:
    return {"estimator": value} if isinstance(value, str) else value


def _pattern_or_map(value: Any, blank: str, advice: str) -> Any:
    if isinstance(value, str) and f"{{{blank}}}" in value:
        return str(value)
    if value == {blank: ""}:  # What YAML makes of {class} without quotes.
        return f"{{{blank}}}"
    if isinstance(value, Mapping) and value:
        columns = {forms.as_text(label): forms.as_text(column) for label, column in value.items()}
        if all(isinstance(text, str) and text for pair in columns.items() for text in pair):
            return columns
    raise ValueError(f"should be a pattern such as {advice}")


def _scores(value: Any) -> Any:
    return _pattern_or_map(value, "class", '"p_{class}", or a map from class to column (one column is a `score`)')


def _quantiles(value: Any) -> Any:
    return _pattern_or_map(value, "level", '"q{level}", or a map from level to column such as {0.1: p10}')


class ModelSpec(Keys):
    """Predictions in columns, an estimator to fit, or a fitted model to load."""

    datasets: SomeNames | None = Field(default=None, description="The datasets to evaluate on. All by default.")
    prediction: Name | None = Field(default=None, description="The column of predicted labels or amounts.")
    score: Name | None = Field(default=None, description="The column of scores for the positive class.")
    threshold: Number | None = Field(default=None, description="The lowest score that predicts the positive class.")
    scores: (
        Annotated[str | dict[str, str], BeforeValidator(_scores, json_schema_input_type=str | dict[str, Scalar])] | None
    ) = Field(default=None, description="A score column for each class: a pattern like p_{class}, or a map.")
    quantiles: (
        Annotated[str | dict[str, str], BeforeValidator(_quantiles, json_schema_input_type=str | dict[str, Scalar])]
        | None
    ) = Field(default=None, description="A column for each predicted quantile: a pattern like q{level}, or a map.")
    cluster: Name | None = Field(default=None, description="The column of cluster labels.")
    noise: Name = Field(default="-1", description="The cluster label of rows that are in no cluster.")
    path: Names = Field(default=(), description="The model's own file of predictions.")
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read that file.")
    estimator: Name | None = Field(
        default=None, description="The import path of a classifier, regressor or clusterer to fit."
    )
    params: dict[str, Value] = Field(default={}, description="Arguments for the estimator.")
    pipeline: tuple[Annotated[Step, BeforeValidator(_step, json_schema_input_type=str | Step)], ...] = Field(
        default=(), description="Transformers and then an estimator, fitted as one."
    )
    sweep: dict[str, forms.Values] = Field(
        default={}, description="Values to try for parameters. Each combination is a model."
    )
    load: Name | None = Field(default=None, description="A fitted model's file: ONNX, skops, joblib or pickle.")
    trust: bool = Field(default=False, description="Allow that file to run code as it loads.")
