"""Finds out in which buckets two models' outputs differ, without keeping any rows."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats
from evalreport.common.hashing import hash_integers, uniform
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.sets import Sets, SetStatistic

_NOT_FINITE = {"nan": -0.5772156649, "posinf": 3.1415926536, "neginf": -2.7182818285}


@dataclass(frozen=True)
class OutputDigests(SetStatistic[Floats]):
    """By bucket, a sum that changes when any of a model's outputs does."""

    labels_only: bool
    columns: tuple[str, ...] = ()
    """The columns that count too, where a model has its own."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Floats]:
        given = batch.predictions[model.name]
        outputs = given.labels if self.labels_only and given.labels is not None else replace(given, columns=None)
        own = None if given.columns is None else [given.columns.get_column(name) for name in self.columns]
        mixed = np.zeros(len(batch)) + _number((outputs, *(own or ())))
        weighted = mixed if batch.weight is None else mixed * batch.weight
        return list(sets.table([batch.bucket], (batch.buckets,), weighted))


def _number(output: Any) -> Any:
    """For each unit, a number that follows from its output. It knows the types that `Batch.take` does."""
    match output:
        case None | str() | int() | float():
            return 0.0
        case np.ndarray() if output.dtype.kind in "biuf":
            if output.dtype.kind == "f" and not np.isfinite(output.sum()):
                output = np.nan_to_num(output, **_NOT_FINITE)  # type: ignore[call-overload]
            table = output.reshape(len(output), -1)
            # Unlike `@`, einsum does not copy a table of booleans to floats.
            return output if output.ndim == 1 else np.einsum("ij,j->i", table, _factors(table.shape[1]))
        case pl.Series():
            return uniform(output.hash().to_numpy())
        case pl.DataFrame():
            return _number(tuple(output))
        case np.ndarray() | list():
            return np.array([zlib.crc32(repr(unit).encode()) for unit in output]) / 2**32
        case tuple():
            return sum(factor * _number(part) for factor, part in zip(_factors(len(output)), output, strict=True))
        case Mapping():
            return _number(tuple(output[name] for name in sorted(output)))
        case _ if hasattr(output, "digest"):
            return _number(output.digest())
        case _ if is_dataclass(output) and not hasattr(output, "concatenate"):
            return _number(tuple(getattr(output, one.name) for one in fields(output)))
    raise TypeError(f"a {type(output).__name__} has no `digest`")


def _factors(count: int) -> Floats:
    return 0.5 + uniform(hash_integers(range(count)))
