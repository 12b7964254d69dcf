"""What a kind of task is shown of a table, and the ways in which it can read it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evalreport.data.spelling import usual_positive
from evalreport.guessing.fields import Field, Named, families_in
from evalreport.guessing.files import Flags
from evalreport.guessing.names import COST, GROUP, ID, LIKELY, MODEL, REPEAT, STATED, USUAL, words_of

CLEAR = 0.3
"""A skill that a column seldom has by chance."""
FEW = 20
"""The most values of a column that makes slices."""
_MOST_CATEGORIES, _MOST_CODES = 50, 6
_Truth = TypeVar("_Truth", bound=Named)


@dataclass
class Output:
    """A model's column, or its family of columns."""

    source: Named
    keys: dict[str, Any]
    skill: float = 1
    """How well it follows the truth: 0 for chance, and 1 for perfectly."""
    is_evident: bool = False
    """Whether its form shows it to be a model's, whatever its name."""
    beside: Sequence[Field] = ()
    """The other columns that its keys name."""


@dataclass
class Reading:
    about: str
    """What the truth holds, such as `3 classes`, or else what would be evaluated."""
    truth: Named | None
    outputs: list[Output]
    keys: dict[str, Any] = field(default_factory=dict)
    """Further keys of the dataset."""
    estimators: dict[str, Any] = field(default_factory=dict)
    """The models to fit in place of outputs."""
    metrics: list[Any] = field(default_factory=list)
    rank: int | None = None
    """For a kind that needs no truth, how firmly the names speak for the reading."""
    is_exclusive: bool = False
    """Whether the truth's form rules out plainer readings of its columns."""
    doubt: str = ""
    """What only the user can confirm."""
    task: str = ""

    @property
    def used(self) -> set[Field]:
        columns = (one for output in self.outputs for one in (*output.source.fields, *output.beside))
        return {*columns, *(self.truth.fields if self.truth else ())}

    def has(self, column: Field) -> bool:
        """Whether it uses this column, or one in which it is nested."""
        return any(f"{column.name}.".startswith(f"{one.name}.") for one in self.used)

    def add(self, output: Output | None) -> None:
        """A column with no sign of being a model's must follow the truth, and not be a copy of it."""
        if output and (output.is_evident or output.source.is_output or CLEAR / 2 < output.skill < 1):
            self.outputs.append(output)


class Clues:
    """A table's columns, with those set apart that say what a row is."""

    def __init__(self, fields: Sequence[Field], flags: Flags) -> None:
        self.fields, self.flags = fields, flags
        stated = (flags.target, *flags.prediction)
        plain = [one for one in fields if not (one.name in stated or one.rank or one.is_output or one.is_nested)]
        keys = [one for one in plain if (ID & {*words_of(one.name)[-1:]} or one.words <= GROUP) and not one.has_gaps]
        self.id = next((one for one in keys if one.is_unique), None)
        self.group = next((one for one in keys if FEW < one.distinct < len(one.values)), None)
        self.weight = next((one for one in plain if one.is_number and {"weight", "weights"} & one.words), None)
        self.dates = [one for one in plain if one.days]
        self.free = [one for one in fields if one not in (self.id, self.group, *self.dates)]
        """What could be the truth, an output or a feature."""
        self.families = families_in(self.free)
        outputs = [{word[:5] for word in one.words} for one in self.free if one.is_output]
        truths = [one.words for one in self.free if one.rank]
        for one in (*self.free, *self.families):
            one.is_output |= "score" in one.words and any(one.words - {"score"} <= words for words in truths)
            if not (one.rank or one.is_output) and any(set() < {word[:5] for word in one.words} < o for o in outputs):
                one.rank = LIKELY  # as `price` is beside `predicted_price`
            one.is_output = one.name in flags.prediction or (one.is_output and not flags.prediction)
            if one.name == flags.target:
                one.is_output, one.rank = False, STATED

    def truths(self, able: Iterable[_Truth]) -> list[_Truth]:
        """The few of these that are worth trying as the truth."""
        if self.flags.target or self.flags.no_target:
            return [one for one in able if one.rank == STATED]
        likely = (one for one in able if not one.is_output and (one.rank or not one.words & (MODEL | {"weight"})))
        first = sorted(likely, key=lambda one: (-one.rank, self.free[-1] not in one.fields))[:12]
        return [one for one in first if one.rank or first[0].rank < USUAL]

    def features(self, reading: Reading) -> list[Field]:
        """What to fit on. Without a truth, a category or a small code would outweigh the measurements in a distance."""
        rest = [
            one for one in self.free if not (reading.has(one) or one.is_output or {"sample", "weight"} <= one.words)
        ]
        if reading.truth:
            return [one for one in rest if one.is_number or (one.classes and one.distinct <= _MOST_CATEGORIES)]
        numbers = [one for one in rest if one.is_number]
        return [one for one in numbers if one.is_fractional or one.distinct > _MOST_CODES] or numbers

    def leaves_numbers(self, reading: Reading) -> bool:
        """Among numbers that have no role, a column that follows the truth may be just one more feature."""
        rest = (one for one in self.free if not (reading.has(one) or one is self.weight or one.words & (COST | REPEAT)))
        numbers = (one for one in rest if (one.is_number or usual_positive(one.classes)) and one.distinct > 1)
        return any(not (one.is_unique and one.values.is_sorted()) for one in numbers)


def scaled(estimator: str, **params: Any) -> dict[str, Any]:
    """A pipeline that standardises the features first."""
    return {"pipeline": ["sklearn.preprocessing.StandardScaler", {"estimator": estimator, "params": params}]}
