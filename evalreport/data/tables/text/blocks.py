"""Text files, compressed or not."""

import importlib
import io
import lzma
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from evalreport.common.errors import RefusedError
from evalreport.data.tables.file import File
from evalreport.data.tables.reader import Request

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


def _codec(file: File) -> Any:
    module = COMPRESSIONS.get(file.path.suffix.lower())
    return importlib.import_module(module) if module else None


class Text:
    """A file's lines. A small compressed file can hold a huge one, so none is read past the limit."""

    def __init__(self, stream: IO[str], request: Request) -> None:
        self._stream, self._request = stream, request

    def __iter__(self) -> Iterator[str]:
        return iter(self.line, "")

    def line(self) -> str:
        self.check_length(len(line := self.rest_of_line(LONGEST_ROW + 1)))
        return line

    def rest_of_line(self, most: int) -> str:
        return self._stream.readline(most)

    def within_limit(self) -> Iterator[str]:
        """The next lines, where all together may be no longer than one row."""
        length = 0
        for count, line in enumerate(self):
            self.check_length(length := length + len(line), count)
            yield line

    def skip(self, lines: int) -> None:
        deque(islice(self, lines), maxlen=0)

    def characters(self, size: int) -> str:
        return self._sound(self._stream.read(size))

    def block(self, size: int | None = None) -> str:
        """Whole lines, about `size` characters of them."""
        return self.characters(size or BLOCK_SIZE) + self._sound(self.line())

    def _sound(self, text: str) -> str:
        if "\0" not in text:
            return text
        raise RefusedError(
            f"{self._request.name} holds zero bytes, so it is damaged or not {self._request.read.encoding} text. "
            f"If it is another format, give it that format's ending. If it is text: {_NAME_THE_ENCODING}"
        )

    def check_length(self, characters: int, lines: int = 1) -> None:
        if characters > LONGEST_ROW or lines > _MOST_LINES:
            raise RefusedError(
                f"{self._request.name} has a row of more than {LONGEST_ROW:,} characters or {_MOST_LINES:,} lines, "
                "which is the limit. "
                "Look for a quote that is never closed, leave out the longest column, or save the file as Parquet."
            )


@contextmanager
def _open_bytes(file: File) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as it is stored, and its content."""
    codec = _codec(file)
    damage = (EOFError, OSError, zlib.error, lzma.LZMAError, getattr(codec, "ZstdError", OSError))
    with file.unchanged():
        try:
            with file.open() as stored, codec.open(stored) if codec else stored as content:
                yield stored, content
        except damage as error:
            reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error}). Export it again"
            raise RefusedError(f"{file.name} cannot be read: {reason}.") from None


@contextmanager
def open_text(request: Request, errors: str = "strict") -> Iterator[Text]:
    """The file's text, with every kind of line end as a newline and without a byte order mark."""
    encoding = "utf-8-sig" if request.read.encoding == "utf-8" else request.read.encoding
    try:
        with _open_bytes(request.file) as (_, content), io.TextIOWrapper(content, encoding, errors) as stream:
            yield Text(stream, request)
    except UnicodeError:
        line = _undecodable_line(request) if errors == "strict" else 1
        raise RefusedError(
            f"{request.name}, line {line}: this is not {request.read.encoding} text. {_NAME_THE_ENCODING}"
        ) from None


def byte_blocks(request: Request) -> Iterator[bytes]:
    """Whole lines in UTF-8 that each end in a newline. A file that is in UTF-8 already is not decoded, nor checked."""
    size, read = 3 * BLOCK_SIZE, request.read
    with _open_bytes(request.file) as (_, content):
        start = content.readline(LONGEST_ROW)
        if read.encoding == "utf-8" and not read.skip_lines and start.endswith(b"\n"):
            while block := b"".join([start, content.read(size), content.readline(LONGEST_ROW)]):
                block = block.replace(b"\r\n", b"\n") if b"\r" in block else block
                yield block if block.endswith(b"\n") else block + b"\n"
                start = b""
            return
    with open_text(request) as text:
        text.skip(read.skip_lines or 0)
        while lines := text.block(size):
            yield (lines.removesuffix("\n") + "\n").encode()


def _undecodable_line(request: Request) -> int:
    with open_text(request, errors="replace") as text:
        return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)


def is_empty(file: File) -> bool:
    if not (0 < file.size < _LARGEST_EMPTY_ARCHIVE and _codec(file)):
        return not file.size
    with _open_bytes(file) as (_, content):
        return not content.read(1)


def estimate_lines(request: Request) -> int:
    """From the share of the file that its first megabytes take."""
    with _open_bytes(request.file) as (stored, content):
        start = content.read(BLOCK_SIZE)
        share = max(stored.tell(), 1) / max(request.file.size, 1)
    return round(max(start.count(b"\n"), start.count(b"\r"), 1) / share)
