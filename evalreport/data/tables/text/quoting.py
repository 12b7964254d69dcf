"""Where the cells and rows of delimited text end."""

import csv
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from evalreport.data.tables.text.blocks import LONGEST_ROW, Text

_QUOTE, NEWLINE = b'"\n'
_CACHED = 1 << 18


def split_cells(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    between = re.escape(separator)
    padding = re.compile(f'" +(?={between}|$)')
    cell = f'(?:"(?:[^"]|"")*+"|[^"{between}]*+)'
    well_quoted = re.compile(f"{cell}(?:{between}{cell})*+\n?").fullmatch

    def standard(line: str) -> str:
        if separator == " " and line.count('"') % 2 == 0:  # Columns may be lined up with spaces and tabs.
            line = (line if '"' in line else line.replace("\t", " ")).rstrip(" \n") + "\n"
        # Spark and R write a quote within quotes as \" where others double it.
        if '\\"' in line and not well_quoted(line) and well_quoted(doubled := line.replace('\\"', '""')):
            return doubled
        return padding.sub('"', line) if '" ' in line and not well_quoted(line) else line

    return csv.reader(map(standard, lines), delimiter=separator, skipinitialspace=True, strict=strict)


def rest_of_quoted_cell(block: str, text: Text) -> str:
    lines: list[str] = []
    quotes = block.count('"') if '"' in block else 0
    following = text.within_limit()
    while quotes % 2 and len(lines) < 1000 and (line := next(following, "")):
        lines.append(line)
        quotes += line.count('"')
    return "".join(lines)


def row_starts(data: bytes, separator: bytes, width: int) -> np.ndarray[Any, Any] | None:
    """The line of the block on which each row starts, if all rows have `width` properly quoted fields."""
    outside = skeleton = _skeleton(data, separator[0])
    if b'"' in skeleton:
        if not _quotes_enclose_cells(data, separator[0]):
            return None
        skeleton = skeleton.replace(b'""', b"")
        outside = b"".join(skeleton.split(b'"')[::2])
    rows = len(outside) // width
    if outside != (separator * (width - 1) + b"\n") * rows:
        return None
    if b'"' not in skeleton:
        return np.arange(rows)
    marks = np.frombuffer(skeleton, np.uint8)
    ends_row = (np.cumsum(marks == _QUOTE) % 2 == 0)[marks == NEWLINE]
    return np.concatenate([[0], np.flatnonzero(ends_row)[:-1] + 1])


def occurrences(data: bytes, byte: int) -> int:
    """Several times as fast as bytes.count."""
    codes = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + _CACHED] == byte)) for at in range(0, len(codes), _CACHED))


def _skeleton(data: bytes, separator: int) -> bytes:
    """Only the separators, quotes and line ends. Unlike bytes.translate, numpy lets other threads run meanwhile."""
    codes, kept = np.frombuffer(data, np.uint8), []
    for start in range(0, len(codes), _CACHED):
        some = codes[start : start + _CACHED]
        kept.append(some.take(np.flatnonzero((some == separator) | (some == NEWLINE) | (some == _QUOTE))).tobytes())
    return b"".join(kept)


def _quotes_enclose_cells(data: bytes, separator: int) -> bool:
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    # The data ends in a newline, which also serves as what comes before its first byte.
    neighbours = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(neighbours, [separator, _QUOTE, NEWLINE]).all())
