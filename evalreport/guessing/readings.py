"""The ways in which the kinds of task can read a table, and the choice of the one that names and values agree on."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed
from evalreport.core.kinds import packages_of_kinds
from evalreport.data.spelling import usual_positive
from evalreport.guessing.fields import COST, LIKELY, MODEL, REPEAT, STATED, USUAL, Field, Named, families_in, words_of
from evalreport.guessing.files import Flags, OpenQuestionError

CLEAR = 0.3
"""A skill that a column seldom has by chance."""
FEW = 20
"""The most values of a column that makes slices."""
_ID = {"id", "uuid", "guid", "key", "index", "idx", "rowid", "row", "qid"}
_GROUP = {"query", "user", "patient", "customer", "session", "subject", "product", "store"}
_MOST_CATEGORIES, _MOST_CODES, _MOST_LISTED = 50, 6, 8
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
        keys = [one for one in plain if (_ID & {*words_of(one.name)[-1:]} or one.words <= _GROUP) and not one.has_gaps]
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
    """A pipeline that fills the features' gaps and standardises them first."""
    steps = ["sklearn.impute.SimpleImputer", "sklearn.preprocessing.StandardScaler"]
    return {"pipeline": [*steps, {"estimator": estimator, "params": params}]}


def choose(clues: Clues, file: str) -> Reading:
    """The one sure reading. Otherwise it asks, with the flags that choose each."""
    flags, known = clues.flags, [one.name for one in (*clues.fields, *clues.families)]
    for name in (name for name in (flags.target, *flags.prediction) if name and name not in known):
        hint = did_you_mean(name, known) or f" Its columns are {listed([one.name for one in clues.fields], 12)}."
        raise RefusedError(f"{file} has no column '{name}'.{hint}")
    found = list(_readings(clues))
    claimed = {column for one in found if one.is_exclusive and one.truth for column in one.truth.fields}
    found = [one for one in found if one.is_exclusive or not (one.truth and claimed & {*one.truth.fields})]
    ranks = [_rank(one, found, clues) for one in found]
    best = [one for one, rank in zip(found, ranks, strict=True) if rank and rank >= min(max(ranks), USUAL)]
    if len(best) == 1 and (not best[0].doubt or flags.prediction):
        return best[0]
    # Any column could be fitted, but the truth is usually named, or else comes last.
    last = None if any(one.rank for one in clues.free) else clues.fields[-1]
    found = [one for one in found if one.outputs or not one.truth or one.truth.rank or one.truth is last]
    found.sort(key=lambda one: (not one.outputs, -(one.truth.rank if one.truth else 0), -_skill(one)))
    answers = [(_described(one), _flags(one, found, clues)) for one in (best if best[1:] else found)[:_MOST_LISTED]]
    problem = "can be read in several ways" if best[1:] else "has no reading that both its names and its values support"
    advice = "Name the truth with --target and the models' columns with --prediction"
    if not answers:
        raise RefusedError(f"{file} {problem}. {advice}. If the truth is in another file, give init both.")
    raise OpenQuestionError(f"{file} {problem}. {advice}, or choose from these:", answers)


def _readings(clues: Clues) -> Iterator[Reading]:
    """Those that the flags allow."""
    flags, stated = clues.flags, {*clues.flags.prediction}
    for module in packages_of_kinds("guess"):
        task = module.split(".")[-2]
        for reading in importlib.import_module(module).readings(clues) if flags.task in (None, task) else ():
            # Beside columns that are plainly models', one that merely follows the truth is probably a feature.
            plain = [one for one in reading.outputs if one.source.is_output or (one.is_evident and not stated)]
            reading = replace(reading, task=task, outputs=plain if plain or stated else reading.outputs)
            has_models = (reading.estimators and clues.features(reading)) or (reading.outputs and not flags.fit)
            named = {one.name for one in (*reading.used, *(output.source for output in plain))}
            if has_models and stated <= named and (reading.truth or not flags.target):
                yield reading


def _skill(reading: Reading) -> float:
    return max((one.skill for one in reading.outputs), default=0) if reading.truth else 0


def _has_sure_outputs(reading: Reading, clues: Clues) -> bool:
    return any(one.is_evident or one.source.is_output for one in reading.outputs) or not clues.leaves_numbers(reading)


def _has_a_model(readings: Sequence[Reading]) -> bool:
    """One that can be evaluated without a truth."""
    return any(one.outputs and not one.truth and one.rank != 0 for one in readings)


def _rank(reading: Reading, rivals: Sequence[Reading], clues: Clues) -> int:
    """How firmly the names speak for a reading that the values bear out. It is 0 for one that must be asked about."""
    flags, truth = clues.flags, reading.truth
    if reading.estimators and truth:
        return flags.fit * truth.rank
    if reading.estimators:
        return flags.no_target * (flags.fit or not _has_a_model(rivals))
    if flags.no_target if reading.rank is None else flags.task:
        return STATED
    if not truth:
        could_be_labelled = any(one.truth and (one.truth.rank or _skill(one) > CLEAR) for one in rivals)
        return LIKELY * (bool(clues.dates) and not could_be_labelled) if reading.rank is None else reading.rank
    is_borne_out = truth.rank >= USUAL or _skill(reading) > CLEAR or flags.prediction
    if not (is_borne_out and _has_sure_outputs(reading, clues)):
        return 0
    # The only column besides some that are named as a model's, and the texts that it was given.
    others = (one for one in clues.fields if not reading.has(one) and one not in (clues.id, clues.weight))
    is_alone = all(one.is_text and one.is_unique and not one.days for one in others)
    return truth.rank or LIKELY * (is_alone and any(one.source.is_output or one.beside for one in reading.outputs))


def _described(reading: Reading) -> str:
    columns = listed([one.source.name or one.source.fields[0].name for one in reading.outputs])
    if not reading.truth:
        return f"evaluate {reading.about} from {columns}, with no truth" if columns else f"find {reading.about}"
    how = f"predicted by {columns}" if columns else "to which estimators are fitted"
    return f"'{reading.truth.name}' holds {reading.about}, {how}{f', where {reading.doubt}' * bool(reading.doubt)}"


def _flags(reading: Reading, rivals: Sequence[Reading], clues: Clues) -> dict[str, Any]:
    """Those that choose this reading among its rivals."""
    if not (truth := reading.truth):
        flags: dict[str, Any] = {"no_target": True} if reading.rank is None else {"task": reading.task}
        return flags | ({"fit": True} if reading.estimators and _has_a_model(rivals) else {})
    alike = [one for one in rivals if one is not reading and bool(one.estimators) == bool(reading.estimators)]
    flags = {"fit": True} if reading.estimators else {}
    if reading.outputs and (reading.doubt or not _has_sure_outputs(reading, clues)):
        flags["prediction"] = [one.source.name for one in reading.outputs]
    if any(one.truth is truth for one in alike):
        flags["task"] = reading.task
    is_implied = flags and all(one.truth.rank < truth.rank for one in alike if one.truth and one.truth is not truth)
    return flags if truth.rank == STATED or (truth.rank and is_implied) else {"target": truth.name} | flags
