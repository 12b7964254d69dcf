"""Keeps what is slow to make in the user's cache folder, away from anything that gets published."""

import hashlib
import logging
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import numpy as np
from platformdirs import user_cache_path

Value = TypeVar("Value")
LIBRARIES = ("evalreport", "numpy", "scipy", "scikit-learn")
MOST_BYTES = 1_000_000_000
"""The most that the cache holds of each kind of value."""
_LEAST_FILE = 4096  # what even a tiny file takes on disk
_STILL_IN_USE = 2 * 24 * 3600  # seconds
_MAKE_ROOM = "Make room there, or set EVALREPORT_CACHE to another folder."
_SEPARATE = "Give each config a folder of its own with EVALREPORT_CACHE."


def cache_folder() -> Path:
    return Path(os.environ.get("EVALREPORT_CACHE") or user_cache_path("evalreport"))


def replace_file(file: Path, content: bytes) -> None:
    """Write a cache file in one step. Failures are ignored, since such a file only saves a moment."""
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_name(f"{file.name}.{os.getpid()}")
        draft.write_bytes(content)
        draft.replace(file)


def cached(folder: Path | None, key_parts: Sequence[object], compute: Callable[[], Value]) -> Value:
    """What `compute` gives, or gave before for the same key and library versions. It must not be None."""
    entry = Entry(folder, key_parts)
    found = entry.read()
    if found is None:
        entry.write(found := compute())
        entry.trim_its_kind()
    return cast(Value, found)


class Entry:
    """One value's place in the cache. Its key starts with its kind. With no folder, nothing is found or kept."""

    def __init__(self, folder: Path | None, key_parts: Sequence[object]) -> None:
        self.path = folder and folder / "values" / str(key_parts[0]) / digest([library_versions(), *key_parts])

    def read(self) -> Any:
        """The value, or None if it is absent or damaged."""
        if self.path is None:
            return None
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(self.path)  # marks it as used
        checksum, body = stored[:32], stored[32:]
        return pickle.loads(body) if hashlib.sha256(body).digest() == checksum else None

    def write(self, value: object) -> bool:
        """Store the value, and say whether that worked."""
        if self.path is None:
            return False
        body = pickle.dumps(value)
        try:
            self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(exist_ok=True)
            with TemporaryDirectory(dir=self.path.parent) as scratch:
                draft = Path(scratch, "draft")
                draft.write_bytes(hashlib.sha256(body).digest() + body)
                draft.replace(self.path)
        except OSError as error:
            _warn_once(self.path.parents[2], f"cannot be written ({error.strerror})", _MAKE_ROOM)
            return False
        return True

    def trim_its_kind(self) -> None:
        """Beyond `MOST_BYTES`, remove the values that have gone unused the longest."""
        if self.path is None:
            return
        with suppress(OSError):  # another run may be trimming too
            files = [(file.stat(), file) for file in self.path.parent.iterdir() if file.is_file()]
            room = MOST_BYTES
            for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime):
                if (room := room - max(status.st_size, _LEAST_FILE)) < 0:
                    file.unlink()
                    if time.time() - status.st_mtime < _STILL_IN_USE:
                        _warn_once(self.path.parent, f"is full at {MOST_BYTES / 1e6:,.0f} MB", _SEPARATE)


@cache
def _warn_once(folder: Path, fault: str, advice: str) -> None:
    logging.getLogger("evalreport").warning(
        "warning: the cache in %s %s, so the next run will fit and call some models again. %s", folder, fault, advice
    )


def digest(parts: Iterable[object]) -> str:
    """A hash of numeric arrays and of plain values, which count by their `repr`."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode())
            total.update(hashlib.sha256(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data).digest())
        elif isinstance(part, list | tuple):
            total.update(digest(part).encode())
        else:
            total.update(hashlib.sha256(repr(part).encode()).digest())
    return total.hexdigest()


@cache
def library_versions() -> tuple[str, ...]:
    from importlib.metadata import version

    return (sys.version, *map(version, LIBRARIES))
