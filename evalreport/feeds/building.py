"""Makes a dataset's feeds, one for each kind of task."""

from dataclasses import replace
from functools import partial

from evalreport.common.resources import Resources
from evalreport.core.batch import Feed
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.long import with_members
from evalreport.data.dataset import Dataset
from evalreport.data.reading.budget import Work
from evalreport.data.reading.source import Whole, open_source
from evalreport.feeds.cell_feeder import feeder_of
from evalreport.feeds.checks import kinds_of_models, refuse_unused_class_keys, refuse_unused_keys, unread_columns
from evalreport.feeds.feeder import Lineup
from evalreport.feeds.kind import all_kinds
from evalreport.models.fitting.recipes import Recipe, recipes
from evalreport.models.functions import FunctionModel
from evalreport.models.inputs import input_column
from evalreport.models.ready import ReadyModel


def feeds(layout: Layout, resources: Resources) -> list[Feed]:
    layout = with_members(layout)
    if not (lineups := _lineups(layout, resources)):
        return []
    refuse_unused_keys(layout, lineups)
    work = _work(layout, lineups)
    layout, source = open_source(layout, work, resources)
    dataset, made = Dataset(layout, source, resources.memory), []
    for lineup in lineups:
        feed = _feed(dataset, lineup, resources)
        alone = [name for name in lineup.names if len(lineup.names) > 1 and _is_judged_alone(dataset, name)]
        made.append(replace(feed, alone=[partial(_feed, dataset, lineup.only([one]), resources) for one in alone]))
    refuse_unused_class_keys(layout, [feed.task for feed in made])
    dataset.warnings += unread_columns(layout, work.columns)
    if resources.workers and isinstance(source, Whole) and not any(lineup.recipes for lineup in lineups):
        dataset.warnings.append("`engine.dask` is not used, since the rows cannot be streamed and no model is fitted.")
    warnings = [f"On {layout.name}, {warning}" for warning in dict.fromkeys(dataset.warnings)]
    return [replace(made[0], warnings=warnings), *made[1:]]


def _lineups(layout: Layout, resources: Resources) -> list[Lineup]:
    """Loads the saved models, since only then is their kind known."""
    saved, fitted = list[ReadyModel](), list[Recipe]()
    for name, spec in layout.models.items():
        if spec.load:
            from evalreport.models.saved.loading import SavedModel

            saved.append(SavedModel(layout, name))
        elif spec.function:
            saved.append(FunctionModel(layout, name, resources))
        elif spec.estimator or spec.pipeline:
            fitted += recipes(layout.config, name)
    roles = {one.name: one.role for one in saved} | {one.model.family or one.model.name: one.role for one in fitted}
    kinds, lineups = kinds_of_models(layout, roles), []
    for kind in all_kinds():
        if names := [name for name in kinds if kinds[name] is kind]:
            lineups.append(Lineup(kind, names, list(layout.outputs), saved, fitted).only(names))
    return lineups


def _feed(dataset: Dataset, lineup: Lineup, resources: Resources) -> Feed:
    return feeder_of(lineup.kind)(dataset, lineup, resources).feed()


def _work(layout: Layout, lineups: list[Lineup]) -> Work:
    """It has the columns that any model needs, so that a table in memory is read once."""
    saved = [model for lineup in lineups for model in lineup.saved]
    fitted = [recipe.model for lineup in lineups for recipe in lineup.recipes]
    inputs = [input_column(layout, model.family or model.name) for model in fitted]
    columns = [*layout.described(), *layout.carried, *(column for model in saved for column in model.named)]
    columns += [*(column for outputs in layout.outputs.values() for column in outputs.values()), *filter(None, inputs)]
    are_shown = any(feeder_of(one.kind).reads_features(layout, one) for one in lineups)
    if are_shown or None in inputs or any(not model.named for model in saved):
        columns += layout.features
    return Work(
        columns,
        models=len(layout.outputs) + len(saved) + len(fitted),
        obstacle=next(filter(None, (feeder_of(one.kind).obstacle(layout, one) for one in lineups)), None),
        cells=sum(one.kind.numbers_per_unit(layout, one.names) for one in lineups),
        runs_models=bool(saved),
        predicts_amounts=all({"target", "prediction"} <= {*one.kind.numeric_keys} for one in lineups),
        calls_functions=any(model.spec.function for model in saved),
    )


def _is_judged_alone(dataset: Dataset, model: str) -> bool:
    """A `min` or `max` gate judges a model on all its own rows, even those that were dropped for a rival's gaps."""
    layout = dataset.layout
    own = layout.outputs[model].values() if model in layout.outputs else ()
    limits = [gate for gate in layout.config.gates if (gate.min, gate.max) != (None, None)]
    gated = [gate.model for gate in limits if gate.dataset in (None, layout.name)]
    is_gated = any(one is None or model in (one, one.partition("[")[0]) or model.startswith(f"{one}[") for one in gated)
    return is_gated and bool(dataset.gaps - {*layout.described(), *own})
