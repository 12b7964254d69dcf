"""Names for the numpy arrays that pass between the stages."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Precision = Literal["float64", "float32", "float16"]


def as_precise(bounds: ArrayLike, precision: Precision) -> Floats:
    """Thresholds or edges as a column of that precision holds them: a float32 0.7 is a little under 0.7."""
    with np.errstate(over="ignore"):
        return np.asarray(bounds, dtype=precision).astype(float)


def spread(values: NDArray[Any], rows: Bools) -> NDArray[Any]:
    """The values in the rows that are marked, and zeros in the others."""
    whole = np.zeros((len(rows), *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole


class Shared:
    """Hands out its arrays read-only, so that one formula cannot change what the next is given."""

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattribute__(self, name):
            member = object.__getattribute__(self, name)
            if isinstance(member, np.ndarray) and member.flags.writeable:
                member = member.view()
                member.flags.writeable = False
                if name in (kept := vars(self)):
                    kept[name] = member
            return member
