"""What can be refused from headers and imports alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalreport.common.errors import Problems, did_you_mean
from evalreport.config.schema import Config
from evalreport.core.task import Kind
from evalreport.data.columns.finding import ExtraReads, lacks, models_on, open_layout
from evalreport.data.columns.layout import Layout
from evalreport.feeds.claiming import kind_of, problems_of
from evalreport.feeds.kind import Claim, all_kinds
from evalreport.feeds.lineup import Entrant
from evalreport.feeds.unit_table import Sources
from evalreport.feeds.unused_keys import unused_top_keys
from evalreport.models.code import find_function
from evalreport.models.fitting.recipes import recipes
from evalreport.models.traits import Role


@dataclass(frozen=True)
class Checked:
    layouts: list[Layout]
    kinds: set[Kind] | None
    """None when a saved model's kind is still unknown."""


def check(config: Config, demand: ExtraReads, frames: Mapping[str, Any]) -> Checked:
    """Open the datasets, and refuse what shows without loading models. `frames` replace the sources they name."""
    problems, layouts, kinds = Problems(), [], set()
    for name in frames:
        if name not in config.datasets:
            problems.add(f"data['{name}']: the config has no such dataset.{did_you_mean(str(name), config.datasets)}")
    roles = _roles(config, problems)
    for name in config.datasets:
        with problems.gather():
            layouts.append(_layout(Sources(config, name, frames.get(name), demand), frames))
    for place, layout in enumerate(layouts):
        with problems.gather():
            layouts[place] = _like_the_labelled(layout, layouts, roles)
            for entrant in _entrants(layouts[place], roles):
                problems.found += problems_of(entrant, kind := kind_of(entrant))
                kinds.add(kind.name)
    for column in config.report.example_columns:
        if len(layouts) == len(config.datasets) > 0 and all(each.table.find(column) is None for each in layouts):
            problems.add(f"{config.where('report', 'examples')}: {lacks(layouts[0].table, column)}")
    problems.refuse_if_any()
    Problems(unused_top_keys(config)).refuse_if_any()  # only now, since a mistake may have taken a model out
    return Checked(layouts, kinds if len(roles) == len(config.models) else None)


def _layout(sources: Sources, frames: Mapping[str, Any]) -> Layout:
    for kind in all_kinds():
        if sources.dataset.task in (None, kind.name) and (units := kind.unit_table(sources)):
            return units.layout(sources, kind.name)
    layout = open_layout(sources.config, sources.name, sources.demand, frames)
    for kind in all_kinds():
        layout = kind.reread(layout)
    return layout


def _entrants(layout: Layout, roles: Mapping[str, Role | None]) -> list[Entrant]:
    names = [name for name in models_on(layout.config, layout.name) if name in roles or name in layout.outputs]
    return [Entrant(layout, name, roles.get(name), roles) for name in names]


def _like_the_labelled(layout: Layout, layouts: Sequence[Layout], roles: Mapping[str, Role | None]) -> Layout:
    """Without labels, little shows the kind of task. Its models then are what they are on the labelled datasets."""
    own = [one for one in _entrants(layout, roles) if kind_of(one).supervised] if len(layouts) > 1 else []
    if layout.spec.task or layout.spec.positive or any(kind_of(one).claims(one) > Claim.BY_DATA for one in own):
        return layout
    labelled = [other for other in layouts if other is not layout and other.truth_columns]
    others = [one for other in labelled for one in _entrants(other, roles)]
    kinds = [{kind_of(other).name for other in others if other.name == one.name} for one in own]
    if not all(kinds) or len(found := set[str]().union(*kinds)) != 1 or found == {kind_of(one).name for one in own}:
        return layout
    if layout.target_sample or any(not other.target_sample and not other.targets for other in labelled):
        return layout
    return replace(layout, spec=layout.spec.model_copy(update={"task": found.pop()}))


def _roles(config: Config, problems: Problems) -> dict[str, Role | None]:
    """The role of each model but the saved ones."""
    roles: dict[str, Role | None] = {}
    names = set(config.models)
    for name, spec in config.models.items():
        with problems.gather():
            if spec.load:
                if name not in config.objects:
                    from evalreport.models.saved.loading import check_file

                    check_file(config, name)
            elif spec.function:
                find_function(config, name)
                roles[name] = "predictor"
            elif spec.estimator or spec.pipeline:
                for recipe in recipes(config, name):
                    roles[name] = recipe.role
                    if spec.sweep and recipe.model.name in names:
                        problems.add(f"{config.where('models', name)}: two models are called '{recipe.model.name}'.")
                    names.add(recipe.model.name)
            else:
                roles[name] = None
    return roles
