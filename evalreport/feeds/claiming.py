"""Sorts a dataset's models by their kind of task."""

from collections.abc import Iterator

from evalreport.common.errors import Problems, RefusedError
from evalreport.common.resources import Resources
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import TaskKind, all_kinds
from evalreport.feeds.lineup import Entrant, Lineup
from evalreport.models.fitting.inputs import fitting_problems
from evalreport.models.fitting.recipes import recipes
from evalreport.models.inputs import input_column
from evalreport.models.ready import FunctionModel, ReadyModel, SavedModel


def kind_of(entrant: Entrant) -> TaskKind:
    return max(all_kinds(), key=lambda kind: kind.claims(entrant))


def problems_of(entrant: Entrant, kind: TaskKind) -> Iterator[str]:
    layout, name = entrant.layout, entrant.name
    if kind.supervised and layout.spec.task not in (None, kind.name):
        yield (
            f"{entrant.where()}: model '{name}' is a {kind.model_noun}, but dataset '{layout.name}' has "
            f"`task: {layout.spec.task}`. Change one of them, or keep them apart with the model's `datasets`."
        )
    yield from kind.problems(entrant)
    try:
        input_column(layout, name)
    except RefusedError as refusal:
        yield from refusal.problems
    if entrant.spec.estimator or entrant.spec.pipeline:
        yield from fitting_problems(layout, name)


def lineups(layout: Layout, resources: Resources) -> list[Lineup]:
    """Loads the saved models, since only then is their kind known."""
    specs = models_on(layout.config, layout.name)
    saved: dict[str, ReadyModel] = {name: SavedModel(layout, name) for name, spec in specs.items() if spec.load}
    saved |= {name: FunctionModel(layout, name, resources) for name, spec in specs.items() if spec.function}
    fitted = {name: recipes(layout.config, name) for name, spec in specs.items() if spec.estimator or spec.pipeline}
    roles = {name: one.role for name, one in saved.items()} | {name: some[0].role for name, some in fitted.items()}
    entrants = [Entrant(layout, name, roles.get(name), roles) for name in specs]
    claimed = [(one, kind_of(one)) for one in entrants]
    Problems(problem for one, kind in claimed for problem in problems_of(one, kind)).refuse_if_any()
    by_kind = {kind.name: [one.name for one, its_kind in claimed if its_kind is kind] for kind in all_kinds()}
    return [
        Lineup(
            kind,
            [name for name in names if name in layout.outputs],
            [saved[name] for name in names if name in saved],
            [recipe for name in names for recipe in fitted.get(name, ())],
            list(specs),
        )
        for kind, names in by_kind.items()
        if names
    ]
