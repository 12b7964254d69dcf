"""Names for the numpy arrays that pass between the stages."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


class Shared:
    """Hands out its arrays read-only, so that one formula cannot change what the next is given."""

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattribute__(self, name):
            member = object.__getattribute__(self, name)
            if isinstance(member, np.ndarray):
                member = member.view()
                member.flags.writeable = False
            return member
