"""The published folder on disk: where its parts are, and changes that a kill or a full disk cannot leave half made."""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STATE = ".evalreport"
BADGES = "badges"
_FORBIDDEN = re.compile(r'[<>:"|?*]')
# Windows keeps these for devices, whatever ending follows.
_DEVICE = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)
_MOST_BYTES = 200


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
