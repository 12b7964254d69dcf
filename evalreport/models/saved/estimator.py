"""A fitted object with scikit-learn's methods, and the inputs that were categories in its training."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from evalreport.config.models import Input, OneColumn
from evalreport.models.fitting.jobs import names_after
from evalreport.models.inputs import as_column, as_matrix, as_named
from evalreport.models.outputs import Expected, Output, as_labels, dense, output_of
from evalreport.models.saved import boosters
from evalreport.models.saved.categories import Categories, Cells
from evalreport.models.traits import (
    Role,
    accepts_missing,
    inner_estimators,
    innermost_steps,
    library_of,
    steps_of,
    takes_documents,
)

Places = Sequence[int | None]
"""For each column that a step receives, the model's input that it still is, if any."""


class FittedEstimator:
    def __init__(self, fitted: Any, role: Role, form: Input | None, warnings: tuple[str, ...]) -> None:
        """`form` is what the config says that it receives."""
        self.fitted, self.role, self.form, self.warnings = fitted, role, form, warnings
        # CatBoost keeps its names elsewhere, and it and LightGBM make some up for a matrix.
        holders = [fitted, innermost_steps(fitted)[0]]
        known = (getattr(each, key, None) for each in holders for key in ("feature_names_in_", "feature_names_"))
        names = tuple(map(str, next((each for each in known if each is not None), ())))
        self.inputs = () if all(name in (f"Column_{at}", str(at)) for at, name in enumerate(names)) else names
        """The names of its features, if it knows them."""
        self.width: int | None = getattr(fitted, "n_features_in_", None) or len(names) or None
        self.categories: dict[int, Categories] = {}

    def find_categories(self, cells: Cells) -> dict[int, Categories]:
        """By the input's position. To an encoder, the text '10' is not the number 10."""
        search = _Search({name: place for place, name in enumerate(self.inputs)}, cells)
        search.follow(self.fitted, range(self.width or 1))
        return search.found

    def accepts_missing(self, place: int) -> bool:
        return place in self.categories or accepts_missing(innermost_steps(self.fitted), self.role)

    def wants_number(self, place: int) -> bool | None:
        """Whether the input at this position is a number, or None if the model does not say."""
        return self.categories[place].are_numbers if place in self.categories else None

    def predict(self, frame: pl.DataFrame, expected: Expected) -> Output:
        rows = self._rows(frame)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if expected.role != "clusterer":
                return output_of(self.fitted, rows, expected.role)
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


@dataclass
class _Search:
    by_name: dict[str, int]
    cells: Cells
    found: dict[int, Categories] = field(default_factory=dict)
    changed: set[int | None] = field(default_factory=set)
    """The inputs that a step on the present branch may have changed."""

    def follow(self, estimator: Any, places: Places) -> Places:
        """Note the categories that this estimator knows, and say which inputs are in the columns that it hands on."""
        if hasattr(estimator, "steps"):
            for step in steps_of(estimator):
                places = self.follow(step, places)
            return places
        if len(names := getattr(estimator, "feature_names_in_", ())) and all(name in self.by_name for name in names):
            places = [self.by_name[name] for name in names]
        if inner := inner_estimators(estimator):
            for each in inner:
                replace(self, changed=set(self.changed)).follow(each, places)
            return []
        if getattr(estimator, "n_features_in_", 0) not in (0, len(places)):
            return []
        if hasattr(estimator, "transformers_"):
            return self._follow_columns(estimator, places)
        known = {column: place for column, place in enumerate(places) if place is not None}
        own = _own_categories(estimator, lambda column: self.cells(known[column]) if column in known else Counter())
        for column in own.keys() & known.keys():
            self.found.setdefault(known[column], replace(own[column], is_direct=known[column] not in self.changed))
        if not _keeps_values(estimator):
            self.changed.update(places)
        return [] if own else places

    def _follow_columns(self, transformer: Any, places: Places) -> Places:
        handed_on: list[int | None] = []
        before = set(self.changed)
        for name, part, _ in transformer.transformers_:
            # The one record that is the same however the columns were selected.
            taken = [places[column] for column in transformer._transformer_to_input_indices[name]]
            given, branch = transformer.output_indices_[name], replace(self, changed=set(before))
            kept = branch.follow(part, taken) if taken and part != "drop" else []
            handed_on += kept if len(kept) == given.stop - given.start else [None] * (given.stop - given.start)
            self.changed |= branch.changed
        return handed_on


def _keeps_values(step: Any) -> bool:
    """A ColumnTransformer passes columns through with a FunctionTransformer that has no function."""
    return isinstance(step, str) or "Imputer" in type(step).__name__ or getattr(step, "func", True) is None


def _own_categories(estimator: Any, cells: Cells) -> dict[int, Categories]:
    if hasattr(estimator, "categories_"):
        return {column: Categories(known) for column, known in enumerate(estimator.categories_)}
    return {0: Categories()} if takes_documents(estimator) else boosters.categories(estimator, cells)
