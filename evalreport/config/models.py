"""The keys of a model."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evalreport.config import forms
from evalreport.config.datasets import ReadOptions
from evalreport.config.forms import Keys, Name, Names, Scalar, SomeNames, Value, optional
from evalreport.config.kind_keys import LINES_COLUMN, OpenKeys


class Step(Keys):
    """One step of a pipeline."""

    estimator: Name = Field(description="The import path of a class with a fit method.")
    params: dict[str, Value] = optional("Arguments for the class.", default={})


_Scores = Annotated[
    str | dict[str, str],
    forms.column_or_map(r"\{class\}|^\s*[^{\s][^{]*$", 'a pattern such as "p_{class}", a map, or a column of lists'),
]


def _measures(value: Any) -> Any:
    return forms.by_own_names([value] if isinstance(value, str) else value)


class ThresholdChoice(Keys):
    """How to choose a threshold from the data."""

    choose_on: Name = Field(description="The dataset to choose it on.")
    best: Value = optional("The metric to make best, in any form that `metrics` takes.", default="f1")
    at_least: dict[Name, forms.Number] = optional("Floors on other metrics.", default={})
    at_most: dict[Name, forms.Number] = optional("Ceilings on other metrics.", default={})


def _thresholds(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value if isinstance(value, ThresholdChoice) else forms.as_number(value)
    names_a_metric = isinstance(value.get("best"), str) and not value["best"][:1].isdigit()  # or `best` is a label
    if names_a_metric or value.keys() & {"choose_on", "at_least", "at_most"}:
        return ThresholdChoice.model_validate(value)
    return {forms.as_text(label): forms.as_number(number) for label, number in value.items()}


_Thresholds = Annotated[float | ThresholdChoice | dict[str, float], BeforeValidator(_thresholds)]


class OneColumn(Keys):
    """One column as a model's whole input."""

    column: Name = Field(description="The column, such as one of text.")


Input = Literal["matrix", "frame"] | OneColumn


class ModelSpec(OpenKeys):
    """Predictions in columns, an estimator to fit, a fitted model to load, or a function to call."""

    declared_as = "model_keys"

    datasets: SomeNames | None = optional("The datasets to evaluate on. All by default.")
    prediction_columns: forms.OneOrByClass | None = optional(
        "The column of predicted labels or amounts. For several labels, also a pattern or a map.", alias="prediction"
    )
    score: Name | None = optional("The column of scores for the positive class.")
    threshold_as_given: _Thresholds | None = optional(
        "The lowest score that predicts the positive class, a map by label, or a way to choose it.", alias="threshold"
    )
    scores: _Scores | None = optional("Each class's score: a pattern like p_{class}, a map, or a column of lists.")
    invalid: Literal["wrong"] | None = optional("Count a prediction that is empty or is not a class as a wrong answer.")
    extract: forms.RegularExpression | None = optional(
        "A regular expression. The label is the first group of its last match."
    )
    by: Annotated[Names, AfterValidator(forms.distinct)] = optional(
        "In a long table, the column that says which model a row is from.", default=()
    )
    measures: Annotated[
        dict[Name, Name], BeforeValidator(_measures, json_schema_input_type=dict[str, Scalar] | list[str] | str)
    ] = optional("Columns of numbers such as latency or cost, by the names that metrics use.", default={})
    path: Names = optional("The model's own file of predictions.", default=())
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read that file.")
    match: Literal["position"] | None = optional(
        "Match that file's rows by position, even if a shared column is in another order."
    )
    estimator: Name | None = optional("The import path of a classifier, regressor or clusterer to fit.")
    params: dict[str, Value] = optional("Arguments for the estimator.", default={})
    pipeline: tuple[Annotated[Step, forms.shorthand("estimator", Step)], ...] = optional(
        "Transformers and then an estimator, fitted as one.", default=()
    )
    sweep: dict[str, forms.Values] = optional("Values to try for parameters. Each combination is a model.", default={})
    fit_weight: bool = optional("Pass the dataset's weight to the estimator's fit.", default=False)
    load: Name | None = optional("A fitted model's file: ONNX, XGBoost, LightGBM, CatBoost, skops, joblib or pickle.")
    output: Name | None = optional("The output of an ONNX graph that holds its predictions.")
    trust: bool = optional("Allow that file to run code as it loads.", default=False)
    unseen_categories: Literal["refuse", "allow"] = optional(
        "What to do when most rows hold a category that the loaded model never saw.", default="refuse"
    )
    function: Name | None = optional("The import path of a function that predicts rows.")
    batch_size: forms.Count = optional("How many rows that function gets in one call.", default=256)
    timeout: Annotated[forms.Number, Field(gt=0, le=1e6)] | None = optional(
        "The seconds after which one call of that function counts as failed."
    )
    version: Name | None = optional("Any text. Its answers are reused until this changes.")
    cache: bool | None = optional("Reuse the function's answers from earlier runs. By default, if it has a version.")
    input: Annotated[Input, forms.either("matrix, frame or {column: NAME}")] | None = optional(
        "What a function, estimator or loaded model receives: matrix, frame or a column."
    )

    @model_validator(mode="after")
    def _with_column_of_lines(self) -> Self:
        is_unnamed = self.read.lines and self.given.keys().isdisjoint({"prediction", "score", "scores", "measures"})
        return self.with_keys(prediction=LINES_COLUMN) if is_unnamed else self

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
