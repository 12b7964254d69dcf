"""Reads what a function returned for a batch: labels, numbers, or scores by class."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.phrases import counted
from evalreport.data.chunks.chunk import MAX_CLASSES
from evalreport.data.chunks.extracting import extracted
from evalreport.data.spelling import canonical
from evalreport.data.tables.reader import column_of
from evalreport.models.outputs import Expected, Output, amounts, as_labels, from_scores, label_list, tags
from evalreport.models.traits import Role

ANSWER = ""
"""The only column of a table with one answer for each row. Any other table has a column for each class."""
_TOP_CLASS = {"label", "score"}


def as_table(returned: Any, rows: int, role: Role) -> pl.DataFrame:
    """The same table from lists, arrays, tensors and frames, so that it can be cached and joined to others.

    A tagger's list holds a row's labels, even if it has just one. A predictor's answers stay as they were given, with
    lists and maps as JSON, since its kind of task reads them itself.
    """
    if hasattr(returned, "detach"):  # a PyTorch tensor
        returned = returned.detach().cpu().double() if returned.is_floating_point() else returned.cpu()
    if role != "predictor" and (isinstance(returned, Mapping) or hasattr(returned, "columns")):
        keys = list(returned if isinstance(returned, Mapping) else returned.columns)
        if {*keys} >= _TOP_CLASS:
            return as_table(returned["label"], rows, role)
        columns = [as_table(returned[key], rows, "classifier").to_series() for key in keys]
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
        scores = np.array([[each.get(key, np.nan) for key in keys] for each in answers], np.float64)
        absent = np.array([[key not in each for key in keys] for each in answers])
        columns = (
            pl.Series(column).set(pl.Series(gaps), None) for column, gaps in zip(scores.T, absent.T, strict=True)
        )
        return pl.DataFrame(dict(zip(label_list(keys), columns, strict=True)))
    if any(isinstance(each, str) for each in answers):
        return pl.DataFrame({ANSWER: [None if each is None else str(each) for each in answers]})
    if any(isinstance(each, list) for each in answers):
        return pl.DataFrame({ANSWER: np.array(answers, np.float64)})
    return pl.DataFrame({ANSWER: answers}, strict=False)


def joined(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if len({ANSWER in table.columns for table in tables}) > 1:
        raise ValueError("it returns scores by class for some batches and not for others")
    return pl.concat(tables, how="diagonal_relaxed")


def as_output(table: pl.DataFrame, expected: Expected) -> Output:
    if expected.role == "predictor":
        return Output(answers=table.to_series())
    if expected.role == "regressor" and expected.extract and table.dtypes == [pl.String]:
        numbers = extracted(table.to_series(), expected.extract).cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            raise ValueError(f"`extract` finds no number in {counted(numbers.null_count(), 'answer')}")
        return amounts(numbers.to_numpy(), len(table))
    if expected.role == "regressor":
        return amounts(table.to_series().to_numpy() if table.width == 1 else table.to_numpy(), len(table))
    if expected.role == "tagger":
        return _as_tags(table, expected)
    if ANSWER not in table.columns:
        return _by_class(table)
    answers = table.to_series()
    if answers.dtype.is_nested():
        return from_scores(answers.to_numpy(), logits=True)
    if expected.extract:
        return Output(as_labels(extracted(answers, expected.extract)), answers=answers)
    if answers.dtype.is_float() and not _are_labels(answers, expected):
        return from_scores(answers.to_numpy()[:, None])
    return Output(as_labels(answers), answers=answers)


def _as_tags(table: pl.DataFrame, expected: Expected) -> Output:
    if ANSWER not in table.columns:
        numbers = np.column_stack([series.cast(pl.Float64).fill_null(0).to_numpy() for series in table])
        are_marks = not any(dtype.is_float() for dtype in table.dtypes)
        return tags(numbers, None, table.columns) if are_marks else tags(None, numbers, table.columns)
    answers = table.to_series()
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


def _by_class(table: pl.DataFrame) -> Output:
    """A class that a row leaves out has the probability 0."""
    scores = np.column_stack([series.cast(pl.Float64).fill_null(0).to_numpy() for series in table])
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
