"""Calls a function on batches of rows, keeps its answers so that no batch is paid for twice, and reads them."""

import re
import shutil
import sys
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import redirect_stdout
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.arrays import Ints
from evalreport.common.cache import Entry, digest
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.common.progress import Progress
from evalreport.common.resources import Resources
from evalreport.config.models import OneColumn
from evalreport.data.chunks.chunk import MAX_CLASSES
from evalreport.data.chunks.extracting import extracted
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.reading.source import Whole
from evalreport.data.spelling import canonical
from evalreport.data.tables.reader import column_of
from evalreport.models.code import find_function, function_identity
from evalreport.models.inputs import as_matrix, reading_for_function
from evalreport.models.outputs import Expected, Output, amounts, as_labels, from_scores, label_list, tags
from evalreport.models.ready import ReadyModel, Runner
from evalreport.models.traits import Role

ANSWER = ""
"""The only column of a table with one answer for each row. Any other table has a column for each class."""
_TOP_CLASS = {"label", "score"}


class FunctionModel(ReadyModel):
    role = "predictor"

    def __init__(self, layout: Layout, name: str, resources: Resources) -> None:
        super().__init__(layout, name)
        config, spec = layout.config, self.spec
        self.function, self.form, self.progress = find_function(config, name), spec.input or "frame", resources.progress
        reuses = bool(config.expand(spec.version or "")) if spec.cache is None else spec.cache
        self.folder = resources.cache if reuses and name not in config.objects else None
        """Where its answers are kept between runs."""
        self.key = function_identity(config, name) if self.folder else ""
        self.scratch: Path | None = None
        """For a stream, which is read several times and must get the same answers, those that `folder` lacks."""
        Entry(self.folder, ["answers"]).trim_its_kind()

    def __getstate__(self) -> dict[str, Any]:
        """A worker shows no progress."""
        return vars(self) | {"progress": Progress()}

    def runner(self, dataset: Dataset, expected: Expected) -> Runner:
        if not (columns := self.named or dataset.feature_columns):
            raise RefusedError(
                f"{self.where}: model '{self.name}' has nothing to predict from, since every column has another "
                "role. Name its columns under the dataset's `features`."
            )
        if not (self.scratch or isinstance(dataset.source, Whole)):
            self.scratch = Path(tempfile.mkdtemp(prefix="evalreport-"))
            weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)
        sample = dataset.source.sample(columns)
        readings = {column: reading_for_function(sample, column) for column in columns}
        return Runner(readings, frozenset(columns), partial(self._predict, expected))

    def _predict(self, expected: Expected, frame: pl.DataFrame, position: Ints | range) -> Output:
        # Batches start at the same rows of the file, however a stream is cut into chunks.
        first = -position.start % self.spec.batch_size if isinstance(position, range) else 0
        edges = sorted({0, *range(first, len(frame), self.spec.batch_size), len(frame)})
        batches = [frame[start:end] for start, end in pairwise(edges)]
        entries = list(self._entries(batches, expected.role))
        tables = [next((table for table in map(Entry.read, own) if table is not None), None) for own in entries]
        pending = [place for place, table in enumerate(tables) if table is None]
        if pending or not self.scratch:
            kept = len(tables) - len(pending)
            doing = f"Predicting with {self.name}" + (f" ({counted(kept, 'batch', 'batches')} cached)" if kept else "")
            for place in self.progress.track(pending, doing, len(pending)):
                tables[place] = self._call(batches[place], expected.role)
                if not any(entry.write(tables[place]) for entry in entries[place]) and self.scratch:
                    raise OSError(f"{self.scratch.parent} cannot keep its answers. Set TMPDIR to a folder with room")
        return _as_output(_joined([table for table in tables if table is not None]), expected)

    def _entries(self, batches: Sequence[pl.DataFrame], role: Role) -> Iterator[list[Entry]]:
        """For each batch, the places where its answers may be kept."""
        folders, seen = list(filter(None, [self.folder, self.scratch])), Counter[str]()
        for batch in batches:
            rows = digest([batch.schema, batch.hash_rows().to_numpy()]) if folders else ""
            seen[rows] += 1  # a question that is asked twice is meant to be answered twice
            yield [Entry(one, ["answers", self.name, self.key, self.form, role, rows, seen[rows]]) for one in folders]

    def _call(self, batch: pl.DataFrame, role: Role) -> pl.DataFrame:
        rows: Any = batch
        timeout = self.spec.timeout
        if isinstance(self.form, OneColumn):
            rows = batch.to_series().to_list()
        elif self.form == "matrix":
            rows = as_matrix(batch).copy()  # which the function may change
        try:
            with redirect_stdout(sys.stderr):
                returned = self.function(rows) if timeout is None else _within(timeout, self.function, rows)
            return _as_table(returned, len(batch), role)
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


def _as_table(returned: Any, rows: int, role: Role) -> pl.DataFrame:
    """The same table from lists, arrays, tensors and frames, so that it can be cached and joined to others.

    A tagger's list holds a row's labels, even if it has just one. A predictor's answers stay as they were given, with
    lists and maps as JSON, since its kind of task reads them itself.
    """
    if hasattr(returned, "detach"):  # a PyTorch tensor
        returned = returned.detach().cpu().double() if returned.is_floating_point() else returned.cpu()
    if role != "predictor" and (isinstance(returned, Mapping) or hasattr(returned, "columns")):
        keys = list(returned if isinstance(returned, Mapping) else returned.columns)
        if {*keys} >= _TOP_CLASS:
            return _as_table(returned["label"], rows, role)
        columns = [_as_table(returned[key], rows, "classifier").to_series() for key in keys]
        table = pl.DataFrame(dict(zip(label_list(keys), columns, strict=True)))
    elif isinstance(returned, str | bytes | Mapping) or not isinstance(returned, Iterable):
        raise TypeError(f"it returns one {type(returned).__name__}, not an answer for each of {counted(rows)}")
    elif role == "predictor":
        replies = (each.tolist() if hasattr(each, "tolist") else each for each in returned)
        table = pl.DataFrame({ANSWER: column_of(ANSWER, replies)})
    elif hasattr(returned, "__array__") and (array := np.asarray(returned)).dtype != object:
        table = pl.DataFrame({ANSWER: pl.Series(array[:, 0] if array.shape[1:] == (1,) else array)})
    elif role == "tagger" and all(map(_is_set, returned := list(returned))):
        table = pl.DataFrame({ANSWER: pl.Series([list(each) for each in returned], strict=False)})
    else:
        table = _from_rows([_plain(each) for each in returned])
    if len(table) != rows:
        raise ValueError(f"it returns {counted(len(table), 'answer')} for {counted(rows)}")
    return table


def _is_set(answer: Any) -> bool:
    is_collection = isinstance(answer, list | tuple | set | frozenset | np.ndarray)
    return is_collection and not any(isinstance(each, Mapping) for each in answer)


def _plain(answer: Any) -> Any:
    """One row's answer in Python's own types. Hugging Face pipelines give {label, score}, or a list of those."""
    answer = answer.tolist() if hasattr(answer, "tolist") else answer
    if isinstance(answer, Mapping):
        return answer["label"] if answer.keys() >= _TOP_CLASS else dict(answer)
    if isinstance(answer, tuple) and _is_label_and_score(answer):
        return _plain(answer[0])
    if isinstance(answer, list | tuple):
        if len(answer) > 1 and all(isinstance(each, Mapping) for each in answer):
            return {each["label"]: each["score"] for each in answer}
        return _plain(answer[0]) if len(answer) == 1 else list(answer)
    return None if answer != answer else answer  # NaN is how pandas says that there is none


def _is_label_and_score(pair: tuple[Any, ...]) -> bool:
    """As in (1, 0.93), which is not a score for each of two classes."""
    is_label = len(pair) == 2 and isinstance(pair[0], str | int | np.integer | np.bool_)
    return is_label and isinstance(pair[1], float | np.floating)


def _from_rows(answers: Sequence[Any]) -> pl.DataFrame:
    if any(isinstance(each, dict) for each in answers):
        if not all(isinstance(each, dict) for each in answers):
            raise ValueError("it returns scores by class for some rows and not for others")
        keys = list(dict.fromkeys(key for each in answers for key in each))
        columns = [[float(each[key]) if key in each else None for each in answers] for key in keys]
        return pl.DataFrame(dict(zip(label_list(keys), columns, strict=True)))
    if any(isinstance(each, str) for each in answers):
        return pl.DataFrame({ANSWER: [None if each is None else str(each) for each in answers]})
    if any(isinstance(each, list) for each in answers):
        return pl.DataFrame({ANSWER: np.array(answers, np.float64)})
    return pl.DataFrame({ANSWER: answers}, strict=False)


def _joined(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if len({ANSWER in table.columns for table in tables}) > 1:
        raise ValueError("it returns scores by class for some batches and not for others")
    return pl.concat(tables, how="diagonal_relaxed")


def _as_output(table: pl.DataFrame, expected: Expected) -> Output:
    if expected.role == "predictor":
        return Output(answers=table.to_series())
    if expected.role == "regressor":
        return amounts(_numbers(table, expected.extract), len(table))
    if ANSWER not in table.columns:
        return _by_class(table, expected.role)
    answers = table.to_series()
    if expected.role == "tagger":
        return _as_tags(answers, expected)
    if answers.dtype.is_nested():
        return from_scores(answers.to_numpy(), logits=True)
    if answers.dtype.is_float() and not expected.extract and not _are_labels(answers, expected):
        return from_scores(answers.to_numpy()[:, None])
    return Output(as_labels(extracted(answers, expected.extract) if expected.extract else answers), answers=answers)


def _numbers(table: pl.DataFrame, extract: str | None) -> NDArray[Any]:
    if not extract or table.dtypes != [pl.String]:
        return table.to_series().to_numpy() if table.width == 1 else table.to_numpy()
    numbers = extracted(table.to_series(), extract).cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        raise ValueError(f"`extract` finds no number in {counted(numbers.null_count(), 'answer')}")
    return numbers.to_numpy()


def _as_tags(answers: pl.Series, expected: Expected) -> Output:
    if not answers.dtype.is_nested():
        raise ValueError("it returns one answer for each row, not a list of labels or a score for each label")
    lists = answers.arr.to_list() if answers.dtype == pl.Array else answers
    lengths, items = lists.list.len().to_numpy(), lists.explode(empty_as_null=False, keep_nulls=False)
    if items.dtype.is_float():
        return tags(None, items.to_numpy().reshape(len(lists), -1))
    is_full = answers.dtype == pl.Array or items.dtype == pl.Boolean or {*lengths.tolist()} <= expected.widths
    if is_full and items.dtype != pl.String and items.cast(pl.Int64).is_between(0, 1).all():
        return tags(items.to_numpy().reshape(len(lists), -1), None)
    labels = as_labels(items)
    marks = np.zeros((len(lists), len(labels.values)), bool)
    marks[np.repeat(np.arange(len(lists)), lengths), labels.codes] = True
    named = [place for place, label in enumerate(labels.values) if label and marks[:, place].any()]
    return tags(marks[:, named], None, [str(labels.values[place]) for place in named])


def _by_class(table: pl.DataFrame, role: Role) -> Output:
    """A class that a row leaves out has the probability 0."""
    scores = np.column_stack([series.cast(pl.Float64).fill_null(0).to_numpy() for series in table])
    if role == "tagger":
        are_marks = not any(dtype.is_float() for dtype in table.dtypes)
        return tags(scores, None, table.columns) if are_marks else tags(None, scores, table.columns)
    if table.width == 1:
        raise ValueError(f"it returns scores for '{table.columns[0]}' alone. Return every class's, or just the numbers")
    if any(series.has_nulls() for series in table) and (scores.min() < 0 or scores.max() > 1):
        raise ValueError("it leaves classes out in some rows, which only probabilities can do")
    return from_scores(scores, tuple(table.columns), logits=table.width == 2)


def _are_labels(numbers: pl.Series, expected: Expected) -> bool:
    """Floats are scores, unless they are classes such as 2.0. Scores of just 0 and 1 give those very labels."""
    if expected.role == "clusterer":
        return True
    distinct = numbers.drop_nulls().unique().head(MAX_CLASSES)
    whole = bool((distinct == distinct.round()).all())
    known = {canonical(str(each)) for each in distinct} <= expected.labels
    if 1 not in expected.widths:
        return whole or known
    return whole and known and not expected.labels <= {"0", "1"}
