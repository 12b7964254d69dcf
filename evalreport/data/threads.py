"""Uses every core for work on long columns, during which numpy and polars release the interpreter."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_WORTH_THREADS = 200_000


def for_each(work: Callable[[Item], Outcome], items: Sequence[Item], rows: int) -> list[Outcome]:
    if rows < _WORTH_THREADS or len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))
