"""Other tools' exports, each known by its signature."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.common.plugins import Registry
from evalreport.core.kinds import packages_of_kinds
from evalreport.data.chunks.chunk import Block
from evalreport.data.tables import is_flat
from evalreport.guessing.files import DataFile, Flags, OpenQuestionError, name_apart

Keys = dict[str, Any]
"""A config, or a part of one, as it would be written in YAML."""


class Tool:
    """A tool whose files `init` knows. A subclass registers itself under its `name`."""

    name: ClassVar[str]
    takes_target: ClassVar[bool] = False
    """Whether it gives `--target` a meaning of its own."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TOOLS.add(cls)

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.notes: list[str] = []
        """Sentences for the user, which also head the config."""

    def recognises(self, file: DataFile) -> bool:
        """Whether the file has this tool's signature. One such file is enough for the tool to get them all."""
        raise NotImplementedError(f"the tool '{self.name}' needs a method `recognises`")

    def draft(self, files: Sequence[DataFile]) -> Keys:
        """The config for the files."""
        raise NotImplementedError(f"the tool '{self.name}' needs a method `draft`")

    def paired(self, models: Mapping[DataFile, Keys], dataset: Keys, same: Sequence[str] = ()) -> Keys:
        """A config from each file's models. The first file is the dataset, and all must agree in the `same` columns."""
        first, *others = models
        ids = [one] if isinstance(one := dataset.get("id") or [], str) else one
        is_long = any(keys.get("by") for keys in models[first].values())
        if others and ids and not is_long and first.cells(*ids).is_duplicated().any():  # samples, paired by position
            dataset, same, ids = dataset | {"id": None, "group": ids[0]}, [*ids, *same], []
        for file in (file for file in others if not _has_same_cases(first, file, ids, same)):
            dataset = dataset | {"missing": "drop"}
            self.notes.append(f"{first.path} and {file.path} differ in their cases. Only the shared ones count.")
        return {"datasets": {"": first.source | dataset}, "models": models_of(models, first)}

    def require(self, files: Sequence[DataFile]) -> None:
        """Refuses files that another tool wrote."""
        if others := [file.path for file in files if not self.recognises(file)]:
            raise RefusedError(f"{listed(others)} cannot be paired with files of {self.name}. Run init on each sort.")

    def truth_and_models(self, files: Sequence[DataFile]) -> tuple[DataFile, list[DataFile]]:
        """Of files in one format, the one that `--target` or its name makes the truth, and the others."""
        stated = self.flags.target
        truths = [file for file in files if re.search(r"(?i)(?<![a-z])(gold|ref|reference|truth|gt)s?\b", file.name)]
        if stated:
            truths = [file for file in files if stated in (file.path, Path(file.path).name)]
        if len(truths) != 1:
            answers = [("the others are models", {"target": file.path}) for file in files]
            raise OpenQuestionError("Which file holds the truth?", answers)
        name_apart(others := [file for file in files if file is not truths[0]])
        return truths[0], others

    def against(self, truths: Sequence[DataFile], models: Sequence[DataFile], needs: str, **dataset: Any) -> Keys:
        """A config for one file of truth and a file for each model. `needs` says what those are."""
        if len(truths) != 1 or not models:
            raise RefusedError(f"{listed([file.path for file in (*truths, *models)])}: init needs {needs}.")
        name_apart(models)
        return {"datasets": {"": truths[0].source | dataset}, "models": {file.name: file.source for file in models}}


def models_of(models: Mapping[DataFile, Keys], dataset: DataFile) -> Keys:
    """Each file's models with its path, and named after it unless their own names differ."""
    names, found = [name for own in models.values() for name in own], Keys()
    for file, own in models.items():
        for name, keys in own.items():
            called = name if len(set(names)) == len(names) else f"{file.name} {name}" if len(own) > 1 else file.name
            found[called] = ({} if file is dataset else file.source) | keys
    return found


def equals(column: str, *values: str) -> str:
    """The `filter` that keeps the rows with one of these values."""
    texts = ", ".join("'" + value.replace("'", "''") + "'" for value in values)
    return f"{in_quotes(column)} {f'in ({texts})' if values[1:] else f'= {texts}'}"


def in_quotes(column: str) -> str:
    """No word of SQL is `split` or has this form."""
    if re.fullmatch(r"(?!current_)[a-z]+(_[a-z]+)+|split", column):
        return column
    return '"' + column.replace('"', '""') + '"'


def _has_same_cases(first: DataFile, other: DataFile, ids: Sequence[str], same: Sequence[str]) -> bool:
    """Ids that only count the rows would pair two different test sets without a murmur."""
    if lacking := [name for name in (*ids, *same) if not other.has(name)]:
        raise RefusedError(f"{other.path} lacks {listed(lacking)}, so it cannot be paired with {first.path}.")
    ours, theirs = (_cases(file, ids, same) for file in (first, other))
    shared = ours.join(theirs, "(id)")
    for name in ours.columns[1:]:
        if (shared[name] != shared[f"{name}_right"]).any():
            raise RefusedError(
                f"{first.path} and {other.path} differ in '{name}' for the same {'id' if ids else 'row'}, so they are "
                "not about the same cases. Run init on each alone."
            )
    if not len(shared) or (not ids and len(ours) != len(theirs)):
        raise RefusedError(f"{first.path} and {other.path} have other rows, and no id that pairs them.")
    return len(shared) == len(ours) == len(theirs)


def _cases(file: DataFile, ids: Sequence[str], same: Sequence[str]) -> pl.DataFrame:
    found = {name: file.table.find(name) or name for name in (*ids, *same)}
    if not found:
        return file.cells(file.columns[0]).with_row_index("(id)").select("(id)")
    block = Block(file.table, file.table.read(list(found.values())))
    keys = block.keys(*(found[name] for name in ids)) if ids else pl.int_range(len(block.frame), eager=True)
    cells = {name: file.table.typed(one) for name in same if is_flat((one := block.cells(found[name])).dtype)}
    rounded = {name: one.cast(pl.Float32) if one.dtype.is_numeric() else one for name, one in cells.items()}
    return pl.DataFrame({"(id)": keys, **rounded}).cast(pl.String).unique("(id)", keep="first")


TOOLS = Registry[Tool]("tool", builtins=packages_of_kinds("tools"), entry_points="evalreport.tools")
