"""The site's notes about each report: the attempts that saved no run, and the configs that write to it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from evalreport.history.saved.folders import STATE, note_file
from evalreport.history.saved.staging import staging
from evalreport.history.saved.timeline import Attempt

Note = TypeVar("Note")
_MOST_ATTEMPTS = 100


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
    """The report's latest attempt, if that saved no run."""
    return read_note(note_file(report, "json"), Attempt)


def past_attempts(report: Path) -> list[Attempt]:
    return read_note(note_file(report, "attempts"), list[Attempt]) or []


def note_attempt(report: Path, attempt: Attempt | None, instead_of: Attempt | None = None) -> None:
    """`instead_of` is the mark that this run made when it started. A run that was killed never takes its own back."""
    attempts = [one for one in past_attempts(report) if one != instead_of] + ([attempt] if attempt else [])
    write_note(note_file(report, "attempts"), attempts[-_MOST_ATTEMPTS:] or None)
    write_note(note_file(report, "json"), attempt)


def sources_of(report: Path) -> list[Path]:
    """The config that writes a report. The note has its path from the site's folder."""
    paths = read_note(note_file(report, "source"), list[str]) or ()
    return [Path(os.path.normpath(report.parent.resolve() / path)) for path in paths]


def note_source(report: Path, config_file: Path | None) -> None:
    # The path cannot be relative if it is on another drive, and a folder may have taken the note's place.
    with suppress(ValueError, IsADirectoryError):
        if config_file:  # not resolved, so that a link that moves to each new checkout keeps its report
            path = os.path.relpath(config_file.absolute(), report.parent.resolve())
            write_note(note_file(report, "source"), [Path(path).as_posix()])


def report_made_from(out: Path, stem: str) -> Path | None:
    """For a config that is too broken to give its `name`."""
    reports = (out / note.stem for note in (out / STATE).glob("*.source"))
    made = [report for report in reports if any(source.stem == stem for source in sources_of(report))]
    return made[0] if len(made) == 1 else None
