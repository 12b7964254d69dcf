"""JSON and JSON Lines. Spark writes lines under the ending .json, so the content decides which it is."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from evalreport.data.tables.cells.nested import parse_json
from evalreport.data.tables.reader import PLACE, FileFormat, Reader, Request, by_position, placed, trimmed
from evalreport.data.tables.text.blocks import estimate_lines, open_text, read_block
from evalreport.errors import RefusedError


class Json(FileFormat):
    """Values come as text, as in CSV, since one key may hold numbers in one row and words in the next."""

    endings = (".json", ".jsonl", ".ndjson")
    decimal = "."

    def __init__(self, request: Request) -> None:
        self.request, self.name = request, request.name
        with open_text(request) as stream:
            start = read_block(stream, request, 1_000_000)
            if not start.strip():
                raise RefusedError(f"{self.name} is empty: it has no rows.")
            self.streams = _holds_lines(start)
            if self.streams:
                self.unit = "line"
                self.keys = _keys(self._records(start, 0))
            else:
                columns = self._columns(self._decode(start + stream.read(), 0))
                self.keys, self.document = list(columns), _frame(list(columns.values()))
        Reader.__init__(self, request.name, self.keys)

    def estimated_rows(self) -> int:
        return estimate_lines(self.request) if self.streams else self.document.height

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        if not self.streams:
            yield placed(self.document.select(by_position(positions)), 1)
            return
        keys, line = [self.keys[position] for position in positions], 0
        with open_text(self.request) as stream:
            while block := read_block(stream, self.request):
                lines = block.removesuffix("\n").split("\n")
                places = [number for number, text in enumerate(lines, line + 1) if text and not text.isspace()]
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

    def _decode(self, text: str, lines_before: int) -> Any:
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

    def _columns(self, document: Any) -> dict[str, list[Any]]:
        match document:
            case [*rows] if all(isinstance(row, dict) for row in rows):
                return {key: [row.get(key) for row in rows] for key in _keys(rows)}
            case {"columns": [*names], "data": [*rows]} if len(set(map(str, names))) == len(names) and all(
                isinstance(row, list) and len(row) == len(names) for row in rows
            ):
                return {str(name): [row[at] for row in rows] for at, name in enumerate(names)}
            case {**parts} if parts and all(isinstance(part, dict) for part in parts.values()):
                index = _keys(list(document.values()))
                return {name: [part.get(row) for row in index] for name, part in document.items()}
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
        str(at): [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
        for at, values in enumerate(columns)
    }
    return trimmed(pl.DataFrame(text, dict.fromkeys(text, pl.String)))
