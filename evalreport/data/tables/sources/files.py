"""From the paths in a config to files: folders, globs, lists and hive partitions."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from evalreport.config.schema import Config
from evalreport.data.spelling import natural_order
from evalreport.data.tables.formats import format_of, formats
from evalreport.errors import Problems, RefusedError, did_you_mean

_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """For messages, with variables unexpanded."""
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The `key=value` folders above it."""


def find_files(config: Config, place: str, paths: Sequence[str]) -> list[File]:
    problems, files = Problems(), {}
    for written in paths:
        with problems.gather():
            for file in _matching(config, place, written):
                if (real := file.path.resolve()) in files:
                    raise RefusedError(f"{place}: {file.name} is listed twice, which would count its rows twice.")
                files[real] = file
    problems.refuse_if_any()
    return list(files.values())


def _matching(config: Config, place: str, written: str) -> list[File]:
    expanded, path = config.expand(written), config.resolve(written)
    if re.match(r"\w{2,}://", expanded):
        raise RefusedError(f"{place}: {written} is an address, and `path` only reads local files. Download it first.")
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return [File(path, written)]
    if os.path.isdir(path):  # noqa: PTH112
        root, found = path, _in_folder(path)
    else:
        # Only the config's own text is a pattern, not the folder that the config is in.
        parts = Path(expanded).parts
        first = next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), None)
        if first is None:
            siblings = [sibling.name for sibling in path.parent.glob("*")] if "${" not in written else []
            raise RefusedError(
                f"{place}: there is no file {written}.{did_you_mean(path.name, siblings)} "
                "Paths start from the config's folder."
            )
        root = path.parents[len(parts) - first - 1]
        pattern = str(Path(*parts[first:]))
        matches = [root / match for match in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        found = {file for match in matches for file in (_in_folder(match) if match.is_dir() else [match])}
        found = {file for file in found if not _is_hidden(file.relative_to(root)) or pattern.startswith(("_", "."))}
    if (root / "_delta_log").is_dir():
        raise RefusedError(
            f"{place}: {written} is a Delta table, whose files also hold deleted rows. Export it as Parquet."
        )
    _check(found, f"{place}: {written}")
    return [_part(file, root, written) for file in sorted(found, key=lambda file: natural_order(file.as_posix()))]


def _is_hidden(relative: Path) -> bool:
    """Spark's markers and checksums, and the lock files of open workbooks."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in relative.parts)


def _in_folder(folder: Path) -> set[Path]:
    files = (Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names)
    return {file for file in files if format_of(file) and not _is_hidden(file.relative_to(folder))}


def _check(found: set[Path], subject: str) -> None:
    if not found:
        raise RefusedError(f"{subject} matches no data file. The known endings are {', '.join(formats())}.")
    if len(kinds := {format_of(file): file.name for file in sorted(found)}) > 1:
        first, second = list(kinds.values())[:2]
        raise RefusedError(f"{subject} mixes formats: {first} and {second}. Choose with a pattern such as *.csv.")


def _part(file: Path, root: Path, written: str) -> File:
    relative = file.relative_to(root)
    pairs = (folder.split("=", 1) for folder in relative.parent.parts if "=" in folder[1:])
    partitions = {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value) for key, value in pairs
    }
    return File(file, f"{relative.as_posix()} in {written}", partitions)
