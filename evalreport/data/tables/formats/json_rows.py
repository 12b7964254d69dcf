"""JSON and JSON Lines. Spark writes lines under the ending .json, so the content decides which it is."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.cells.nested import parse_json
from evalreport.data.tables.names import INDEX
from evalreport.data.tables.reader import PLACE, FileFormat, Reader, Request, by_position, placed, trimmed
from evalreport.data.tables.text.blocks import Text, estimate_lines, open_text

LARGEST_DOCUMENT = 50_000_000
_MOST_VALUES = 5_000_000
_AS_TEXT: dict[type, Callable[[Any], str]] = dict.fromkeys([str, int, float], str)
"""json.dumps gives the same for numbers, far more slowly."""


class Json(FileFormat):
    """Values come as text, as in CSV, since one key may hold numbers in one row and words in the next."""

    endings = (".json", ".jsonl", ".ndjson")
    options = ("encoding",)
    decimal = "."

    def __init__(self, request: Request) -> None:
        self.request, self.name = request, request.name
        with open_text(request) as text:
            start = text.characters(1_000_000)
            if not start.strip():
                raise RefusedError(f"{self.name} is empty: it has no rows.")
            start += text.rest_of_line(LARGEST_DOCUMENT) if start.lstrip().startswith("{") else ""
            self.streams = _holds_lines(start)
            if self.streams:
                self.unit = "line"
                text.check_length(len(start) - start.rfind("\n", 0, -1))
                self.keys = _keys(self._records(start, 0))
            else:
                columns = self._columns(self._decode(self._whole(start, text), 0))
                self.keys, self.document = list(columns), _frame(list(columns.values()))
        Reader.__init__(self, request.name, self.keys)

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
        return estimate_lines(self.request) if self.streams else self.document.height

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        if not self.streams:
            yield placed(self.document.select(by_position(positions)), 1)
            return
        keys, line = [self.keys[position] for position in positions], 0
        with open_text(self.request) as text:
            while block := text.block():
                lines = block.removesuffix("\n").split("\n")
                self._check_items(lines[-1])  # Only the last line can run on past the size of a block.
                places = [number for number, row in enumerate(lines, line + 1) if row and not row.isspace()]
                frame = self._parse(block, line, keys, len(places))
                frame.columns = list(map(str, positions))
                yield trimmed(frame).with_columns(pl.Series(PLACE, places, pl.Int64))
                line += len(lines)

    def _parse(self, block: str, line: int, keys: list[str], rows: int) -> pl.DataFrame:
        try:
            frame = pl.read_ndjson(block.encode(), schema=dict.fromkeys(keys, pl.String))
            # polars writes a nested value as text without escaping its backslashes and control characters.
            spoilt = "\\" in block and any(column.str.contains(r"^[\[{]").any() for column in frame)
            if frame.height == rows and not spoilt:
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

    def _bounded(self, keys: list[str], objects: int) -> list[str]:
        """Objects that share no keys make a table far larger than the file."""
        if len(keys) * objects > 4 * _MOST_VALUES:
            raise self._too_large(f"{4 * _MOST_VALUES:,} cells, the empty ones included")
        return keys

    def _columns(self, document: Any) -> dict[str, list[Any]]:
        match document:
            case [*rows] if all(isinstance(row, dict) for row in rows):
                return {key: [row.get(key) for row in rows] for key in self._bounded(_keys(rows), len(rows))}
            case {"columns": [*names], "data": [*rows]} if len(set(map(str, names))) == len(names) and all(
                isinstance(row, list) and len(row) == len(names) for row in rows
            ):
                return {str(name): [row[at] for row in rows] for at, name in enumerate(names)}
            case {**parts} if parts and all(isinstance(part, dict) for part in parts.values()):
                index = self._bounded(_keys(list(document.values())), len(document))
                return {**{name: [part.get(row) for row in index] for name, part in document.items()}, INDEX: index}
            case {**parts}:
                lists = [part for part in parts.values() if isinstance(part, list)]
                if len(tables := [part for part in lists if part and isinstance(part[0], dict)]) == 1:
                    return self._columns(tables[0])
                if len(lists) == len(parts) and len(set(map(len, lists))) == 1:
                    return dict(document)
        raise RefusedError(
            f"{self.name}: this JSON is not a table. Give a list of objects, one for each row, "
            "or an object of equally long lists, one for each column."
        )


def _holds_lines(start: str) -> bool:
    first, _, rest = start.strip().partition("\n")
    if not (first.startswith("{") and first.rstrip().endswith("}")):
        return False
    return rest.lstrip().startswith("{") or not (rest or "[" in first or "{" in first[1:])


def _keys(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _frame(columns: list[list[Any]]) -> pl.DataFrame:
    text = {
        str(at): [value if value is None else _AS_TEXT.get(type(value), json.dumps)(value) for value in values]
        for at, values in enumerate(columns)
    }
    return trimmed(pl.DataFrame(text, dict.fromkeys(text, pl.String)))
