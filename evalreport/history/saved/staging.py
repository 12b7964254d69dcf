"""Changes to the published folder that a kill or a full disk cannot leave half made."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Staging:
    """Files that are written aside in full, and only then renamed into place."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / ".staging"
        self._moves: list[tuple[Path, Path]] = []

    def path(self, name: str) -> Path:
        """Where to write the file or folder that will become `name`. They move in the order asked for."""
        staged = self.scratch / str(len(self._moves))
        self._moves.append((staged, self.folder / name))
        return staged

    def write(self, name: str, text: str) -> None:
        self.path(name).write_bytes(text.encode())

    def commit(self) -> None:
        # Some file systems report a full disk only here, and a power cut can otherwise rename an empty file.
        for path in self.scratch.rglob("*"):
            if path.is_file():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        for _, target in self._moves:
            target.parent.mkdir(exist_ok=True)
        for staged, target in self._moves:
            staged.replace(target)

    def discard(self, path: Path) -> None:
        """Remove a folder at once, so that no half-deleted one is ever seen."""
        self._moves.append((path, self.scratch / f"discarded-{len(self._moves)}"))


@contextmanager
def staging(folder: Path) -> Iterator[Staging]:
    """Commits if the block ends well. The caller holds the site's lock, so leftovers are a dead run's."""
    stage = Staging(folder)
    shutil.rmtree(stage.scratch, ignore_errors=True)
    try:
        stage.scratch.mkdir(parents=True, exist_ok=True)
        yield stage
        stage.commit()
    except OSError as error:
        error.filename = error.filename or str(folder)  # a full disk names no path
        raise
    finally:
        shutil.rmtree(stage.scratch, ignore_errors=True)
