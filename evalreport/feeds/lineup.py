"""A dataset's models as the kinds of task are shown them: one at a time, and then those of a kind together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from evalreport.config.schema import ModelSpec
from evalreport.core.task import Kind, Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.layout import Layout
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.ready import ReadyModel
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

    @property
    def predicts(self) -> bool:
        """Whether the config says where its predictions are."""
        outputs = self.layout.outputs.get(self.name)
        return outputs is None or len(list(outputs.columns())) > len(outputs.measures)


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
    def names(self) -> list[str]:
        """Its entries in the config. A sweep counts once."""
        fitted = (recipe.model.family or recipe.model.name for recipe in self.recipes)
        return list(dict.fromkeys([*self.columns, *(one.name for one in self.saved), *fitted]))

    @property
    def fits_on_features(self) -> bool:
        return any(recipe.spec.takes_matrix for recipe in self.recipes)

    def in_order(self, models: Iterable[Model]) -> tuple[Model, ...]:
        places = {name: place for place, name in enumerate(self.order)}
        return tuple(sorted(models, key=lambda model: places[model.family or model.name]))
