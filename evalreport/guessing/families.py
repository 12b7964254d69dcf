"""Numbers that belong together: columns whose names share a pattern, or the places in a column of lists."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.guessing.fields import Field
from evalreport.guessing.names import sounds_like_output

_WORD_EDGE = re.compile(r"^|$|(?<=[\W_])|(?=[\W_])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")
_MOST_EDGES = 16


@dataclass(frozen=True, eq=False)
class Family:
    before: str
    after: str
    members: Mapping[str, Field]
    """By the part of the name that differs, or by place or key in a packed column."""
    packed: bool = False
    """Whether they are all in the one column `before`."""

    @property
    def fields(self) -> list[Field]:
        return list(self.members.values())

    @property
    def name(self) -> str:
        return f"{self.before} {self.after}"

    @property
    def is_named_output(self) -> bool:
        return sounds_like_output(self.name)

    def pattern(self, blank: str = "{class}") -> str:
        return self.before if self.packed else f"{self.before}{blank}{self.after}"

    def only(self, labels: Iterable[str]) -> "Family":
        return Family(self.before, self.after, {label: self.members[label] for label in labels}, self.packed)

    @cached_property
    def matrix(self) -> Floats:
        """Rows by members."""
        return np.column_stack([field.amounts for field in self.fields])

    @cached_property
    def are_shares(self) -> bool:
        """Indicator columns do not count."""
        return all(field.is_share for field in self.fields) and any(field.is_fractional for field in self.fields)

    @cached_property
    def sums_to_one(self) -> bool:
        return self.are_shares and not (np.abs(self.matrix.sum(1) - 1) > 0.02).any()


def families_in(fields: Iterable[Field]) -> list[Family]:
    """Every pattern that two or more names fit, the most particular first. A field may be in several."""
    found: dict[tuple[str, str], dict[str, Field]] = defaultdict(dict)
    for field in fields:
        name, edges = field.name, [match.start() for match in _WORD_EDGE.finditer(field.name)]
        edges = edges if len(edges) <= _MOST_EDGES else edges[: _MOST_EDGES // 2] + edges[-_MOST_EDGES // 2 :]
        for start, end in ((start, end) for start in edges for end in edges if start < end):
            if name[start] not in "_ .:=(" and name[end - 1] not in "_ .:=(":
                found[name[:start], name[end:]][name[start:end]] = field
    families = [Family(*ends, members) for ends, members in found.items() if len(members) > 1]
    return sorted(families, key=lambda family: -len(family.before + family.after))
