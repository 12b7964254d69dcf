"""Weka's and OpenML's ARFF."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.tables.reader import MOST_COLUMNS, PLACE, FileFormat, trimmed
from evalreport.data.tables.text_files import estimate_lines, open_text

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\w*)", re.IGNORECASE)
_CELL = rf""" *(?:{_QUOTED}|[^,\t'"%][^,\t]*|) *[,\t]"""
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", **{f"\\{sign}": sign for sign in "\\'\"%"}}


class Arff(FileFormat):
    endings = (".arff",)
    options = ("encoding",)
    unit = "line"
    decimal = "."

    def _open(self) -> list[str]:
        names: list[str] = []
        with open_text(self.file, self.read) as text:
            for number, line in enumerate(text.within_limit(), 1):
                if line.strip().lower().startswith("@data"):
                    self.header_line, self.width = number, len(names)
                    return _unquoted(pl.Series(names, dtype=pl.String)).to_list()
                if attribute := _ATTRIBUTE.match(line.strip()):
                    if attribute[2].lower() == "relational" or len(names) == MOST_COLUMNS:
                        raise RefusedError(f"{self.describe(number)}: this file is not one table. Export it as CSV.")
                    names.append(attribute[1])
        raise RefusedError(f"{self.name} is not ARFF, or is truncated: it has no line that says @data.")

    def estimated_rows(self) -> int:
        return max(estimate_lines(self.file) - self.header_line, 1)

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        line = pl.col("line")
        with open_text(self.file, self.read) as text:
            text.skip(before := self.header_line)
            while block := text.block():
                lines = pl.Series("line", [block.removesuffix("\n")]).str.split("\n").explode(empty_as_null=False)
                rows = lines.str.strip_chars().to_frame().with_row_index(PLACE, before + 1)
                rows = rows.filter(line != "", ~line.str.starts_with("%"))
                cells = (rows["line"] + ",").str.extract_all(_CELL)
                self._check(rows, cells)
                values = [cells.list.get(at).str.head(-1).str.strip_chars().alias(str(at)) for at in positions]
                frame = pl.DataFrame([_unquoted(column.replace("?", None)) for column in values])
                yield trimmed(frame).with_columns(rows[PLACE].cast(pl.Int64))
                before += len(lines)

    def _check(self, rows: pl.DataFrame, cells: pl.Series) -> None:
        lines = rows["line"]
        skipped_text = cells.list.join("").str.len_bytes() != lines.str.len_bytes() + 1
        if len(wrong := (skipped_text | (cells.list.len() != self.width) | lines.str.starts_with("{")).arg_true()):
            line, fault = lines[wrong[0]], f"this row does not hold {counted(self.width, 'value')}, as the header does"
            if line.endswith("}"):
                fault = "sparse rows and weights in braces are not read. Export the file as dense ARFF or as CSV"
            raise RefusedError(f"{self.name}, line {rows[PLACE][wrong[0]]}: {fault}: {line[:80]!r}.")


def _unquoted(text: pl.Series) -> pl.Series:
    quoted = text.str.contains(r"""^['"]""").fill_null(False)
    return text.str.slice(1).str.head(-1).str.replace_many(_ESCAPES).zip_with(quoted, text)
