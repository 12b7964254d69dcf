"""polars and pandas frames that a caller hands over."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.reader import INDEX, Seekable, column_of


class Frame(Seekable):
    unsent = ("frame", "_rows")

    def __init__(self, frame: Any, name: str) -> None:
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            header = frame.collect_schema().names()
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            named = [level for level in frame.index.names if level is not None and level not in frame.columns]
            frame = frame.reset_index(named) if named else frame
            if not named and frame.index.nlevels == 1 and INDEX not in frame.columns:
                frame = frame.reset_index(names=INDEX)
            header = [str(column) for column in frame.columns]
        else:
            raise RefusedError(f"{name} should be a polars or pandas DataFrame, not {type(frame).__name__}.")
        super().__init__(name, header)
        self.frame = frame

    @cached_property
    def _rows(self) -> Any:
        # A lazy query may give its rows in another order each time, so it runs once.
        return self.frame.collect() if isinstance(self.frame, pl.LazyFrame) else self.frame

    def estimated_rows(self) -> int:
        return len(self._rows)

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        if isinstance(self._rows, pl.DataFrame):
            part = self._rows.slice(start, length)
            return pl.DataFrame([part.to_series(at).alias(str(at)) for at in positions])
        part = self._rows.iloc[start : None if length is None else start + length]
        return pl.DataFrame([_from_pandas(part.iloc[:, at], str(at)) for at in positions])


def _from_pandas(column: Any, name: str) -> pl.Series:
    """polars' own conversion needs pyarrow for anything but plain numbers."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pl.Series(name, column.to_numpy().astype("datetime64[us]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if column.dtype == object:  # Factorising would take 1 and True for one value.
        values = column.where(column.notna(), None).tolist()
        return column_of(name, (value.item() if isinstance(value, np.generic) else value for value in values))
    codes, values = column.factorize()
    return column_of(name, [*values.tolist(), None]).gather(np.where(codes < 0, len(values), codes))
