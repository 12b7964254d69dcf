"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.data.tables.header import SAMPLE_ROWS, Header, check_header, find_header, holds_data
from evalreport.data.tables.reader import PLACE, FileFormat, SeveralTablesError, by_position, placed, trimmed

_LARGEST = 1_000_000_000


class Spreadsheet(FileFormat):
    endings = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    options = ("sheet", "header", "skip_lines")
    streams = False
    is_untyped = trims = True

    def _open(self) -> list[str]:
        import fastexcel

        try:
            book = fastexcel.read_excel(self._content())
            sheets = {name: _cells(book, name) for name in self._candidates(book)}
        except (fastexcel.FastExcelError, OSError, zipfile.BadZipFile) as error:
            raise RefusedError(
                f"{self.name} cannot be read as a workbook ({self.file.reason(error)}). "
                "It may be empty, truncated or protected by a password. Save it again."
            ) from None
        sheet, header = self._fitting(sheets)
        check_header(header, self)
        if len(header.names) != (width := sheets[sheet].width):
            raise RefusedError(f"{self.name}: `read.header` has {len(header.names)} names, but the sheet has {width}.")
        self.name += f", sheet '{sheet}'" if len(book.sheet_names) > 1 else ""
        written = next(placed([sheets[sheet]])).slice(header.line)
        body = trimmed(written)
        self._rows = written.filter(holds_data(body.drop(PLACE), header.names))
        self._empty = body.filter(pl.all_horizontal(pl.exclude(PLACE).is_null()))[PLACE]
        return header.names

    def estimated_rows(self) -> int:
        return self._rows.height

    def empty_places(self) -> list[int]:
        return self._empty.to_list()

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        frame = self._rows.select(*by_position(positions), PLACE)
        yield trimmed(frame) if self.trims else frame

    def _content(self) -> bytes:
        with self.file.unchanged(), self.file.open() as stream:
            content = stream.read(_LARGEST + 1)
        archive = zipfile.ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK") else []
        if max(len(content), sum(entry.file_size for entry in archive)) > _LARGEST:
            raise RefusedError(
                f"{self.name} is more than {_LARGEST / 1e6:,.0f} MB when unpacked, which is the limit for a workbook. "
                "Save the sheet as CSV."
            )
        return content

    def _candidates(self, book: Any) -> list[str]:
        names: list[str] = book.sheet_names
        if (sheet := self.read.sheet) is None:
            return [name for name in names if book.load_sheet(name, n_rows=0).visible == "visible"]
        if named := [name for name in names if name.strip().casefold() == str(sheet).strip().casefold()]:
            return named[:1]
        if isinstance(sheet, int) and 1 <= sheet <= len(names):
            return [names[sheet - 1]]
        raise RefusedError(
            f"{self.name} has no sheet '{sheet}'.{did_you_mean(str(sheet), names)} "
            f"Set `read.sheet` to a position counted from 1, or one of: {', '.join(names)}."
        )

    def _fitting(self, sheets: dict[str, pl.DataFrame]) -> tuple[str, Header]:
        """The only sheet with the most of the config's columns."""
        headers, skipped = {}, self.read.skip_lines or 0
        for name, cells in sheets.items():
            first = trimmed(cells.head(SAMPLE_ROWS + skipped)).fill_null("").rows()
            if any(map(any, first[skipped:])):
                headers[name] = find_header(list(enumerate(map(list, first), 1)), self)
        if not headers:
            raise RefusedError(f"{self.name} is empty: it has no header and no rows.")
        # A sheet of notes has one column.
        merits = {name: (header.matches, header.matches or len(header.names) > 1) for name, header in headers.items()}
        if len(best := [name for name, merit in merits.items() if merit == max(merits.values())]) > 1:
            raise SeveralTablesError(f"{self.name} has several sheets that fit", "sheet", best)
        return best[0], headers[best[0]]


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
