"""The keys of a dataset."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticKnownError

from evalreport.common.phrases import joined
from evalreport.config import forms
from evalreport.config.document import Plain
from evalreport.config.forms import Count, Keys, Name, Names, Number, Numeric, Scalar, Seed, SomeNames
from evalreport.config.kind_keys import OpenKeys
from evalreport.core.kinds import KINDS, registered_kinds


def _sheet(value: Any) -> Any:
    if isinstance(value, Plain) and value.isdecimal() and str(int(value)) == value:
        return int(value)
    if not isinstance(value, str | int):
        raise ValueError("should be a sheet's name or position")
    return value


class ReadOptions(Keys):
    """How to read a file, where the file itself does not tell."""

    separator: Annotated[str, AfterValidator(forms.separator)] | None = Field(
        default=None, description="The character between cells, or the word tab. Found from the header."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark. Found from the values.")
    dates: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="The order of day, month and year. Found from the values."
    )
    encoding: Annotated[str, AfterValidator(forms.encoding)] = Field(
        default="utf-8", description="The text encoding, such as cp1252 or utf-16."
    )
    header: forms.SwitchOrNames = Field(
        default=True,
        description="For a file without a header: the columns' names, or false for column_1 and so on.",
    )
    skip_lines: Annotated[int, Field(ge=0), Numeric] | None = Field(
        default=None, description="How many lines come before the header. Found from the columns' names."
    )
    sheet: Annotated[str | int, BeforeValidator(_sheet)] | None = Field(
        default=None, description="A worksheet's name, or its position counted from 1."
    )
    rows: Name | None = Field(default=None, description="The dotted path of the rows in a JSON file.")
    lines: bool = Field(default=False, description="Read each line as one row, in a column named text.")
    null_values: forms.Texts = Field(default=(), description="Cell contents that mean missing, besides nothing.")


class SliceSpec(Keys):
    """One column to slice by."""

    column: Name = Field(description="The column.")
    bins: Annotated[tuple[Number, ...], Field(min_length=1), AfterValidator(forms.rising)] | None = Field(
        default=None, description="Edges that divide a column of numbers."
    )
    every: Literal["day", "week", "month"] | None = Field(
        default=None, description="The period that divides a column of dates."
    )


def _cross(value: Any) -> Any:
    parts = forms.as_list(value)
    if not isinstance(parts, list | tuple):
        return parts
    return [part if isinstance(part, Mapping | SliceSpec) else {"column": part} for part in parts]


def _test_size(value: Any) -> Any:
    size = forms.as_number(value)
    if not (size >= 1 if isinstance(size, int) else 0 < size < 1):
        raise ValueError("should be a share between 0 and 1, or a whole number of rows")
    return size


class Split(Keys):
    """Which rows fit the estimators, and which rows test them."""

    test_size: Annotated[int | float, BeforeValidator(_test_size)] | None = Field(
        default=None, description="The share or number of rows held out; 0.25 if no other split is given."
    )
    seed: Seed | None = Field(default=None, description="Seeds the shuffle. The config's seed by default.")
    stratify: bool = Field(default=False, description="Keep the classes' shares in the held-out rows.")
    folds: Annotated[int, Field(ge=2, le=5000), Numeric] | None = Field(
        default=None, description="Cross-validate with this many folds, stratified by class."
    )
    repeats: Annotated[int, Field(ge=1, le=1000), Numeric] = Field(
        default=1, description="How often to repeat the cross-validation."
    )
    column: Name | None = Field(default=None, description="A column that says train or test.")
    train: Name | None = Field(default=None, description="A file of training rows.")


class Image(Keys):
    """Where each row's picture is."""

    shape: Annotated[tuple[Count, ...], Field(min_length=2, max_length=3)] | None = Field(
        default=None, description="Height, width and perhaps channels, when the features are pixels."
    )
    column: Name | None = Field(default=None, description="A column of paths to image files.")


class TargetSpec(Keys):
    """Where the truth is."""

    column: forms.OneOrByClass = Field(description="The column, in any form that `target` takes.")
    path: Names = Field(default=(), description="A file, folder or glob of labels, joined on the dataset's id.")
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
    every: Literal["day", "week", "month"] = Field(default="week", description="The length of a period.")
    last: Count | None = Field(default=None, description="How many of the newest periods to keep. All by default.")
    max_age: Annotated[timedelta, BeforeValidator(_duration, json_schema_input_type=str)] | None = Field(
        default=None, description="Fail the run when the newest row is older than this, such as 3d."
    )
    zone: Annotated[Name, AfterValidator(_zone)] | None = Field(
        default=None, description="For max_age: the time zone of times that state no offset, such as Asia/Tokyo."
    )


_OneSlice = Scalar | SliceSpec
_Cross = Annotated[tuple[SliceSpec, ...], Field(min_length=1), BeforeValidator(_cross)]
Slices = Annotated[
    tuple[_Cross, ...],
    BeforeValidator(forms.as_list, json_schema_input_type=_OneSlice | list[_OneSlice | list[_OneSlice]]),
]


def _kind_of_task(name: str) -> str:
    if not KINDS.knows(name):
        names = joined([f"'{kind.name}'" for kind in registered_kinds()], 100, last="or")
        raise PydanticKnownError("literal_error", {"expected": names})
    return str(KINDS.get(name).name)


class DatasetSpec(OpenKeys):
    """A table of rows to evaluate on."""

    declared_as = "dataset_keys"

    path: Names = Field(default=(), description="A file, folder or glob, or a list of them.")
    builtin: Literal["iris", "digits", "wine", "breast_cancer", "diabetes"] | None = Field(
        default=None, description="A sample dataset that comes with scikit-learn."
    )
    database: Name | None = Field(default=None, description="sqlite:///file.db or postgresql://host/name.")
    query: Name | None = Field(default=None, description="The SELECT statement to run on the database.")
    read: ReadOptions = Field(default_factory=ReadOptions, description="How to read the files.")
    task: Annotated[Name, AfterValidator(_kind_of_task)] | None = Field(
        default=None, description="The kind of task. By default it follows from the target and the models."
    )
    target_spec: Annotated[TargetSpec, BeforeValidator(_target, json_schema_input_type=_TargetForm)] | None = Field(
        default=None,
        alias="target",
        description="The column of true labels or amounts. For several labels, also a pattern or a map of columns.",
    )
    extract: forms.RegularExpression | None = Field(
        default=None, description="A regular expression that finds the answer inside the target."
    )
    positive: Name | None = Field(default=None, description="The class to detect.")
    classes: SomeNames | None = Field(default=None, description="The classes, in the order to show them.")
    labels: dict[Name, Name] = Field(default={}, description="New names for labels, in truth and predictions.")
    id_columns: Annotated[Names, AfterValidator(forms.distinct)] = Field(
        default=(), alias="id", description="The column that identifies a row, or a list of columns that do together."
    )
    weight: Name | None = Field(default=None, description="The column of sample weights.")
    group: Name | None = Field(default=None, description="The column that ties dependent rows, such as a patient.")
    features: SomeNames | None = Field(
        default=None, description="Columns or patterns such as pixel_*. By default, all without another role."
    )
    slices: Slices = Field(default=(), description="Columns to break the results down by. An inner list crosses them.")
    time: Annotated[Time, forms.shorthand("column", Time)] | None = Field(
        default=None, description="The column of dates that divides the rows into periods, for a timeline."
    )
    filter: Name | None = Field(default=None, description="A SQL condition that rows must meet.")
    split: Split | None = Field(default=None, description="How to divide the rows for fitting and testing.")
    missing: Literal["refuse", "drop", "pending"] = Field(
        default="refuse", description="What to do with rows that have no target, prediction or score."
    )
    image: Image | None = Field(default=None, description="Shows rows as pictures.")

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
