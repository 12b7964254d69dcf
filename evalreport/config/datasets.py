"""The keys of a dataset."""

import codecs
import re
from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import PydanticKnownError

from evalreport.common.phrases import joined
from evalreport.config import forms
from evalreport.config.document import Plain
from evalreport.config.forms import Count, Keys, Many, Name, Names, Number, Numeric, Scalar, Seed, SomeNames, optional
from evalreport.config.kind_keys import LINES_COLUMN, OpenKeys
from evalreport.core.kinds import KINDS, registered_kinds


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("should go from the lowest edge to the highest, each once")
    return edges


def _separator(text: str) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
    character = names.get(text.lower(), text)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise ValueError("should be one ASCII character, such as ';', or the word tab")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("should be an encoding that Python knows, such as cp1252, latin-1 or utf-16") from None
    return codecs.lookup(name).name


def _sheet(value: Any) -> Any:
    return int(value) if isinstance(value, Plain) and re.fullmatch("0|[1-9][0-9]{0,8}", value) else value


class ReadOptions(Keys):
    """How to read a file, where the file itself does not tell."""

    separator: Annotated[str, AfterValidator(_separator)] | None = optional(
        "The character between cells, or the word tab. Found from the header."
    )
    decimal: Literal[".", ","] | None = optional("The decimal mark. Found from the values.")
    dates: Literal["dmy", "mdy", "ymd"] | None = optional("The order of day, month and year. Found from the values.")
    encoding: Annotated[str, AfterValidator(_encoding)] = optional(
        "The text encoding, such as cp1252 or utf-16.", default="utf-8"
    )
    header: forms.SwitchOrNames = optional(
        "For a file without a header: the columns' names, or false for column_1 and so on.", default=True
    )
    skip_lines: Annotated[int, Field(ge=0), Numeric] | None = optional(
        "How many lines come before the header. Found from the columns' names."
    )
    sheet: Annotated[str | int, BeforeValidator(_sheet)] | None = optional(
        "A worksheet's name, or its position counted from 1."
    )
    rows: Name | None = optional("The dotted path of the rows in a JSON file.")
    lines: bool = optional("Read each line as one row, in a column named text.", default=False)
    null_values: Many[forms.Text] = optional("Cell contents that mean missing, besides nothing.", default=())


class SliceSpec(Keys):
    """One column to slice by."""

    column: Name = Field(description="The column.")
    bins: Annotated[tuple[Number, ...], Field(min_length=1), AfterValidator(_rising)] | None = optional(
        "Edges that divide a column of numbers."
    )
    every: Literal["day", "week", "month"] | None = optional("The period that divides a column of dates.")


def _test_size(value: Any) -> Any:
    size = forms.as_number(value)
    if not (size >= 1 if isinstance(size, int) else 0 < size < 1):
        raise ValueError("should be a share between 0 and 1, or a whole number of rows")
    return size


class Split(Keys):
    """Which rows fit the estimators, and which rows test them."""

    test_size: Annotated[int | float, BeforeValidator(_test_size)] | None = optional(
        "The share or number of rows held out; 0.25 if no other split is given."
    )
    seed: Seed | None = optional("Seeds the shuffle. The config's seed by default.")
    stratify: bool = optional("Keep the classes' shares in the held-out rows.", default=False)
    folds: Annotated[int, Field(ge=2, le=5000), Numeric] | None = optional(
        "Cross-validate with this many folds, stratified by class."
    )
    repeats: Annotated[int, Field(ge=1, le=1000), Numeric] = optional(
        "How often to repeat the cross-validation.", default=1
    )
    column: Name | None = optional("A column that says train or test.")
    train: Name | None = optional("A file of training rows.")


class Image(Keys):
    """Where each row's picture is."""

    shape: Annotated[tuple[Count, ...], Field(min_length=2, max_length=3)] | None = optional(
        "Height, width and perhaps channels, when the features are pixels."
    )
    column: Name | None = optional("A column of paths to image files.")


class TargetSpec(Keys):
    """Where the truth is."""

    column: forms.OneOrByClass = Field(description="The column, in any form that `target` takes.")
    path: Names = optional("A file, folder or glob of labels, joined on the dataset's id.", default=())
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read those files.")


def _target(value: Any) -> Any:
    in_a_file = isinstance(value, Mapping) and ("path" in value or list(value) in (["column"], ["file", "column"]))
    return value if in_a_file or isinstance(value, TargetSpec) else {"column": value}


_TargetForm = Scalar | list[Scalar] | dict[str, Scalar] | TargetSpec
_SECONDS = {"minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def _duration(value: Any) -> Any:
    """A lone `m` is refused, since it may mean minutes or months."""
    if isinstance(value, timedelta):
        return value
    written = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) *([a-z]+)", str(value).strip().lower())
    for unit, seconds in _SECONDS.items():
        if written and written[2] != "m" and unit.startswith(written[2].removesuffix("s") or "s") and float(written[1]):
            return timedelta(seconds=float(written[1]) * seconds)
    raise ValueError("should be a length of time with its unit, such as 90min, 12h, 3d or 2w")


def _zone(name: str) -> str:
    from zoneinfo import available_timezones

    if name not in available_timezones():
        raise ValueError("should be the name of a time zone, such as Asia/Tokyo")
    return name


class Time(Keys):
    """When each row happened."""

    column: Name = Field(description="The column of dates or times.")
    every: Literal["day", "week", "month"] = optional("The length of a period.", default="week")
    last: Count | None = optional("How many of the newest periods to keep. All by default.")
    max_age: Annotated[timedelta, BeforeValidator(_duration, json_schema_input_type=str)] | None = optional(
        "Fail the run when the newest row is older than this, such as 3d."
    )
    zone: Annotated[Name, AfterValidator(_zone)] | None = optional(
        "For max_age: the time zone of times that state no offset, such as Asia/Tokyo."
    )


Slices = Many[Annotated[Many[Annotated[SliceSpec, forms.shorthand("column", SliceSpec)]], Field(min_length=1)]]


def _kind_of_task(name: str) -> str:
    if not KINDS.knows(name):
        names = joined([f"'{kind.name}'" for kind in registered_kinds()], 100, last="or")
        raise PydanticKnownError("literal_error", {"expected": names})
    return str(KINDS.get(name).name)


class DatasetSpec(OpenKeys):
    """A table of rows to evaluate on."""

    declared_as = "dataset_keys"

    path: Names = optional("A file, folder or glob, or a list of them.", default=())
    builtin: Literal["iris", "digits", "wine", "breast_cancer", "diabetes"] | None = optional(
        "A sample dataset that comes with scikit-learn."
    )
    database: Name | None = optional("sqlite:///file.db or postgresql://host/name.")
    query: Name | None = optional("The SELECT statement to run on the database.")
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read the files.")
    task: Annotated[Name, AfterValidator(_kind_of_task)] | None = optional(
        "The kind of task. By default it follows from the target and the models."
    )
    target_spec: Annotated[TargetSpec, BeforeValidator(_target, json_schema_input_type=_TargetForm)] | None = optional(
        "The column of true labels or amounts. For several labels, also a pattern or a map of columns.", alias="target"
    )
    extract: forms.RegularExpression | None = optional("A regular expression that finds the answer inside the target.")
    positive: Name | None = optional("The class to detect.")
    classes: SomeNames | None = optional("The classes, in the order to show them.")
    labels: dict[Name, Name] = optional("New names for labels, in truth and predictions.", default={})
    id_columns: Annotated[Names, AfterValidator(forms.distinct)] = optional(
        "The column that identifies a row, or a list of columns that do together.", default=(), alias="id"
    )
    weight: Name | None = optional("The column of sample weights.")
    group: Name | None = optional("The column that ties dependent rows, such as a patient.")
    features: SomeNames | None = optional("Columns or patterns such as pixel_*. By default, all without another role.")
    slices: Slices = optional("Columns to break the results down by. An inner list crosses them.", default=())
    time: Annotated[Time, forms.shorthand("column", Time)] | None = optional(
        "The column of dates that divides the rows into periods, for a timeline."
    )
    filter: Name | None = optional("A SQL condition that rows must meet.")
    split: Split | None = optional("How to divide the rows for fitting and testing.")
    missing: Literal["refuse", "drop", "pending"] = optional(
        "What to do with rows that have no target, prediction or score.", default="refuse"
    )
    image: Image | None = optional("Shows rows as pictures.")

    @model_validator(mode="after")
    def _with_column_of_lines(self) -> Self:
        return self.with_keys(target=LINES_COLUMN) if self.read.lines and not self.target_spec else self

    @property
    def target_columns(self) -> str | dict[str, str] | None:
        return self.target_spec.column if self.target_spec else None

    @property
    def target(self) -> str | None:
        """The target, if it is one column."""
        return forms.one_column(self.target_columns)

    @property
    def id(self) -> str | None:
        """What the page calls the id."""
        return ", ".join(self.id_columns) or None
