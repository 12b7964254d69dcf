from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from evalreport import Batch, Prediction, Task

TASK = Task(dataset="d", kind="any", rows=3, models=())
LISTS = [[1, 2], [], [3]]


@dataclass(frozen=True)
class Wrapped:
    lists: pl.Series


class Pair(NamedTuple):
    lists: list
    other: np.ndarray


@pytest.mark.parametrize(
    ("values", "read"),
    [
        (pl.Series(LISTS), pl.Series.to_list),
        (pl.DataFrame({"lists": LISTS}), lambda frame: frame["lists"].to_list()),
        (LISTS, list),
        (Wrapped(pl.Series(LISTS)), lambda wrapped: wrapped.lists.to_list()),
        (Pair(LISTS, np.arange(3)), lambda pair: pair.lists),
    ],
)
def test_a_kinds_own_types_follow_the_rows(values, read):
    batch = Batch(TASK, range(3), {"m": Prediction(values=values)}, target=values)
    joined = Batch.concatenate([batch.take(np.array([2])), batch.take(slice(0, 1))])
    assert read(joined.target) == read(joined.predictions["m"].values) == [[3], [1, 2]]


def test_an_unknown_type_is_an_error_and_never_passed_through():
    batch = Batch(TASK, range(3), {}, target={1, 2, 3})
    with pytest.raises(TypeError, match="set"):
        batch.take(np.array([0]))
    with pytest.raises(TypeError, match="set"):
        Batch.concatenate([batch, batch])
