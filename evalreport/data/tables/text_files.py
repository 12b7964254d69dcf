"""Text files, compressed or not."""

import importlib
import io
import lzma
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO

from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.file import File

BLOCK_SIZE = 4_000_000
LONGEST_ROW = 16_000_000
_MOST_LINES = 300_000
_LARGEST_EMPTY_ARCHIVE = 200
COMPRESSIONS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_NAME_THE_ENCODING = (
    "Save it as UTF-8, or name its encoding with `read.encoding`, as in `read: {encoding: cp1252}` for Excel on "
    "Windows, or utf-16 for its Unicode text. For `evalreport init`, that is `--encoding cp1252`."
)


@dataclass
class Text:
    """A file's lines. A small compressed file can hold a huge one, so none is read past the limit."""

    stream: IO[str]
    name: str
    encoding: str

    def __iter__(self) -> Iterator[str]:
        while line := self.stream.readline(LONGEST_ROW + 1):
            self.check_length(len(line))
            yield line

    def within_limit(self) -> Iterator[str]:
        """The next lines, where all together may be no longer than one row."""
        length = 0
        for count, line in enumerate(self):
            self.check_length(length := length + len(line), count)
            yield line

    def skip(self, lines: int) -> None:
        deque(islice(self, lines), maxlen=0)

    def characters(self, size: int) -> str:
        return self._sound(self.stream.read(size))

    def block(self, size: int | None = None) -> str:
        """Whole lines, about `size` characters of them."""
        return self.characters(size or BLOCK_SIZE) + self._sound(next(iter(self), ""))

    def _sound(self, text: str) -> str:
        if "\0" not in text:
            return text
        raise RefusedError(
            f"{self.name} holds zero bytes, so it is damaged or not {self.encoding} text. "
            f"If it is another format, give it that format's ending. If it is text: {_NAME_THE_ENCODING}"
        )

    def check_length(self, characters: int, lines: int = 1) -> None:
        if characters > LONGEST_ROW or lines > _MOST_LINES:
            raise RefusedError(
                f"{self.name} has a row of more than {LONGEST_ROW:,} characters or {_MOST_LINES:,} lines, "
                "which is the limit. "
                "Look for a quote that is never closed, leave out the longest column, or save the file as Parquet."
            )


@contextmanager
def open_bytes(file: File) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as it is stored, and its content."""
    module = COMPRESSIONS.get(file.path.suffix.lower())
    codec = importlib.import_module(module) if module else None
    damage = (EOFError, OSError, zlib.error, lzma.LZMAError, getattr(codec, "ZstdError", OSError))
    with file.unchanged():
        try:
            with file.open() as stored, codec.open(stored) if codec else stored as content:
                yield stored, content
        except damage as error:
            reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error}). Export it again"
            raise RefusedError(f"{file.name} cannot be read: {reason}.") from None


@contextmanager
def open_text(file: File, read: ReadOptions, errors: str = "strict") -> Iterator[Text]:
    """The file's text, with every kind of line end as a newline and without a byte order mark."""
    encoding = "utf-8-sig" if read.encoding == "utf-8" else read.encoding
    try:
        with open_bytes(file) as (_, content), io.TextIOWrapper(content, encoding, errors) as stream:
            yield Text(stream, file.name, read.encoding)
    except UnicodeError:
        line = 1
        if errors == "strict":
            with open_text(file, read, "replace") as text:
                line = next((number for number, written in enumerate(text, 1) if "\ufffd" in written), 1)
        raise RefusedError(
            f"{file.name}, line {line}: this is not {read.encoding} text. {_NAME_THE_ENCODING}"
        ) from None


def is_empty(file: File) -> bool:
    if not 0 < file.size < _LARGEST_EMPTY_ARCHIVE:
        return not file.size
    with open_bytes(file) as (_, content):
        return not content.read(1)


def estimate_lines(file: File) -> int:
    """From the share of the file that its first megabytes take."""
    with open_bytes(file) as (stored, content):
        start = content.read(BLOCK_SIZE)
        share = max(stored.tell(), 1) / max(file.size, 1)
    return round(max(start.count(b"\n"), start.count(b"\r"), 1) / share)
