"""Which inputs of a fitted model were categories in training. To an encoder, the text '10' is not the number 10."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evalreport.models.saved import boosters
from evalreport.models.saved.category_text import Categories, Cells
from evalreport.models.traits import inner_estimators, steps_of, takes_documents

Places = Sequence[int | None]
"""For each column that a step receives, the model's input that it still is, if any."""


def categorical_inputs(fitted: Any, names: Sequence[str], width: int, cells: Cells) -> dict[int, Categories]:
    """By the input's position. `names` is empty for a model that has none."""
    search = _Search({name: place for place, name in enumerate(names)}, cells)
    search.follow(fitted, range(width))
    return search.found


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
