"""Calls a function on batches of rows, and keeps its answers so that no batch is paid for twice."""

import re
import shutil
import sys
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.cache import Entry, digest
from evalreport.common.phrases import counted
from evalreport.common.progress import Progress
from evalreport.common.resources import Resources
from evalreport.config.models import Input, OneColumn
from evalreport.config.schema import Config
from evalreport.models.code import find_function, function_identity
from evalreport.models.conversions import as_matrix
from evalreport.models.functions.answers import as_output, as_table, joined
from evalreport.models.outputs import Expected, Output
from evalreport.models.traits import Role


class _LocalState:
    """What stays in this process when the model is sent to a worker."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _LocalState, ()

    def scratch_folder(self) -> Path:
        """It is removed when the model is done with."""
        folder = tempfile.mkdtemp(prefix="evalreport-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


@dataclass(frozen=True)
class Caller:
    name: str
    function: Callable[[Any], Any]
    form: Input
    batch_size: int
    timeout: float | None
    folder: Path | None
    """Where its answers are kept."""
    key: str
    scratch: Path | None
    """For a stream, which is read several times and must get the same answers, those that `folder` does not take."""
    local: _LocalState

    @staticmethod
    def of(config: Config, name: str, resources: Resources, streamed: bool) -> "Caller":
        spec, local = config.models[name], _LocalState(resources.progress)
        reuses = bool(config.expand(spec.version or "")) if spec.cache is None else spec.cache
        folder = resources.cache if reuses and name not in config.objects else None
        key = function_identity(config, name) if folder else ""
        Entry(folder, ["answers"]).trim_its_kind()
        scratch = local.scratch_folder() if streamed else None
        function, form = find_function(config, name), spec.input or "frame"
        return Caller(name, function, form, spec.batch_size, spec.timeout, folder, key, scratch, local)

    def __call__(self, frame: pl.DataFrame, position: Ints | range, expected: Expected) -> Output:
        # Batches start at the same rows of the file, however a stream is cut into chunks.
        first = -position.start % self.batch_size if isinstance(position, range) else 0
        edges = sorted({0, *range(first, len(frame), self.batch_size), len(frame)})
        batches = [frame[start:end] for start, end in pairwise(edges)]
        keys = list(self._keys(batches, expected))
        tables = [Entry(self.folder, key).read() for key in keys]
        tables = [
            Entry(self.scratch, key).read() if one is None else one for key, one in zip(keys, tables, strict=True)
        ]
        pending = [place for place, table in enumerate(tables) if table is None]
        if pending or not self.scratch:
            kept = len(tables) - len(pending)
            doing = f"Predicting with {self.name}" + (f" ({counted(kept, 'batch', 'batches')} cached)" if kept else "")
            for place in self.local.progress.track(pending, doing, len(pending)):
                tables[place] = self._call(batches[place], expected.role)
                is_kept = any(Entry(where, keys[place]).write(tables[place]) for where in (self.folder, self.scratch))
                if self.scratch and not is_kept:
                    raise OSError(
                        f"its answers cannot be kept in {self.scratch.parent}. Set TMPDIR to a folder with room"
                    )
        return as_output(joined(tables), expected)

    def _keys(self, batches: Sequence[pl.DataFrame], expected: Expected) -> Iterator[list[object]]:
        seen = Counter[str]()
        for batch in batches:
            rows = digest([batch.schema, batch.hash_rows().to_numpy()]) if self.folder or self.scratch else ""
            seen[rows] += 1  # a question that is asked twice is meant to be answered twice
            yield ["answers", self.name, self.key, self.form, expected.role, rows, seen[rows]]

    def _call(self, batch: pl.DataFrame, role: Role) -> pl.DataFrame:
        rows: Any = batch
        if isinstance(self.form, OneColumn):
            rows = batch.to_series().to_list()
        elif self.form == "matrix":
            rows = as_matrix(batch).copy()  # which the function may change
        try:
            with redirect_stdout(sys.stderr):
                returned = self.function(rows) if self.timeout is None else _within(self.timeout, self.function, rows)
            return as_table(returned, len(batch), role)
        except SystemExit as stop:
            raise RuntimeError(f"it called sys.exit({stop.code!r})") from None
        except Exception as error:
            error.args = tuple(_with_cells_quoted(one, batch) if isinstance(one, str) else one for one in error.args)
            raise


def _with_cells_quoted(message: str, batch: pl.DataFrame) -> str:
    """A message is published only up to its first quotation, so a row's text must not stand bare in it."""
    texts = (text for column in batch.select(pl.col(pl.String)) for text in column.drop_nulls() if len(text) > 3)
    found = (re.search(rf"(?<!\w){re.escape(text[:12])}", message) for text in texts if text[:12] in message)
    start = min((one.start() for one in found if one), default=None)
    return message if start is None else f'{message[:start]}"{message[start:]}"'


def _within(seconds: float, function: Callable[[Any], Any], rows: Any) -> Any:
    """A call that hangs cannot be stopped, so it is left behind in a thread that does not keep the process alive."""
    answer: Future[Any] = Future()

    def call() -> None:
        try:
            answer.set_result(function(rows))
        except BaseException as error:
            answer.set_exception(error)

    (thread := threading.Thread(target=call, daemon=True)).start()
    thread.join(seconds)
    if not answer.done():
        raise TimeoutError(f"it gave no answer within its `timeout` of {seconds:g} seconds")
    return answer.result()
