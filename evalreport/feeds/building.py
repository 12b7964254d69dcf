"""Makes a feed for each dataset and kind of task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from evalreport.common.resources import Resources
from evalreport.core.batch import Feed
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.finding import ExtraReads
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.long import with_members
from evalreport.data.dataset import Dataset
from evalreport.data.reading.budget import Work
from evalreport.data.reading.source import Whole, open_source
from evalreport.feeds.claiming import lineups
from evalreport.feeds.kind import kind_named
from evalreport.feeds.lineup import Lineup
from evalreport.feeds.own_rows import lineups_alone
from evalreport.feeds.unused_keys import harmless_keys, refuse_idle_keys
from evalreport.models.inputs import input_column


def feeds(layouts: list[Layout], demand: ExtraReads, resources: Resources) -> Iterator[Feed]:
    """Takes each layout out of the list in its turn, since a table can hold its rows."""
    while layouts:
        made = _feeds(layouts.pop(0), demand, resources)
        while made:
            yield made.pop(0)


def _feeds(layout: Layout, demand: ExtraReads, resources: Resources) -> list[Feed]:
    layout = with_members(layout)
    if not (entered := lineups(layout, resources)):
        return []
    refuse_idle_keys(layout, entered)
    kinds = [(kind_named(lineup.kind), lineup) for lineup in entered]
    with_features = {kind: kind.reads_features(layout, lineup, demand) for kind, lineup in kinds}
    obstacle = next(filter(None, (kind.obstacle(layout, lineup) for kind, lineup in kinds)), None)
    models = sum(len(lineup.columns) + len(lineup.saved) + len(lineup.recipes) for lineup in entered)
    columns = _columns(layout, entered, any(with_features.values()))
    cells = sum(kind.cells(layout, lineup) for kind, lineup in kinds)
    runs_models = any(one.saved for one in entered)
    amounts = all({"target", "prediction"} <= {*kind.numeric_keys} for kind in with_features)
    calls = any(one.spec.function for lineup in entered for one in lineup.saved)
    layout, source = open_source(layout, Work(columns, models, obstacle, cells, runs_models, amounts, calls), resources)
    dataset = Dataset(layout, source, resources.memory)
    made = []
    for kind, lineup in kinds:
        make = partial(kind.feed, dataset, with_features=with_features[kind], resources=resources)
        feed = make(lineup)
        made.append(replace(feed, alone=[partial(make, one) for one in lineups_alone(dataset, lineup)]))
    first, *others = made
    refuse_idle_keys(layout, entered, [feed.task for feed in made])
    warnings = list(harmless_keys(layout, columns))
    if resources.workers and isinstance(source, Whole) and not any(lineup.recipes for lineup in entered):
        warnings.append("`engine.dask` is not used, since the rows cannot be streamed and no model is fitted.")
    warnings = [f"On {layout.name}, {warning}" for warning in dict.fromkeys([*warnings, *dataset.warnings])]
    return [replace(first, warnings=warnings), *others]


def _columns(layout: Layout, entered: Sequence[Lineup], with_features: bool) -> list[Column]:
    """All that any model needs, so that a table in memory is read once."""
    saved = [model for lineup in entered for model in lineup.saved]
    columns = [*layout.described(), *layout.carried, *(column for model in saved for column in model.named or ())]
    columns += [column for outputs in layout.outputs.values() for column in outputs.columns()]
    fitted = {recipe.model.family or recipe.model.name for lineup in entered for recipe in lineup.recipes}
    inputs = [input_column(layout, name) for name in sorted(fitted)]
    columns += filter(None, inputs)
    if with_features or None in inputs or any(not model.named for model in saved):
        columns += layout.features
    return columns
