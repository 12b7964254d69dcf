"""Sorts a dataset's models by their kind of task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalreport.common.errors import Problems, RefusedError
from evalreport.common.resources import Resources
from evalreport.config.schema import ModelSpec
from evalreport.core.task import Kind, Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import Layout
from evalreport.feeds.kind import TaskKind, all_kinds
from evalreport.models.fitting.inputs import fitting_problems
from evalreport.models.fitting.recipes import Recipe, recipes
from evalreport.models.inputs import input_column
from evalreport.models.ready import FunctionModel, ReadyModel, SavedModel
from evalreport.models.traits import Role


@dataclass(frozen=True)
class Entrant:
    """One entry of the config's models, on one dataset."""

    layout: Layout
    name: str
    role: Role | None
    """What its estimator is, or None for columns."""
    known_roles: Mapping[str, Role | None] = field(default_factory=dict)
    """The roles of the config's models, as far as they are known."""

    @property
    def sample(self) -> Chunk | None:
        """The target's first rows. They are read on first use, so ask only when the config leaves the kind open."""
        return self.layout.target_sample

    @property
    def spec(self) -> ModelSpec:
        return self.layout.config.models[self.name]

    def where(self, *keys: str) -> str:
        return self.layout.config.where("models", self.name, *keys)

    @cached_property
    def kind(self) -> TaskKind:
        return max(all_kinds(), key=lambda kind: kind.claims(self))

    def problems(self) -> Iterator[str]:
        layout, kind = self.layout, self.kind
        if kind.supervised and layout.spec.task not in (None, kind.name):
            yield (
                f"{self.where()}: model '{self.name}' is a {kind.model_noun}, but dataset '{layout.name}' has "
                f"`task: {layout.spec.task}`. Change one of them, or keep them apart with the model's `datasets`."
            )
        yield from kind.problems(self)
        try:
            input_column(layout, self.name)
        except RefusedError as refusal:
            yield from refusal.problems
        if self.spec.estimator or self.spec.pipeline:
            yield from fitting_problems(layout, self.name)

    def idle_keys(self) -> list[str]:
        """The keys that it has and that only other kinds use."""
        foreign = {key for kind in all_kinds() for key in kind.model_keys} - self.kind.model_keys
        return sorted(foreign & self.spec.given.keys())


@dataclass(frozen=True)
class Lineup:
    """The models of one kind on one dataset."""

    kind: Kind
    columns: Sequence[str]
    saved: Sequence[ReadyModel]
    """Loaded models and functions."""
    recipes: Sequence[Recipe]
    order: Sequence[str]
    """The config's entries."""

    @property
    def fits_on_features(self) -> bool:
        return any(recipe.spec.takes_matrix for recipe in self.recipes)

    def in_order(self, models: Iterable[Model]) -> tuple[Model, ...]:
        places = {name: place for place, name in enumerate(self.order)}
        return tuple(sorted(models, key=lambda model: places[model.family or model.name]))


def lineups(layout: Layout, warnings: list[str], resources: Resources) -> list[Lineup]:
    """Loads the saved models, since only then is their kind known."""
    specs = models_on(layout.config, layout.name)
    saved: dict[str, ReadyModel] = {name: SavedModel(layout, name) for name, spec in specs.items() if spec.load}
    saved |= {name: FunctionModel(layout, name, resources) for name, spec in specs.items() if spec.function}
    fitted = {name: recipes(layout.config, name) for name, spec in specs.items() if spec.estimator or spec.pipeline}
    roles = {name: one.role for name, one in saved.items()} | {name: some[0].role for name, some in fitted.items()}
    entrants = [Entrant(layout, name, roles.get(name), roles) for name in specs]
    Problems(problem for entrant in entrants for problem in entrant.problems()).refuse_if_any()
    warnings.extend(
        f"model '{one.name}' is a {one.kind.model_noun}, so its `{key}` has no effect. Remove it."
        for one in entrants
        for key in one.idle_keys()
    )
    by_kind = {kind.name: [one.name for one in entrants if one.kind is kind] for kind in all_kinds()}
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
