"""JSON and JSON Lines. Spark writes lines under the ending .json, so the content decides which it is."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.cells.nested import parse_json
from evalreport.data.tables.formats.json_layouts import answers_by_id, find_table, keys_of
from evalreport.data.tables.names import Names
from evalreport.data.tables.reader import PLACE, FileFormat, by_position, placed, trimmed
from evalreport.data.tables.text_files import Text, estimate_lines, open_text

LARGEST_DOCUMENT = 50_000_000
_MOST_VALUES = 5_000_000
_AS_TEXT: dict[type, Callable[[Any], str]] = dict.fromkeys([str, int, float], str)
"""json.dumps gives the same for numbers, far more slowly."""


class Json(FileFormat):
    """Values come as text, as in CSV, since one key may hold numbers in one row and words in the next."""

    endings = (".json", ".jsonl", ".ndjson")
    options: tuple[str, ...] = ("encoding",)
    decimal = "."
    trims = True

    def _open(self) -> list[str]:
        with open_text(self.file, self.read) as text:
            start = text.characters(1_000_000)
            if not start.strip():
                raise RefusedError(f"{self.name} is empty: it has no rows.")
            start += text.stream.readline(LARGEST_DOCUMENT) if start.lstrip().startswith("{") else ""
            self.streams = self._holds_lines(start)
            if self.streams:
                self.unit = "line"
                text.check_length(len(start) - start.rfind("\n", 0, -1))
                self.keys = keys_of(self._records(start, 0))
                self.keys += self._later_keys(text, start.count("\n"))
            else:
                self.options = (*self.options, "rows")
                table = find_table(self._decode(self._whole(start, text), 0), self)
                if len(table.names) * table.rows > 4 * _MOST_VALUES:  # Objects that share no keys make a huge table.
                    raise self._too_large(f"{4 * _MOST_VALUES:,} cells, the empty ones included")
                self.keys, self.document = table.names, _frame([table.column(name) for name in table.names])
        return self.keys

    def _holds_lines(self, start: str) -> bool:
        """A lone line with lists or answers in it is a whole document, unless the file's ending says otherwise."""
        first, _, rest = start.strip().partition("\n")
        if not (first.startswith("{") and first.rstrip().endswith("}")):
            return False
        if rest or ".json" not in self.file.path.suffixes:
            return rest.lstrip()[:1] in ("{", "")
        return not ("[" in first or "{" in first[1:] or answers_by_id(self._decode(first, 0), self))

    def _later_keys(self, text: Text, line: int) -> list[str]:
        """The config's columns that the first rows lack, and the rest of the file has."""
        known, found = Names(self.keys), []
        lacking = [name for name in dict.fromkeys(self.wanted) if not known.find(name)]
        lacking = [name for name in lacking if not known.find(name.partition(".")[0])]
        while lacking and (block := text.block()):
            if named := [name for name in lacking if f'"{name}"' in block or json.dumps(name) in block]:
                columns = self._parse(block, line, named, None)
                found += [name for name, column in zip(named, columns, strict=True) if column.count()]
                lacking = [name for name in lacking if name not in found]
            line += block.count("\n")
        return found

    def _whole(self, start: str, text: Text) -> str:
        whole = start + text.characters(max(LARGEST_DOCUMENT + 1 - len(start), 0))
        if len(whole) > LARGEST_DOCUMENT:
            raise self._too_large(f"{LARGEST_DOCUMENT:,} characters")
        return whole

    def _too_large(self, limit: str) -> RefusedError:
        return RefusedError(
            f"{self.name} holds a JSON value of more than {limit}, which is the limit, since a value is held in "
            "memory whole. Save the rows as Parquet, or as JSON Lines with one object on each line."
        )

    def estimated_rows(self) -> int:
        return estimate_lines(self.file) if self.streams else self.document.height

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        blocks = self._lines(positions) if self.streams else placed([self.document.select(by_position(positions))])
        return map(trimmed, blocks) if self.trims else blocks

    def _lines(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        keys, line = [self.keys[position] for position in positions], 0
        with open_text(self.file, self.read) as text:
            while block := text.block():
                lines = block.removesuffix("\n").split("\n")
                self._check_items(lines[-1])  # Only the last line can run on past the size of a block.
                places = [number for number, row in enumerate(lines, line + 1) if row and not row.isspace()]
                frame = self._parse(block, line, keys, len(places))
                frame.columns = list(map(str, positions))
                yield frame.with_columns(pl.Series(PLACE, places, pl.Int64))
                line += len(lines)

    def _parse(self, block: str, line: int, keys: list[str], rows: int | None) -> pl.DataFrame:
        try:
            frame = pl.read_ndjson(block.encode(), schema=dict.fromkeys(keys, pl.String))
            # polars writes a nested value as text without escaping its backslashes and control characters.
            spoilt = "\\" in block and any(column.str.contains(r"^[\[{]").any() for column in frame)
            if rows in (frame.height, None) and not spoilt:
                return frame
        except pl.exceptions.PolarsError:
            pass  # Python's parser takes the NaN that Python writes, and knows the line of a fault.
        records = self._records(block, line)
        return _frame([[record.get(key) for record in records] for key in keys])

    def _check_items(self, value: str) -> None:
        if len(value) > _MOST_VALUES and sum(map(value.count, ",[{")) > _MOST_VALUES:
            raise self._too_large(f"{_MOST_VALUES:,} items")

    def _decode(self, text: str, lines_before: int) -> Any:
        self._check_items(text)
        try:
            return parse_json(text)
        except json.JSONDecodeError as error:
            raise RefusedError(
                f"{self.name}, line {lines_before + error.lineno}: not valid JSON ({error.msg}, at character "
                f"{error.colno}). If the file is truncated, export it again."
            ) from None
        except ValueError:
            raise RefusedError(f"{self.name}: this JSON holds a number with thousands of digits.") from None
        except RecursionError:
            raise RefusedError(f"{self.name}: this JSON is nested too deeply to be a table.") from None

    def _records(self, block: str, lines_before: int) -> list[dict[str, Any]]:
        records = []
        for before, text in enumerate(block.split("\n"), lines_before):
            if text.strip():
                records.append(self._decode(text, before))
                if not isinstance(records[-1], dict):
                    raise RefusedError(f"{self.name}, line {before + 1}: each line should be one JSON object.")
        return records


def _frame(columns: list[list[Any]]) -> pl.DataFrame:
    text = {
        str(at): [value if value is None else _AS_TEXT.get(type(value), json.dumps)(value) for value in values]
        for at, values in enumerate(columns)
    }
    return pl.DataFrame(text, dict.fromkeys(text, pl.String))
