"""The models of one kind on one dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.data.chunk import Chunk
from evalreport.data.features import Features
from evalreport.data.layout import models_on
from evalreport.data.roles import Layout
from evalreport.models.inputs import SavedModel
from evalreport.models.jobs import Matrix
from evalreport.models.recipes import Recipe, recipes
from evalreport.task import Kind, Model


@dataclass(frozen=True)
class Lineup:
    columns: Sequence[str]
    saved: Sequence[SavedModel]
    recipes: Sequence[Recipe]
    order: Sequence[str]
    """The config's entries."""

    def __len__(self) -> int:
        return len(self.columns) + len(self.saved) + len(self.recipes)

    def in_order(self, models: Iterable[Model]) -> tuple[Model, ...]:
        places = {name: place for place, name in enumerate(self.order)}
        return tuple(sorted(models, key=lambda model: places[model.family or model.name]))


def lineups(layout: Layout) -> dict[Kind, Lineup]:
    specs = models_on(layout.config, layout.name)
    saved = [SavedModel(layout, name) for name, spec in specs.items() if spec.load]
    fitted = [
        recipe
        for name, spec in specs.items()
        if spec.estimator or spec.pipeline
        for recipe in recipes(layout.config, name)
    ]
    kinds: tuple[Kind, Kind] = ("classification", "clustering")
    return {
        kind: Lineup(
            [name for name, outputs in layout.outputs.items() if bool(outputs.cluster) == (kind == "clustering")],
            [model for model in saved if model.kind == kind],
            [recipe for recipe in fitted if recipe.kind == kind],
            list(specs),
        )
        for kind in kinds
    }


def matrix_of(features: Features, chunks: Sequence[Chunk]) -> Matrix:
    values = [features.matrix(chunk) for chunk in chunks]
    return Matrix(values[0] if len(values) == 1 else np.concatenate(values), features.names, features.indicators)
