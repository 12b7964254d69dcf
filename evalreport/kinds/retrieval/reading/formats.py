"""The files that have no header: TREC judgments and runs, and JSON that maps each query to its items."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Literal

import numpy as np
import polars as pl

from evalreport import RefusedError, counted
from evalreport.common.threads import CORES, few_at_a_time
from evalreport.config.schema import ReadOptions
from evalreport.data.tables import text_files
from evalreport.data.tables.file import File
from evalreport.data.tables.formats import format_of
from evalreport.data.tables.text_files import open_bytes, open_text

Format = Literal["judgments", "run", "nested"]
FIELDS = {"judgments": ("query", "round", "item", "grade"), "run": ("query", "round", "item", "rank", "score", "tag")}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_STARTS: dict[Format, str] = {
    "judgments": rf"\S+[ \t]+(?:Q?[\d.]+)[ \t]+\S+[ \t]+{_NUMBER}[ \t]*(?:\n|$)",
    "run": rf"\S+[ \t]+(?:Q?\d+|iter)[ \t]+\S+[ \t]+{_NUMBER}[ \t]+(?:{_NUMBER}|[-+]?inf|nan)[ \t]+\S+[ \t]*(?:\n|$)",
    "nested": r'\{\s*"[^"]*"\s*:\s*(?:\{\s*(?:\}|"[^"]*"\s*:\s*"?[-\dtfni])|\[\s*[-\d"\]])',
}
_COMMENTS = re.compile(r"\A(?:\s*#.*\n)*\s*")
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_MOST_AT_ONCE = 4
_BLOCKS_IN_MEMORY = 24  # several are parsed at once, and each takes several times its size
_CACHED = 1 << 19  # bytes


def recognise(file: File, read: ReadOptions | None = None) -> Format | None:
    """From its first line: whether a file holds TREC judgments, a TREC run, or `{query: {item: number}}`."""
    read, known = read or ReadOptions(), format_of(file.path)
    if file.is_delta or (known and "encoding" not in known.options) or read.header is not True:
        return None
    try:
        with open_text(file, read) as text:
            text.skip(read.skip_lines or 0)
            start = _COMMENTS.sub("", text.characters(4096))
    except RefusedError:
        return None  # opening it as a table gives the reason
    suited = ["nested"] if start.startswith("{") else FIELDS
    return next((name for name, shape in _STARTS.items() if name in suited and re.match(shape, start, re.I)), None)


def trec_blocks(file: File, read: ReadOptions, format_: Format, number: str, memory: int) -> Iterator[pl.DataFrame]:
    """The `query`, the `item`, the field `number` as `value`, and a run's `tag`."""
    size = min(3 * text_files.BLOCK_SIZE, max(memory // _BLOCKS_IN_MEMORY, _CACHED))
    blocks = partial(_byte_blocks, file, read, size)

    def parsed(job: tuple[int, bytes]) -> pl.DataFrame:
        place, block = job
        rows = _regular(block if block.isascii() else block.replace(BOM_UTF8, b""), format_, number)
        if rows is None and (tidy := _tidy(block)) is not None:
            rows = _regular(tidy, format_, number)
        if rows is None:
            raise _fault(file, read, format_, number, blocks(), place)
        return rows

    yield from few_at_a_time(parsed, enumerate(blocks()), min(CORES, _MOST_AT_ONCE))


def _byte_blocks(file: File, read: ReadOptions, size: int) -> Iterator[bytes]:
    """Whole lines in UTF-8 that each end in a newline. A file that is in UTF-8 already is not decoded, nor checked."""
    with open_bytes(file) as (_, content):
        start = content.readline(text_files.LONGEST_ROW)
        if read.encoding == "utf-8" and not read.skip_lines and start.endswith(b"\n"):
            while block := b"".join([start, content.read(size), content.readline(text_files.LONGEST_ROW)]):
                block = block.replace(b"\r\n", b"\n") if b"\r" in block else block
                yield block if block.endswith(b"\n") else block + b"\n"
                start = b""
            return
    with open_text(file, read) as text:
        text.skip(read.skip_lines or 0)
        while lines := text.block(size):
            yield (lines.removesuffix("\n") + "\n").encode()


def _tidy(block: bytes) -> bytes | None:
    """With one space between the fields, and without comments or empty lines. None if it is not UTF-8."""
    with suppress(UnicodeError):
        spaced = pl.Series([block.decode()]).str.replace_all("[ \t\r\ufeff]+", " ")
        return str(spaced.str.replace_all(r"(?m)^ ?(#.*)?\n|^ | $", "").item()).encode()
    return None


def _regular(data: bytes, format_: Format, number: str) -> pl.DataFrame | None:
    """The rows, if every line has its fields with one space between them, or with one tab."""
    fields = FIELDS[format_]
    schema = dict.fromkeys(fields, pl.String) | {number: pl.Float64}
    wanted = [pl.col("query", "item"), pl.col(number).alias("value"), *[pl.col("tag")] * (format_ == "run")]
    if not data:
        return pl.DataFrame(schema=schema).select(wanted)
    separator = "\t" if b"\t" in data[: data.find(b"\n")] else " "
    try:
        lines = pl.scan_csv(data, has_header=False, separator=separator, schema=schema, quote_char=None)
        rows = lines.select(wanted).collect()
    except pl.exceptions.PolarsError:
        return None
    # No line lacks its last field, so with this many gaps none has one too many.
    pieces = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // _CACHED)
    gaps = sum(np.count_nonzero(piece <= ord(" ")) for piece in pieces)
    is_even = gaps == len(fields) * len(rows) and not any(column.has_nulls() for column in rows)
    if not is_even or (b"#" in data and rows["query"].str.starts_with("#").any()):
        return None
    return None if rows["value"].is_nan().any() else rows


def _fault(
    file: File, read: ReadOptions, format_: Format, number: str, blocks: Iterator[bytes], place: int
) -> RefusedError:
    fields = FIELDS[format_]
    earlier = sum(block.count(b"\n") for block in islice(blocks, place)) + (read.skip_lines or 0)
    for at, line in enumerate(next(blocks).decode("utf-8-sig", "replace").split("\n"), earlier + 1):
        if "\ufffd" in line:
            return RefusedError(f"{file.name}, line {at}: this is not UTF-8. Name its encoding with `read.encoding`.")
        if not (cells := re.findall(r"[^\0- ]+", line)) or cells[0].startswith("#"):
            continue
        if len(cells) != len(fields):
            return RefusedError(
                f"{file.name}, line {at}: this line has {counted(len(cells), 'field')}, but TREC's have {len(fields)} "
                f"({' '.join(fields)}): {line[:80]!r}. An id cannot hold a space. If the file is truncated, write "
                "it again."
            )
        if not re.fullmatch(rf"{_NUMBER}|[-+]?inf(inity)?", cell := cells[fields.index(number)], re.I):
            return RefusedError(f"{file.name}, line {at}: the {number} {cell[:40]!r} is not a number.")
    return RefusedError(f"{file.name} holds control characters after line {earlier:,}. Write it again.")


def nested_entries(file: File, read: ReadOptions, memory: int) -> Iterator[tuple[str, Any]]:
    """Each query of a JSON object, with its value. Only the text is held whole."""
    with open_text(file, read) as text:
        whole = text.characters(memory // 4)
        if text.characters(1):
            raise RefusedError(
                f"{file.name} takes more than a quarter of `engine.memory`, and JSON is read whole. Raise that, or "
                "save it in TREC's format or as Parquet."
            )
    decoder, at = json.JSONDecoder(), 0
    try:
        while key := _KEY.match(whole, at):
            value, at = decoder.raw_decode(whole, key.end())
            yield json.loads(key[1]).strip(), value
        if whole[at:].strip() != "}":
            raise json.JSONDecodeError("expected one object of queries", whole, at)
    except json.JSONDecodeError as error:
        raise RefusedError(
            f"{file.name}, line {error.lineno}: not valid JSON ({error.msg}). If it is truncated, write it again."
        ) from None
    except (RecursionError, ValueError):
        raise RefusedError(f"{file.name}: this JSON is nested too deeply, or holds too long a number.") from None
