"""A fitted object with scikit-learn's methods."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from evalreport.config.models import Input, OneColumn
from evalreport.models.conversions import as_column, as_matrix, as_named
from evalreport.models.fitting.jobs import dense, names_after
from evalreport.models.outputs import Expected, Output, amounts, as_labels, classify, tag
from evalreport.models.saved.categories import categorical_inputs
from evalreport.models.saved.category_text import Categories, Cells
from evalreport.models.traits import Role, accepts_missing, innermost_steps, library_of, steps_of, takes_documents


@dataclass(frozen=True)
class FittedEstimator:
    fitted: Any
    role: Role
    form: Input | None
    """What the config says that it receives."""
    warnings: tuple[str, ...]
    inputs: tuple[str, ...]
    """The names of its features, if it knows them."""
    width: int | None
    categories: Mapping[int, Categories] = field(default_factory=dict)

    @staticmethod
    def of(fitted: Any, role: Role, form: Input | None, warnings: tuple[str, ...]) -> "FittedEstimator":
        # CatBoost keeps its names elsewhere, and it and LightGBM make some up for a matrix.
        holders = [fitted, innermost_steps(fitted)[0]]
        known = (getattr(each, key, None) for each in holders for key in ("feature_names_in_", "feature_names_"))
        names = tuple(map(str, next((each for each in known if each is not None), ())))
        width = getattr(fitted, "n_features_in_", None) or len(names) or None
        inputs = () if all(name in (f"Column_{place}", str(place)) for place, name in enumerate(names)) else names
        return FittedEstimator(fitted, role, form, warnings, inputs, width)

    def find_categories(self, cells: Cells) -> dict[int, Categories]:
        return categorical_inputs(self.fitted, self.inputs, self.width or 1, cells)

    def with_categories(self, categories: Mapping[int, Categories]) -> "FittedEstimator":
        return replace(self, categories=categories)

    def accepts_missing(self, place: int) -> bool:
        return place in self.categories or accepts_missing(innermost_steps(self.fitted), self.role)

    def wants_number(self, place: int) -> bool | None:
        """Whether the input at this position is a number, or None if the model does not say."""
        return self.categories[place].are_numbers if place in self.categories else None

    def predict(self, frame: pl.DataFrame, expected: Expected) -> Output:
        rows = self._rows(frame)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if expected.role == "regressor":
                return amounts(self.fitted.predict(rows), len(frame))
            if expected.role == "tagger":
                return tag(self.fitted, rows)
            if expected.role != "clusterer":
                return classify(self.fitted, rows)
            output = Output(as_labels(self.fitted.predict(rows)))
            if len(steps_of(self.fitted)) == 1:
                return output
            space = dense(self.fitted[:-1].transform(rows))
        return replace(output, space=space, space_names=names_after(self.fitted[:-1], self.inputs, space.shape[1]))

    def _rows(self, frame: pl.DataFrame) -> Any:
        steps = innermost_steps(self.fitted)
        is_catboost = library_of(steps[0]) == "catboost"
        if is_catboost:  # It refuses a missing category, so its users turn those into text.
            frame = frame.with_columns(pl.col(pl.String).fill_null("nan"))
        if takes_documents(steps[0]) or (isinstance(self.form, OneColumn) and self.width is None):
            return as_column(frame.to_series())
        listed = {frame.columns[place]: each.known for place, each in self.categories.items() if each.as_dtype}
        if not (self.inputs or listed or self.form == "frame"):
            return as_matrix(frame)
        # Any other bare estimator takes text only as a categorical.
        text = [series.name for series in frame if series.dtype == pl.String and len(steps) == 1 and not is_catboost]
        rows = as_named(frame, dict.fromkeys(text) | listed)
        for place, each in self.categories.items():  # To scikit-learn's encoders, None is another category than NaN.
            if each.known is not None and any(one is None for one in each.known) and hasattr(rows, "iloc"):
                name = frame.columns[place]
                rows[name] = rows[name].astype(object).where(rows[name].notna(), None)
        return rows
