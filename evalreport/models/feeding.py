"""Makes a feed for each dataset and kind of task."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from evalreport.batch import Feed
from evalreport.config.schema import Config
from evalreport.data import Demand
from evalreport.data.chunk import Column
from evalreport.data.dataset import Dataset
from evalreport.data.layout import models_on, open_layout
from evalreport.data.roles import Layout
from evalreport.data.source import open_source
from evalreport.data.splits import is_random
from evalreport.models.checks import refuse_unfit
from evalreport.models.classification import Classification
from evalreport.models.clustering import Clustering
from evalreport.models.lineup import Lineup, lineups
from evalreport.resources import Resources


def feeds(config: Config, demand: Demand, frames: Mapping[str, Any], resources: Resources) -> Iterator[Feed]:
    """`frames` replace the sources of the datasets that they name. Call `check` first."""
    for name in config.datasets:
        if models_on(config, name):
            yield from _feeds(open_layout(config, name, demand, frames), demand, resources)


def _feeds(layout: Layout, demand: Demand, resources: Resources) -> Iterator[Feed]:
    classifiers, clusterers = lineups(layout).values()
    refuse_unfit(layout, {model.name: model.kind for model in [*classifiers.saved, *clusterers.saved]})
    spec = layout.spec
    declared = bool(spec.features or spec.builtin or (spec.image and spec.image.shape))
    draws_features = demand.features and (declared or bool(classifiers.recipes)) and bool(classifiers)
    measured = demand.distances or declared or bool(clusterers.recipes or clusterers.saved)
    columns = _columns(layout, classifiers, clusterers, draws_features or (measured and bool(clusterers)))
    obstacle = _obstacle(layout, classifiers, clusterers)
    source = open_source(layout, columns, len(classifiers) + len(clusterers), obstacle, resources)
    dataset = Dataset(layout, source, resources.memory)
    made = [Classification(dataset, classifiers, draws_features, resources).feed()] if classifiers else []
    made += [Clustering(dataset, clusterers, measured, resources).feed()] if clusterers else []
    warnings = [f"On {layout.name}, {warning}" for warning in dict.fromkeys(dataset.warnings)]
    made[0] = replace(made[0], warnings=warnings)
    del dataset, source  # the engine needs the memory of the rows as they were read
    while made:
        yield made.pop(0)


def _columns(layout: Layout, classifiers: Lineup, clusterers: Lineup, with_features: bool) -> list[Column]:
    """All that any model needs, so that a table in memory is read once."""
    saved = [*classifiers.saved, *clusterers.saved]
    columns = [
        *layout.described(),
        *layout.carried,
        *(column for model in saved for column in model.named or ()),
    ]
    columns += [column for outputs in layout.outputs.values() for column in outputs.columns()]
    if with_features or classifiers.recipes or any(not model.named for model in saved):
        columns += layout.features
    return columns


def _obstacle(layout: Layout, classifiers: Lineup, clusterers: Lineup) -> str | None:
    if classifiers.recipes or clusterers.recipes:
        return "fitting"
    if clusterers.saved:
        return "a saved clusterer"
    return "a random split" if classifiers and is_random(layout.spec.split) else None
