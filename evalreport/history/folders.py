"""The published folder on disk: its parts, its notes, and changes that a kill or a full disk cannot leave half made.

The notes hold each report's attempts that saved no run, its config, and the alerts that it sent. They are kept outside
the report's folder, which a run without results leaves exactly as it was.
"""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from evalreport.core.task import Record

STATE = ".evalreport"
BADGES = "badges"
_FORBIDDEN = re.compile(r'[<>:"|?*]')
# Windows keeps these for devices, whatever ending follows.
_DEVICE = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)
_MOST_BYTES = 200
Value = TypeVar("Value")
_MOST_ATTEMPTS = 100


def report_folder(out: Path, name: str) -> Path:
    """A folder that any system can write. A report that has runs under its own name stays there."""
    safe = _DEVICE.sub(r"\1_", _FORBIDDEN.sub(lambda found: f"_{ord(found[0]):X}", name))
    if safe.casefold() == BADGES:
        safe += "_"
    if len(safe.encode()) > _MOST_BYTES:
        safe = f"{safe.encode()[: _MOST_BYTES - 9].decode(errors='ignore')}_{zlib.crc32(name.encode()):08x}"
    return out / (name if (out / name / "runs").is_dir() and not (out / safe).exists() else safe)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """One writer at a time. The system frees the lock of a process that dies."""
    from filelock import FileLock

    (out / STATE).mkdir(parents=True, exist_ok=True)
    with FileLock(out / STATE / "lock"):
        yield


class Staging:
    """Files that are written aside in full, and only then renamed into place."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / ".staging"
        self.moves: list[tuple[Path, Path]] = []

    def path(self, name: str) -> Path:
        """Where to write the file or folder that will become `name`. They move in the order asked for."""
        self.moves.append((self.scratch / str(len(self.moves)), self.folder / name))
        return self.moves[-1][0]

    def write(self, name: str, text: str) -> None:
        self.path(name).write_bytes(text.encode())

    def update(self, name: str, text: str) -> None:
        """Write a file only if it does not hold this text already."""
        if not (self.folder / name).is_file() or (self.folder / name).read_bytes() != text.encode():
            self.write(name, text)

    def discard(self, name: str) -> None:
        """Remove a folder at once, so that no half-deleted one is ever seen."""
        self.moves.append((self.folder / name, self.scratch / f"discarded-{len(self.moves)}"))


@contextmanager
def staging(folder: Path) -> Iterator[Staging]:
    """Makes the changes if the block ends well. The caller holds the site's lock, so leftovers are a dead run's."""
    stage = Staging(folder)
    shutil.rmtree(stage.scratch, ignore_errors=True)
    try:
        stage.scratch.mkdir(parents=True, exist_ok=True)
        yield stage
        # Some file systems report a full disk only here, and a power cut can otherwise rename an empty file.
        for path in filter(Path.is_file, stage.scratch.rglob("*")):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        for _, target in stage.moves:
            target.parent.mkdir(exist_ok=True)
        for staged, target in stage.moves:
            staged.replace(target)
    except OSError as error:
        error.filename = error.filename or str(folder)  # a full disk names no path
        raise
    finally:
        shutil.rmtree(stage.scratch, ignore_errors=True)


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
