"""The site's notes about each report: the nights that left no run, and the configs that write to it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.config.schema import Config
from evalreport.history.saved.folders import STATE, note_file
from evalreport.history.saved.staging import staging
from evalreport.history.saved.timeline import Attempt

Note = TypeVar("Note")
_MOST_ATTEMPTS, _MOST_SOURCES = 100, 20


def read_note(file: Path, kind: type[Note]) -> Note | None:
    """None if it is missing or damaged."""
    with suppress(OSError, ValidationError):
        return TypeAdapter(kind).validate_json(file.read_bytes())
    return None


def write_note(file: Path, note: Any) -> None:
    """The caller holds the site's lock. None removes the note."""
    if note is None:
        file.unlink(missing_ok=True)
        return
    with staging(file.parent) as stage:
        stage.path(file.name).write_bytes(to_json(note))


def current_attempt(report: Path) -> Attempt | None:
    """The report's latest night, if that left no run."""
    return read_note(note_file(report, "json"), Attempt)


def past_attempts(report: Path) -> list[Attempt]:
    return read_note(note_file(report, "attempts"), list[Attempt]) or []


def note_attempt(report: Path, attempt: Attempt | None, instead_of: Attempt | None = None) -> None:
    """`instead_of` is the mark that this night made when it started. A run that was killed never takes its own back."""
    attempts = [one for one in past_attempts(report) if one != instead_of] + ([attempt] if attempt else [])
    write_note(note_file(report, "attempts"), attempts[-_MOST_ATTEMPTS:] or None)
    write_note(note_file(report, "json"), attempt)


def _sources(file: Path) -> list[str] | None:
    """Paths from the site's folder. A single text is a config's stem."""
    stem = read_note(file, str)
    return read_note(file, list[str]) if stem is None else [f"{stem}.yaml"]


def note_source(report: Path, config_file: Path) -> None:
    file = note_file(report, "source")
    # The path cannot be relative if it is on another drive, and a folder may have taken the note's place.
    with suppress(ValueError, IsADirectoryError):
        path = Path(os.path.relpath(config_file.resolve(), report.parent.resolve())).as_posix()
        write_note(file, [*(one for one in _sources(file) or () if one != path), path][-_MOST_SOURCES:])


def report_made_from(out: Path, stem: str) -> Path | None:
    """For a config that is too broken to give its `name`."""
    notes = (out / STATE).glob("*.source")
    made = [file.stem for file in notes if any(Path(one).stem == stem for one in _sources(file) or ())]
    return out / made[0] if len(made) == 1 else None


def source_warnings(report: Path, config: Config) -> Iterator[str]:
    for file in sorted((report.parent / STATE).glob("*.source")):
        if _sources(file) is None:
            yield f"{STATE}/{file.name} is damaged, so it is skipped. It is safe to delete."
    for source in _sources(note_file(report, "source")) or ():
        other = report.parent.resolve() / source
        # A config that has moved, or has been given another name since, is no rival.
        if config.file and other.is_file() and not other.samefile(config.file) and _name_in(other) == config.name:
            yield (
                f"{_last_parts(other)} and {_last_parts(config.file)} are both named '{config.name}', so they share "
                "one history and one baseline. Give one of them another `name`."
            )


def _name_in(config_file: Path) -> str | None:
    with suppress(RefusedError):
        return load_config(config_file)[0].name
    return None


def _last_parts(file: Path) -> str:
    return Path(*file.resolve().parts[-2:]).as_posix()
