"""What a kind is shown of a table, and what it makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from evalreport.guessing.families import Family, families_in
from evalreport.guessing.fields import Field

_MOST_CANDIDATES = 12


@dataclass(frozen=True)
class Clues:
    fields: Sequence[Field]
    """In the table's order, without those that identify or weigh a row."""
    packed: Sequence[Family] = ()
    """Columns of lists or maps of numbers."""
    lists: Sequence[Field] = ()
    """Columns whose cells are lists."""
    target: str | None = None
    """The column or the pattern that the user named."""
    labelled: bool = True
    """False when the user said that there is no target."""

    @cached_property
    def families(self) -> list[Family]:
        able = (one for one in self.fields if one.numbers is not None or one.distinct <= 2)
        return [*self.packed, *families_in(able)]

    def candidates(self, able: Sequence[Field]) -> list[Field]:
        """The few of these that are worth trying as the target."""
        if self.target or not self.labelled:
            return [one for one in able if one.name == self.target]
        varied = (one for one in able if one.distinct > 1 or one.truth_hint > 0)
        return sorted(varied, key=lambda one: (-one.truth_hint, not self.is_outermost(one), one.distinct))[
            :_MOST_CANDIDATES
        ]

    def is_outermost(self, one: Field) -> bool:
        return one is self.fields[0] or one is self.fields[-1]

    def coverage(self, truth: Sequence[Field], models: Sequence["ModelGuess"]) -> float:
        """The share of the measurements, and of the fields with a role, that are these models' outputs."""
        outputs = {one for model in models for one in model.fields}
        others = [one for one in self.fields if one.is_measurement and one not in outputs and one not in truth]
        return len(outputs) / max(len(outputs) + len(others), 1)

    def strength(self, truth: Sequence[Field], models: Sequence["ModelGuess"]) -> float:
        """Columns that follow the target are probably features when they stand among many other measurements."""
        best = max(model.skill for model in models)
        if any(model.is_evident for model in models):
            return 0.3 + max(best, 0)
        return best * (0.25 + 0.75 * self.coverage(truth, models))


@dataclass
class ModelGuess:
    name: str
    keys: dict[str, Any]
    fields: list[Field]
    skill: float
    """How well it follows the target: 0 for chance, and 1 for perfectly."""
    is_evident: bool = False
    """Whether its name or its form shows it to be a model's, however poor the model."""
    scores: Literal["none", "margins", "probabilities"] = "none"
    levels: tuple[float, ...] = ()
    unlabelled: str | None = None
    """Why it has no single prediction for each row, if it has none."""
    suggested: list["Key"] = field(default_factory=list)

    def joined(self, scored: "ModelGuess") -> "ModelGuess":
        """One model from its predictions and its scores."""
        return ModelGuess(
            self.name or scored.name,
            self.keys | scored.keys,
            self.fields + scored.fields,
            max(self.skill, scored.skill),
            self.is_evident or scored.is_evident,
            scored.scores,
            scored.levels,
        )


@dataclass(frozen=True)
class Key:
    name: str
    value: Any
    why: str


@dataclass
class Guess:
    """One way to read the table. The strongest becomes the config."""

    strength: float
    """About 1 for a plain case."""
    target: str | list[str] | None = None
    truth: list[Field] = field(default_factory=list)
    summary: str = ""
    """What the target holds, such as '3 classes'."""
    classes: tuple[str, ...] = ()
    models: list[ModelGuess] = field(default_factory=list)
    estimators: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For a table without predictions, the config's entries for some models to fit."""
    keys: list[Key] = field(default_factory=list)
    """Further keys of the dataset."""
    suggested: list[Key] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    refusal: str | None = None
    """Why no config can be written, if this is the right reading."""


def paired(labelled: Sequence[ModelGuess], scored: Sequence[ModelGuess]) -> list[ModelGuess]:
    """One model for a column of predictions and the scores that share its name."""
    only_pair = len(labelled) == len(scored) == 1 and "" in (labelled[0].name, scored[0].name)
    models, alone = [], list(scored)
    for model in labelled:
        match = next((other for other in alone if only_pair or other.name == model.name), None)
        models.append(model.joined(match) if match else model)
        alone = [other for other in alone if other is not match]
    return models + alone


def without_truth(fields: Sequence[Field], why: str, strength: float = 0.45) -> Guess:
    """The reading in which these fields are a model's outputs, and nothing is the truth."""
    return Guess(
        strength,
        truth=list(fields),
        refusal=(
            f"it seems to hold predictions and no true values, since {why}. Run init on a file that has both, or "
            "name the column of true values with --target. If they are in another file, write a config with that "
            "file as the dataset and this one as a model's `path`, joined by `id`."
        ),
    )


def scaled(estimator: str, **params: Any) -> dict[str, Any]:
    """A pipeline that standardises the features first."""
    last = {"estimator": estimator, **({"params": params} if params else {})}
    return {"pipeline": [{"estimator": "sklearn.preprocessing.StandardScaler"}, last]}
