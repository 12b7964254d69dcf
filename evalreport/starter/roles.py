"""The columns that say what a row is, whatever the kind of task."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalreport.guessing.fields import Field

_ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "rowid", "row"}
_WEIGHT_WORDS = {"weight", "weights", "wt", "w"}
_MOST_SLICES, _MOST_SLICE_VALUES = 5, 20


@dataclass
class Roles:
    id: Field | None = None
    group: Field | None = None
    weight: Field | None = None
    part: Field | None = None
    """Says train or test."""
    rest: list[Field] = field(default_factory=list)
    """What could be the target, an output or a feature."""


def guess_roles(fields: Sequence[Field], target: str | None) -> Roles:
    roles, others = Roles(), [one for one in fields if one.name != target]
    keys = [one for one in others if _ID_WORDS & {*one.words[-1:], *one.words[:1]} and not one.is_fractional]
    keys = [key for key in keys if not key.truth_hint]
    roles.id = next((key for key in keys if key.distinct == len(key.values)), None)
    keys = [key for key in keys if key is roles.id or (key.distinct > _MOST_SLICE_VALUES and key.words[-1] == "id")]
    roles.group = next((key for key in keys if key.distinct < len(key.values)), None)
    roles.weight = next(
        (one for one in others if _WEIGHT_WORDS & set(one.words[-1:]) and one.numbers is not None), None
    )
    roles.part = next((one for one in others if one.distinct == 2 and _says_part(one)), None)
    # A plain `weight` among features is more likely to be a body's than a row's.
    is_sample_weight = roles.weight is not None and bool({"sample", "case", "row"} & set(roles.weight.words))
    roles.rest = [one for one in fields if one not in (*keys, roles.part, roles.weight if is_sample_weight else None)]
    return roles


def _says_part(one: Field) -> bool:
    return {*map(str.lower, one.classes)} == {"train", "test"}


def likely_slices(fields: Sequence[Field]) -> list[Field]:
    """Text comes first, since a few whole numbers may as well be a measurement."""
    few = [one for one in fields if 1 < one.distinct <= min(_MOST_SLICE_VALUES, len(one.values) // 2) and one.classes]
    return sorted(few, key=lambda one: one.numbers is not None)[:_MOST_SLICES]
