from functools import reduce
from operator import add

import numpy as np
import pytest

from evalreport.core.batch import concatenate
from evalreport.statistics.ordered import RoundedValues, WeightedValues


@pytest.mark.parametrize("is_weighted", [False, True])
def test_rounded_batches_add_up_to_the_rounded_whole(is_weighted):
    random = np.random.default_rng(0)
    parts = [
        WeightedValues(
            random.normal(size=rows).round(1),
            random.random(rows) if is_weighted else None,
            random.integers(4, size=rows, dtype=np.uint8),
        )
        for rows in (0, 0, 5, 300, 0, 20, 1000, 3)
    ]
    added, whole = reduce(add, map(RoundedValues.of, parts)), RoundedValues.of(concatenate(parts))
    assert added.keys.tolist() == whole.keys.tolist()
    assert added.weight == pytest.approx(whole.weight)
