"""The true labels of a batch, of which some may be unknown."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.arrays import Bools


@dataclass(frozen=True)
class PartlyKnown:
    """Stands in for the plain matrix of rows by labels in a task that has unknown cells."""

    has_class: Bools
    """False where it is unknown."""
    known: Bools


def marks_of(target: Any) -> tuple[Bools, Bools | None]:
    """Which labels each row has, and which of them are known if not all are."""
    return (target.has_class, target.known) if isinstance(target, PartlyKnown) else (np.asarray(target, bool), None)
