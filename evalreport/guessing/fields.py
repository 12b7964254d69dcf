"""What a column's name and its values say about its role."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import MAX_CLASSES
from evalreport.data.chunks.packed import UnpackingError, unpack
from evalreport.data.spelling import canonical, is_number, means_no_value, missing_labels, natural_order, unified
from evalreport.data.tables import Table, dates, is_flat
from evalreport.guessing.files import DataFile

PREDICTION = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "ypred", "hat", "guess"}
PREDICTION |= {"forecast", "estimate", "oof", "hypothesis", "retrieved", "recommended", "recommendations", "ranked"}
_REPLY = {"reply", "response", "completion", "generated", "generation"}
SCORE = {"p", "prob", "probs", "proba", "probability", "probabilities", "confidence", "conf", "logit", "logits"}
SCORE |= {"logprob", "logprobs"}
COST = {"latency", "ms", "seconds", "secs", "duration", "elapsed", "tokens", "cost", "usd"}
REPEAT = {"trial", "sample", "epoch", "seed", "try", "attempt", "repeat"}
MODEL = {"model", "prompt", "system", "variant", "provider", "method", "llm", "agent", "version", "run", "checkpoint"}
_VAGUE = {"score", "scores", "margin", "decision", "function", "output", "raw", "model"}
"""`score` is a model's, where `credit_score` is a feature."""
_FILLER = {"y", "label", "labels", "class", "positive", "pos", "val", "value", "values", "name", "id", "ids", "text"}
_TRUTH_FILLER = _FILLER - {"text"} | {"ground", "test", "is", "has", "answer", "outcome", "target", "docs"}
STATED, SURE, USUAL, LIKELY = 4, 3, 2, 1
"""How firmly a column is named as the truth."""
_TRUTH = {
    SURE: {"true", "truth", "actual", "actuals", "gold", "gt", "groundtruth", "ytrue", "obs", "observed", "relevant"}
    | {"target", "targets", "y", "ytest"},
    USUAL: {"expected", "label", "labels", "ref", "reference", "references"},
    LIKELY: {"class", "outcome", "answer", "answers", "correct", "tags", "entities", "relevance", "human"}
    | {"species", "diagnosis", "survived", "churn", "churned", "fraud", "defaulted"},
}
_MOST_CELLS, _MOST_PATHS, _COMPARED_ROWS = 20_000_000, 200, 5000
_NESTED = r"""(?s)^(\[\s*([-\d"'{\[\]].*)?|\{.*\}|\((\d+, ?\[|['")]).*)$"""
_WORD_EDGE = re.compile(r"^|$|(?<=[\W_])|(?=[\W_])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")


def words_of(name: str) -> tuple[str, ...]:
    """`y_true`, `yTrue` and `Y True` all have the words y and true."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def names_an_output(name: str) -> bool:
    words = {word.rstrip("0123456789") for word in words_of(name)} - {""}
    is_plain = bool(words & _VAGUE - {"model"}) and words <= _VAGUE | _FILLER
    is_reply = bool(words & _REPLY) and not words & (COST | {"time"})
    return (is_plain or is_reply or bool(words & (PREDICTION | SCORE))) and not words & {"date", "at"}


def truth_rank(name: str) -> int:
    words = set(words_of(name.rpartition(".")[2] or name))
    exact = [rank for rank, known in _TRUTH.items() if words & known and words <= known | _TRUTH_FILLER]
    partly = USUAL if words & _TRUTH[SURE] - {"y", "target"} else 0
    return 0 if names_an_output(name) else max(exact, default=partly)


def model_name(column: str, truth: str) -> str:
    """What is left of a column's name to call its model by."""
    common = PREDICTION | _REPLY | SCORE | _VAGUE | _FILLER | {"q", "level", "quantile", "side"}
    own = (word for word in words_of(column) if word[:5] not in {one[:5] for one in words_of(truth)})
    return "_".join(word for word in own if word not in common)


@lru_cache(maxsize=1 << 16)
def key_of(label: str) -> str:
    """A label in a form to compare between columns."""
    return unified(canonical(label)).casefold()


class Named:
    """What a config can name: a column, or a pattern of columns."""

    def __init__(self, name: str, fields: "list[Field]") -> None:
        plain = name.replace("{class}", " ")
        self.name, self.fields, self.words = name, fields, set(words_of(plain))
        self.is_output, self.rank = names_an_output(plain), truth_rank(plain)


class Field(Named):
    def __init__(self, name: str, values: pl.Series, is_nested: bool = False) -> None:
        super().__init__(name, [self])
        self.values, self.is_nested = values.alias("cell"), is_nested
        self.distinct = self.values.drop_nulls().n_unique()
        self.is_number, self.is_text = values.dtype.is_numeric(), values.dtype == pl.String and not is_nested
        numbers = values.cast(pl.Float64).fill_nan(None) if self.is_number else pl.Series(dtype=pl.Float64)
        self.is_fractional = bool((numbers % 1 != 0).any())
        self.is_probability = self.is_fractional and bool(numbers.is_between(-1e-4, 1.0001).all())
        self.is_unique = self.distinct == len(values) and not self.is_fractional and not is_nested
        self.has_gaps = values.has_nulls() or numbers.has_nulls()

    def at(self, rows: pl.Series) -> "Field":
        return Field(self.name, self.values.gather(rows), self.is_nested)

    @cached_property
    def compared(self) -> pl.Series:
        """The same random rows of any column. Evenly spaced ones could all be from one model of a long table."""
        if (rows := len(self.values)) <= _COMPARED_ROWS:
            return self.values
        return self.values.gather(np.random.default_rng(0).choice(rows, _COMPARED_ROWS, replace=False))

    @cached_property
    def _labels(self) -> dict[str, str]:
        """By spelling. Empty if the values cannot be classes."""
        too_many = self.distinct > MAX_CLASSES or 20 <= len(self.values) < self.distinct / 0.95
        if too_many or self.is_nested or self.is_fractional or self.values.dtype.is_temporal():
            return {}
        labels = {text: canonical(text) for text in self.values.cast(pl.String).drop_nulls().unique()}
        absent = {"", *missing_labels(labels.values())}
        return {text: label for text, label in labels.items() if label not in absent}

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self._labels.values()), key=natural_order)

    @cached_property
    def codes(self) -> Ints:
        """In the compared rows, the place among `classes`, or -1."""
        if not self.classes:
            return np.full(len(self.compared), -1)
        places = {label: place for place, label in enumerate(self.classes)}
        codes = {text: places[label] for text, label in self._labels.items()}
        return self.compared.cast(pl.String).replace_strict(codes, default=-1, return_dtype=pl.Int64).to_numpy()

    @cached_property
    def amounts(self) -> Floats:
        """In the compared rows, the number, or NaN."""
        return self.compared.cast(pl.Float64, strict=False).to_numpy()

    @cached_property
    def days(self) -> list[date]:
        """Its days in order, if it has several, as dates that can be read in one way only."""
        values = self.values.drop_nulls()
        is_written = self.is_text and values.head(100).str.contains(r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}").all()
        with suppress(RefusedError):
            if len(values) and (is_written or values.dtype in (pl.Date, pl.Datetime)):
                written = dates.days(values.cast(pl.String)).unique()
                times = dates.times(written, lambda: dates.settle_order([*filter(dates.readings, written)], None, ""))
                return [] if times.has_nulls() or times.n_unique() < 3 else times.dt.date().unique().sort().to_list()
        return []


class Family(Named):
    """Columns whose names fit a pattern, or the places or keys in one column of lists or maps."""

    def __init__(self, name: str, members: Mapping[str, Field], packed: Field | None = None) -> None:
        super().__init__(name, [packed] if packed else list(members.values()))
        self.members, self.packed = members, packed

    def only(self, labels: Iterable[str]) -> "Family":
        part = Family(self.name, {label: self.members[label] for label in labels}, self.packed)
        part.is_output, part.rank = self.is_output, self.rank
        return part

    @cached_property
    def matrix(self) -> Floats:
        """Rows by members."""
        return np.column_stack([one.amounts for one in self.members.values()])

    @cached_property
    def highest(self) -> Ints:
        return np.where(np.isnan(self.matrix).any(1), -1, np.nan_to_num(self.matrix).argmax(1))

    @cached_property
    def sums_to_one(self) -> bool:
        """Indicator columns do not count."""
        members = self.members.values()
        if len(members) < 2 or not all(one.is_number for one in members):
            return False
        return any(one.is_probability for one in members) and not (np.abs(self.matrix.sum(1) - 1) > 0.02).any()


def families_in(fields: Sequence[Field]) -> list[Family]:
    """Columns of lists or maps of numbers, then every pattern that several names fit, the most particular first."""
    packed, found = [], defaultdict[str, dict[str, Field]](dict)
    for field in (one for one in fields if one.is_nested):
        with suppress(UnpackingError, ValueError):
            if 1 < len((cells := unpack(field.values)).keys) <= MAX_CLASSES:
                members = {key: Field(key, pl.Series(cells.of(key))) for key in cells.keys}
                packed.append(Family(field.name, members, field))
    for field in (one for one in fields if one.is_number or (one.distinct <= 2 and not one.is_nested)):
        name, edges = field.name, [match.start() for match in _WORD_EDGE.finditer(field.name)]
        for start, end in ((start, end) for start in edges[:8] for end in edges[-8:] if start < end):
            if name[start] not in "_ .:=(" and name[end - 1] not in "_ .:=(":
                found[f"{name[:start]}{{class}}{name[end:]}"][name[start:end]] = field
    return [*packed, *(Family(one, found[one]) for one in sorted(found, key=len, reverse=True) if len(found[one]) > 1)]


def fields_of(file: DataFile) -> list[Field]:
    """The columns, and the keys inside nested ones, in the rows at the top. What cannot be read is left out."""
    table = file.table
    columns = (one for one in table.columns if one not in table.repeated or names_an_output(one) or truth_rank(one))
    names = [name for column in columns for name in _with_paths(table, column)]
    frame, fields = next(table.chunks(names, max(_MOST_CELLS // len(names), 1000)))(), []
    for name, cells in zip(names, frame, strict=True):
        with suppress(RefusedError):  # such as numbers that are written like 1,234
            single = _single(table, cells)  # A list of one item is that item.
            if all(_nesting(cells)) and (any(_nesting(single)) or single.count() < cells.count()):
                fields += [Field(name, cells, is_nested=True)] * (cells.dtype not in (pl.Object, pl.Binary))
            else:
                fields.append(Field(name, table.typed(table.single(cells))))
    if not fields:
        raise RefusedError(f"{file.path} has no column of numbers, dates or text.")
    if file.read.get("header") is False:  # by custom, a file without names ends with its truth
        fields[-1].rank = LIKELY
    return fields


def _single(table: Table, cells: pl.Series) -> pl.Series:
    with suppress(RefusedError):
        return table.typed(table.single(cells))
    return cells


def _nesting(cells: pl.Series) -> list[bool]:
    """Which cells are lists or maps."""
    if cells.dtype == pl.String and cells.count():
        return cells.drop_nulls().str.contains(_NESTED).unique().to_list()
    return [not is_flat(cells.dtype)]


def _with_paths(table: Table, column: str) -> Iterator[str]:
    yield column
    for path in table.paths(column)[:_MOST_PATHS]:
        with suppress(RefusedError):
            if table.find(path) == path and path not in table.columns:
                next(table.chunks([path], 1000))()
                yield path


def with_header_settled(file: DataFile) -> DataFile:
    """The first row is data if its numbers stand above numbers, and its words recur below it."""
    bare = file.reading(header=False)
    if bare.columns[:1] != ["column_1"]:
        return file
    frame, alike = next(bare.table.chunks(bare.columns, 2000))(), 0
    first = [cell or "" for cell in frame.row(0)]
    for cell, below in zip(first, frame.slice(1), strict=True):
        if _single(bare.table, below).dtype.is_numeric():
            if cell and not means_no_value(cell) and not is_number(cell.replace(",", ".").lstrip("0") or "0"):
                return file
            alike += bool(cell)
        elif cell in below:
            alike += 1
        elif below.n_unique() <= min(20, len(below) - 1):
            return file
    return bare if 2 * alike > len(first) and first != [str(at) for at in range(len(first))] else file
