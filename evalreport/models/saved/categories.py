"""Which inputs of a fitted model were categories in training. To an encoder, the text '10' is not the number 10."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalreport.models.saved import boosters
from evalreport.models.traits import inner_estimators, library_of, steps_of, takes_documents

Places = Sequence[int | None]
"""For each column that a step receives, the model's input that it still is, if any."""


@dataclass(frozen=True)
class Categories:
    known: Sequence[Any] | None = None
    """None when the model does not list them, and takes text."""
    as_dtype: bool = False
    """Whether the column must be a pandas categorical."""

    @property
    def are_numbers(self) -> bool:
        return self.known is not None and not any(isinstance(each, str) for each in self.known)


def categorical_inputs(fitted: Any, names: Sequence[str], width: int) -> dict[int, Categories]:
    """By the input's position. `names` is empty for a model that has none."""
    found: dict[int, Categories] = {}
    _follow(fitted, range(width), {name: place for place, name in enumerate(names)}, found)
    return found


def _follow(estimator: Any, places: Places, by_name: dict[str, int], found: dict[int, Categories]) -> Places:
    """Note the categories that this estimator knows, and say which inputs are in the columns that it hands on."""
    if hasattr(estimator, "steps"):
        for step in steps_of(estimator):
            places = _follow(step, places, by_name, found)
        return places
    if len(names := getattr(estimator, "feature_names_in_", ())) and all(name in by_name for name in names):
        places = [by_name[name] for name in names]
    if inner := inner_estimators(estimator):
        for each in inner:
            _follow(each, places, by_name, found)
        return []
    if getattr(estimator, "n_features_in_", 0) not in (0, len(places)):
        return []
    if hasattr(estimator, "transformers_"):
        return _follow_columns(estimator, places, by_name, found)
    own = _own_categories(estimator)
    for column, categories in own.items():
        if column < len(places) and (place := places[column]) is not None:
            found.setdefault(place, categories)
    return [] if own else places


def _follow_columns(transformer: Any, places: Places, by_name: dict[str, int], found: dict[int, Categories]) -> Places:
    handed_on: list[int | None] = []
    for name, part, _ in transformer.transformers_:
        # The one record that is the same however the columns were selected.
        taken = [places[column] for column in transformer._transformer_to_input_indices[name]]
        given = transformer.output_indices_[name]
        kept = _follow(part, taken, by_name, found) if taken and part != "drop" else []
        handed_on += kept if len(kept) == given.stop - given.start else [None] * (given.stop - given.start)
    return handed_on


def _own_categories(estimator: Any) -> dict[int, Categories]:
    if hasattr(estimator, "categories_"):
        return {column: Categories(known) for column, known in enumerate(estimator.categories_)}
    if takes_documents(estimator):
        return {0: Categories()}
    as_dtype = library_of(estimator) != "catboost"
    return {column: Categories(known, as_dtype) for column, known in boosters.categories(estimator).items()}
