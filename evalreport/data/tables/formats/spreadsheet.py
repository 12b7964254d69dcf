"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.data.tables.reader import (
    PLACE,
    FileFormat,
    Reader,
    Request,
    SeveralTablesError,
    by_position,
    placed,
    trimmed,
)
from evalreport.data.tables.text.header import SAMPLE_ROWS, Header, check_header, find_header, holds_data

_LARGEST = 1_000_000_000


class Spreadsheet(FileFormat):
    endings = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    options = ("sheet", "header", "skip_lines")
    streams = False
    is_untyped, keeps_spaces = True, False

    def __init__(self, request: Request) -> None:
        import fastexcel

        try:
            book = fastexcel.read_excel(_content(request))
            sheets = {name: _cells(book, name) for name in _candidates(book, request)}
        except (fastexcel.FastExcelError, OSError, zipfile.BadZipFile) as error:
            raise RefusedError(
                f"{request.name} cannot be read as a workbook ({request.file.reason(error)}). "
                "It may be empty, truncated or protected by a password. Save it again."
            ) from None
        (sheet, header), *rivals = _fitting(sheets, request).items()
        if rivals:
            raise SeveralTablesError(f"{request.name} has several sheets that fit", "sheet", [sheet, *dict(rivals)])
        check_header(header, request)
        cells = sheets[sheet]
        if len(header.names) != cells.width:
            raise RefusedError(
                f"{request.name}: `read.header` has {len(header.names)} names, but the sheet has {cells.width} columns."
            )
        name = f"{request.name}, sheet '{sheet}'" if len(book.sheet_names) > 1 else request.name
        Reader.__init__(self, name, header.names)
        written = next(placed([cells])).slice(header.line)
        body = trimmed(written)
        self.rows = written.filter(holds_data(body.drop(PLACE), header.names))
        self._empty = body.filter(pl.all_horizontal(pl.exclude(PLACE).is_null()))[PLACE]

    def estimated_rows(self) -> int:
        return self.rows.height

    def empty_places(self) -> list[int]:
        return self._empty.to_list()

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        frame = self.rows.select(*by_position(positions), PLACE)
        yield frame if self.keeps_spaces else trimmed(frame)


def _content(request: Request) -> bytes:
    with request.file.unchanged(), request.file.open() as stream:
        content = stream.read(_LARGEST + 1)
    archive = zipfile.ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK") else []
    if max(len(content), sum(entry.file_size for entry in archive)) > _LARGEST:
        raise RefusedError(
            f"{request.name} is more than {_LARGEST / 1e6:,.0f} MB when unpacked, which is the limit for a workbook. "
            "Save the sheet as CSV."
        )
    return content


def _candidates(book: Any, request: Request) -> list[str]:
    names: list[str] = book.sheet_names
    sheet = request.read.sheet
    if sheet is None:
        return [name for name in names if book.load_sheet(name, n_rows=0).visible == "visible"]
    if named := [name for name in names if name.strip().casefold() == str(sheet).strip().casefold()]:
        return named[:1]
    if isinstance(sheet, int) and 1 <= sheet <= len(names):
        return [names[sheet - 1]]
    raise RefusedError(
        f"{request.name} has no sheet '{sheet}'.{did_you_mean(str(sheet), names)} "
        f"Set `read.sheet` to a position counted from 1, or one of: {', '.join(names)}."
    )


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text, from the sheet's first row on."""
    text, numbers = (
        pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)) for kind in ("string", "float")
    )
    # fastexcel rounds numbers that it turns into text, which would tie close scores.
    exact = [
        number.cast(pl.String).zip_with((cell.cast(pl.Float64, strict=False) != number).fill_null(False), cell)
        for cell, number in zip(text, numbers, strict=True)
    ]
    return pl.DataFrame(exact)


def _fitting(sheets: dict[str, pl.DataFrame], request: Request) -> dict[str, Header]:
    headers = {}
    for name, cells in sheets.items():
        first = trimmed(cells.head(SAMPLE_ROWS + (request.read.skip_lines or 0))).rows()
        if any(map(any, first[request.read.skip_lines or 0 :])):
            sample = [(line, [cell or "" for cell in row]) for line, row in enumerate(first, 1)]
            headers[name] = find_header(sample, request)
    if not headers:
        raise RefusedError(f"{request.name} is empty: it has no header and no rows.")
    most = max(header.matches for header in headers.values())
    best = [name for name, header in headers.items() if header.matches == most]
    if not most:  # A sheet of notes has one column.
        best = [name for name in best if len(headers[name].names) > 1] or best
    return {name: headers[name] for name in best}
