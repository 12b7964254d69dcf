"""The site's notes about each report: the attempts that saved no run, its config, and the alerts that it sent.

They are kept outside the report's folder, which a run without results leaves exactly as it was.
"""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from evalreport.core.task import Record
from evalreport.history.folders import STATE, staging

Value = TypeVar("Value")
_MOST_ATTEMPTS = 100


class Attempt(Record):
    """A run that has saved no results: it was refused, it crashed, or it has not finished."""

    status: Literal["started", "refused", "crashed"]
    at: datetime
    message: str = ""

    @property
    def started(self) -> datetime:
        return self.at


def read_note(report: Path, ending: str, kind: type[Value]) -> Value | None:
    """None if it is missing or damaged."""
    with suppress(OSError, ValidationError):
        return TypeAdapter(kind).validate_json((report.parent / STATE / f"{report.name}.{ending}").read_bytes())
    return None


def write_note(report: Path, ending: str, note: Any) -> None:
    """The caller holds the site's lock. None removes the note."""
    folder, name = report.parent / STATE, f"{report.name}.{ending}"
    if note is None:
        (folder / name).unlink(missing_ok=True)
        return
    with staging(folder) as stage:
        stage.write(name, to_json(note).decode())


def past_attempts(report: Path, without: Attempt | None = None) -> list[Attempt]:
    return [one for one in read_note(report, "attempts", list[Attempt]) or () if one != without]


def note_attempt(report: Path, attempt: Attempt | None, instead_of: Attempt | None) -> None:
    """`instead_of` is the mark that this run made when it started. A run that was killed never takes its own back."""
    attempts = past_attempts(report, instead_of) + ([attempt] if attempt else [])
    write_note(report, "attempts", attempts[-_MOST_ATTEMPTS:] or None)
    write_note(report, "json", attempt)  # the latest attempt, as long as no run has been saved since


def sources_of(report: Path) -> list[Path]:
    """The config that writes a report. The note has its path from the site's folder."""
    paths = read_note(report, "source", list[str]) or ()
    return [Path(os.path.normpath(report.parent.resolve() / path)) for path in paths]


def note_source(report: Path, config_file: Path | None) -> None:
    # The path cannot be relative if it is on another drive, and a folder may have taken the note's place.
    with suppress(ValueError, IsADirectoryError):
        if config_file:  # not resolved, so that a link that moves to each new checkout keeps its report
            path = os.path.relpath(config_file.absolute(), report.parent.resolve())
            write_note(report, "source", [Path(path).as_posix()])


def report_made_from(out: Path, stem: str) -> Path | None:
    """For a config that is too broken to give its `name`."""
    reports = (out / note.stem for note in (out / STATE).glob("*.source"))
    made = [report for report in reports if any(source.stem == stem for source in sources_of(report))]
    return made[0] if len(made) == 1 else None
