"""CSV and its relatives.

polars is fast, but pads short rows and lets long ones pass. So it only gets blocks of lines that are
proven regular. Any other block goes through Python's csv module, which knows the line of each fault.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.tables.cells.numbers import decimal_mark
from evalreport.data.tables.reader import MOST_COLUMNS, PLACE, FileFormat, Reader, Request, trimmed
from evalreport.data.tables.text import blocks
from evalreport.data.tables.text.blocks import Text, estimate_lines, open_text
from evalreport.data.tables.text.header import SAMPLE_ROWS, Header, Line, check_header, find_header, holds_data
from evalreport.data.tables.text.quoting import NEWLINE, occurrences, rest_of_quoted_cell, row_starts, split_cells

_SEPARATORS = ",;\t|"
_WEKA = ["inst#", "actual", "predicted", "error"]
_SAMPLE_SIZE = 200_000


class Delimited(FileFormat):
    endings = (".csv", ".tsv", ".tab", ".psv")
    options = ("separator", "encoding", "header", "skip_lines")
    unit = "line"
    is_untyped, keeps_spaces = True, False

    def __init__(self, request: Request) -> None:
        self.request, self._lines = request, 0
        with open_text(request) as text:
            text.skip(skipped := request.read.skip_lines or 0)
            sample = text.block(_SAMPLE_SIZE).removeprefix("\ufeff")
            lines = list(islice(chain(io.StringIO(sample), islice(text, 2)), SAMPLE_ROWS))
        self.separator, header = _layout(lines, skipped, request)
        check_header(header, request)
        self.header_line = header.line
        self.names = _with_weka_scores(header) or _aligned(header, self.separator, lines[-1])
        Reader.__init__(self, request.name, self.names)
        mark = decimal_mark(cell for _, cells in header.body for cell in cells[:200])
        self.decimal = None if mark == self.separator else mark

    def estimated_rows(self) -> int:
        self._lines = self._lines or estimate_lines(self.request)
        return max(self._lines - self.header_line, 1)

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        with open_text(self.request) as text:
            text.skip(line := self.header_line)
            # polars has a cost for each column of each block, so wide files get larger blocks.
            size = blocks.BLOCK_SIZE * min(1 + len(positions) // 100, 8)
            while block := text.block(size):
                block += rest_of_quoted_cell(block, text)
                found = self._regular(block, line, positions)
                if not found and self.separator == " " and '"' not in block:
                    found = self._regular(_single_spaced(block), line, positions)
                frame, lines = found or self._irregular(block, text, line, positions)
                line += lines
                yield frame

    def empty_places(self) -> list[int]:
        filling, separators = f'{self.separator}" \t\n', len(self.names) - 1
        with open_text(self.request) as text:
            lines = enumerate(islice(text, self.header_line, None), self.header_line + 1)
            return [at for at, line in lines if not line.strip(filling) and line.count(self.separator) == separators]

    def _regular(self, block: str, line: int, positions: Sequence[int]) -> tuple[pl.DataFrame, int] | None:
        data = whole = block.encode()
        if not data.endswith(b"\n") or data.endswith(b"\n\n"):
            data = data.rstrip(b"\n") + b"\n"
        if "\ufeff" in block or (len(self.names) == 1 and b'""' in data):
            return None
        lines = occurrences(whole, NEWLINE)
        frame = self._with_all_separators(data, lines, positions) if data is whole else None
        # A short row would lack its last cell. Without one, there are no separators to spare for a long row.
        is_proven = frame is not None and frame.height == lines and not frame[str(len(self.names) - 1)].has_nulls()
        places = np.arange(lines) if is_proven else row_starts(data, self.separator.encode(), len(self.names))
        if places is None:
            return None
        frame = self._parse(data, positions) if frame is None else frame
        frame = frame.with_columns(pl.Series(PLACE, places + line + 1))
        # Only the other columns can tell an empty row, or a header repeated where files were joined.
        may_be_empty = all(frame[str(position)].has_nulls() for position in positions)
        is_row = None
        if may_be_empty or (frame.to_series() == self.names[positions[0]]).any():
            everything = self._parse(data, range(len(self.names)))
            is_row = holds_data(everything, self.names)
        if self.keeps_spaces:
            frame = frame.with_columns(self._parse(data, positions, trim=False))
        return frame if is_row is None else frame.filter(is_row), lines

    def _with_all_separators(self, data: bytes, lines: int, positions: Sequence[int]) -> pl.DataFrame | None:
        """The rows, if the last column is wanted, nothing is quoted, and the separators add up."""
        last = len(self.names) - 1
        if last and last in positions and b'"' not in data and occurrences(data, ord(self.separator)) == lines * last:
            with suppress(pl.exceptions.PolarsError):
                return self._parse(data, positions)
        return None

    def _parse(self, data: bytes, positions: Sequence[int], trim: bool = True) -> pl.DataFrame:
        schema = dict.fromkeys(map(str, range(len(self.names))), pl.String)
        quote = '"' if b'"' in data else None
        # A line to skip keeps polars from taking the first bytes for a compression's signature.
        rows = pl.scan_csv(
            b"\n" + data, skip_lines=1, has_header=False, separator=self.separator, schema=schema, quote_char=quote
        )
        frame = rows.select(map(str, positions)).collect()
        padded = not data.isascii() or any(
            mark in data for mark in (b" ", b'"', b"\t") if mark != self.separator.encode()
        )
        return trimmed(frame) if trim and padded else frame

    def _is_header(self, cells: Sequence[str]) -> bool:
        named = [name for name in self.names if name]
        return len(self.names) > 1 and [name for cell in cells if (name := cell.strip('\ufeff"'))] == named

    def _irregular(self, block: str, text: Text, line: int, positions: Sequence[int]) -> tuple[pl.DataFrame, int]:
        lines = io.StringIO(block).readlines()
        # A quoted cell may run on past the block.
        reader = split_cells(chain(lines, text.within_limit()), self.separator, strict=True)
        rows, start = [], line + 1
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw[: MOST_COLUMNS + 1]]
                if self.names[:4] == _WEKA and len(cells) == len(self.names) - 1 and self.separator == " ":
                    cells.insert(3, "")  # Weka marks only the wrong rows in its column `error`.
                # In a file of one column, "" is how pandas tells a missing value from an empty line.
                is_row = any(cells) or len(raw) == len(self.names) == 1
                if is_row and not (self.names[-1] in (cells[-1], "") and self._is_header(cells)):
                    if len(cells) != len(self.names):
                        raise self._ragged(start, cells)
                    if self.keeps_spaces and self.separator != " ":
                        written = next(csv.reader(lines[start - line - 1 : reader.line_num], delimiter=self.separator))
                        cells = written if [cell.strip() for cell in written] == cells else cells
                    rows.append([*(cells[position] or None for position in positions), start])
                start = line + reader.line_num + 1
                if reader.line_num >= len(lines):
                    break
        except csv.Error as error:
            raise RefusedError(
                f"{self.name}, line {start}: a quote is not closed properly ({error}). "
                'The file may be truncated. Inside a quoted cell, write a quote as "".'
            ) from None
        schema = {**dict.fromkeys(map(str, positions), pl.String), PLACE: pl.Int64}
        return pl.DataFrame(rows, schema, orient="row"), reader.line_num

    def _ragged(self, line: int, cells: list[str]) -> RefusedError:
        fix = (
            f"Put quotes around cells that hold {self.separator!r}, or set `read.separator`."
            if len(cells) > len(self.names)
            else "If the file is truncated, export it again. Otherwise complete or remove this line."
        )
        return RefusedError(
            f"{self.name}, line {line}: this row has {counted(len(cells), 'field')}, "
            f"but the header has {len(self.names)}: {self.separator.join(cells)[:80]!r}. {fix}"
        )


def _layout(lines: list[str], skipped: int, request: Request) -> tuple[str, Header]:
    """The separator that shows the most wanted names, or else makes the most even table, and its header."""
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n?', lines[0], re.IGNORECASE) if lines else None
    if declared:
        lines, skipped = lines[1:], skipped + 1
    known = request.read.separator or (declared and declared[1])
    headers = {
        separator: find_header(_sample(lines, skipped, separator), request) for separator in known or _SEPARATORS
    }
    separator = max(headers, key=lambda candidate: _merit(headers[candidate]))
    header = headers[separator]
    if not known and (not header.matches or request.read.header is not True):
        spaced = find_header(_sample(lines, skipped, " "), request)
        if spaced.names[0] == "#" and not spaced.fit:  # NumPy's savetxt writes its header as a comment.
            spaced = replace(spaced, names=spaced.names[1:])
        if _is_spaced(spaced, header, request):
            separator, header = " ", spaced
    if len(header.names) > MOST_COLUMNS:
        raise RefusedError(f"{request.name} has more than {MOST_COLUMNS:,} columns, which is the limit.")
    return separator, replace(header, line=max(header.line, skipped))


def _is_spaced(spaced: Header, other: Header, request: Request) -> bool:
    """Names and labels hold spaces too, so it takes the wanted names, or an even table, to speak for that separator."""
    if spaced.matches > 1:
        return True
    is_even = (len(other.names) == 1 or not other.fit) and spaced.fit == 1 and len(spaced.names) > 1
    is_named = spaced.matches or not isinstance(request.read.header, bool)
    return is_even and not other.matches and bool(is_named or spaced.has_column_of_numbers)


def _single_spaced(block: str) -> str:
    return str(pl.Series([block]).str.replace_all(r"[ \t]+", " ").str.replace_all(r"(?m)^ | $", "").item())


def _with_weka_scores(header: Header) -> list[str] | None:
    """Weka names only the first of the columns that hold a score for each class."""
    if header.names[:5] != [*_WEKA, "distribution"] or not header.body:
        return None
    names = [name for name in header.names if name]
    more = len(header.body[0][1]) - len(names)
    return [*names[:5], *(f"distribution_{at + 2}" for at in range(more)), *names[5:]]


def _sample(lines: list[str], skipped: int, separator: str) -> list[Line]:
    reader = split_cells(lines, separator, strict=False)
    return [(skipped + reader.line_num, [cell.strip() for cell in cells[: MOST_COLUMNS + 1]]) for cells in reader]


def _merit(header: Header) -> tuple[int, bool, float, int]:
    return header.matches, len(header.names) > 1 and header.fit > 0, header.fit, len(header.names)


def _aligned(header: Header, separator: str, last_line: str) -> list[str]:
    """The names, with blanks where every row has a field that the header leaves out."""
    names, rows = header.names, [cells for _, cells in header.body[: SAMPLE_ROWS // 2]]
    widths = {len(cells) for cells in rows}
    if len(widths) != 1 or (width := widths.pop()) == len(names):
        return names
    if not any(names[width:]) and not any(any(cells[len(names) :]) for cells in rows):
        return (names + [""] * width)[:width]
    # R's write.table gives each row a quoted name, and that column no header.
    row_names = last_line.startswith('"') and len({cells[0] for cells in rows}) == len(rows)
    return ["", *names] if width == len(names) + 1 and row_names and separator != "," else names
