"""Text files, compressed or not."""

import importlib
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from evalreport.data.tables.reader import Request
from evalreport.errors import RefusedError

BLOCK_SIZE = 4_000_000
COMPRESSIONS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_NAME_THE_ENCODING = (
    "Save it as UTF-8, or name its encoding with `read.encoding`, as in `read: {encoding: cp1252}` "
    "for Excel on Windows, or utf-16 for its Unicode text."
)


def _codec(path: Path) -> Any:
    module = COMPRESSIONS.get(path.suffix.lower())
    return importlib.import_module(module) if module else None


@contextmanager
def open_text(request: Request, errors: str = "strict") -> Iterator[IO[str]]:
    """The file's text, with every kind of line end as a newline and without a byte order mark."""
    codec = _codec(request.path)
    encoding = "utf-8-sig" if request.read.encoding == "utf-8" else request.read.encoding
    damage = (EOFError, OSError, zlib.error, lzma.LZMAError, getattr(codec, "ZstdError", OSError))
    try:
        with (codec or io).open(request.path, "rt", encoding=encoding, errors=errors) as stream:
            yield stream
    except UnicodeError:
        line = _undecodable_line(request) if errors == "strict" else 1
        raise RefusedError(
            f"{request.name}, line {line}: this is not {request.read.encoding} text. {_NAME_THE_ENCODING}"
        ) from None
    except damage as error:
        reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error}). Export it again"
        raise RefusedError(f"{request.name} cannot be read: {reason}.") from None


def _undecodable_line(request: Request) -> int:
    with open_text(request, errors="replace") as stream:
        return next((number for number, line in enumerate(stream, 1) if "\ufffd" in line), 1)


def read_block(stream: IO[str], request: Request, size: int | None = None) -> str:
    """Whole lines, about `size` characters of them."""
    block = stream.read(size or BLOCK_SIZE) + stream.readline(16 * BLOCK_SIZE + 1_000_000)
    if "\0" in block:
        raise RefusedError(
            f"{request.name} holds zero bytes, so it is damaged or not {request.read.encoding} text. "
            f"If it is another format, give it that format's ending. If it is text: {_NAME_THE_ENCODING}"
        )
    return block


def estimate_lines(request: Request) -> int:
    """From the share of the file that its first megabytes take."""
    codec = _codec(request.path)
    with open_text(request), request.path.open("rb") as file:
        start = (codec.open(file) if codec else file).read(BLOCK_SIZE)
        share = max(file.tell(), 1) / max(request.path.stat().st_size, 1)
    return round(max(start.count(b"\n"), start.count(b"\r"), 1) / share)
