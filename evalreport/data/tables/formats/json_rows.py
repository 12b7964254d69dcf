"""JSON and JSON Lines. Spark writes lines under the ending .json, so the content decides which it is."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed
from evalreport.data.tables.cells.nested import parse_json
from evalreport.data.tables.reader import (
    INDEX,
    PLACE,
    FileFormat,
    Names,
    SeveralTablesError,
    by_position,
    fold,
    placed,
    trimmed,
)
from evalreport.data.tables.text_files import Text, estimate_lines, open_text

LARGEST_DOCUMENT = 50_000_000
_MOST_VALUES = 5_000_000
_AS_TEXT: dict[type, Callable[[Any], str]] = dict.fromkeys([str, int, float], str)
"""json.dumps gives the same for numbers, far more slowly."""
_DEEPEST = 8
_MOST_SECTIONS = 200
"""An object with more keys than this holds rows, so no table is looked for inside it."""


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
                self.keys = _keys_of(self._records(start, 0))
                self.keys += self._later_keys(text, start.count("\n"))
            else:
                self.options = (*self.options, "rows")
                table = _find_table(self._decode(self._whole(start, text), 0), self)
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
        return not ("[" in first or "{" in first[1:] or _answers_by_id(self._decode(first, 0), self))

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


class _Table(NamedTuple):
    path: str
    names: list[str]
    rows: int
    column: Callable[[str], list[Any]]


def _find_table(document: Any, source: FileFormat) -> _Table:
    """The table that `read.rows` names, or else the only one with the most of the config's columns."""
    if path := source.read.rows:
        found = list(_layouts(_follow(document, path, source.name), path, as_objects=True))
    elif answers := _answers_by_id(document, source):
        return answers
    else:
        found = [*_layouts(document, "", as_objects=True), *_inside(document, "", _DEEPEST)]
    if not found:
        raise RefusedError(
            f"{source.name}: {f'what `read.rows` names, {path},' if path else 'this JSON'} is not a table. Give a "
            "list of objects, one for each row, or an object of equally long lists, one for each column."
        )
    wanted = set(map(fold, source.wanted))
    merits = [_merit(table, wanted) for table in found]
    best = [table for table, merit in zip(found, merits, strict=True) if merit == max(merits)]
    if len(paths := dict.fromkeys(table.path for table in best)) > 1:
        raise SeveralTablesError(f"{source.name} has several lists that could be the rows", "rows", list(paths))
    return best[0]


def _answers_by_id(document: Any, source: FileFormat) -> _Table | None:
    """SQuAD's predictions, `{id: answer}`. They have no names, so they take the two that the config asks for."""
    names = sorted(set(source.wanted), key=lambda name: not name.lower().endswith("id"))
    if [name.lower().endswith("id") for name in names] != [True, False] or not isinstance(document, dict):
        return None
    if set(map(type, document.values())) != {str} or set(map(fold, names)) & set(map(fold, document)):
        return None
    return _Table("", names, len(document), lambda key: list(document if key == names[0] else document.values()))


def _keys_of(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _merit(table: _Table, wanted: set[str]) -> tuple[int, int]:
    """The config's columns decide. Where it names none of them, the outermost list is meant."""
    matches = len(wanted.intersection(map(fold, table.names)))
    if matches or (table.path == "" and INDEX not in table.names):
        return matches, table.path == ""
    return 0, -table.path.count(".") - _DEEPEST * (INDEX in table.names)


def _follow(document: Any, path: str, file: str) -> Any:
    """A key may itself hold dots, and a number picks an item of a list."""
    steps = dict(enumerate(document)) if isinstance(document, list) else document
    keys = {str(key): value for key, value in steps.items()} if isinstance(steps, dict) else {}
    if path in keys:
        return keys[path]
    for at in reversed(range(len(path))):
        if path[at] == "." and path[:at] in keys:
            return _follow(keys[path[:at]], path[at + 1 :], file)
    step = path.partition(".")[0]
    there = f" The keys there are {listed(keys, 10)}." if keys else ""
    raise RefusedError(f"{file} has no key '{step}', which `read.rows` names.{did_you_mean(step, keys) or there}")


def _inside(value: Any, path: str, depth: int) -> Iterator[_Table]:
    if depth and isinstance(value, dict) and len(value) <= _MOST_SECTIONS and not _is_numbered(value):
        for key, part in value.items():
            yield from _layouts(part, inner := f"{path}.{key}" if path else key, as_objects=False)
            yield from _inside(part, inner, depth - 1)


def _layouts(value: Any, path: str, as_objects: bool) -> Iterator[_Table]:
    """Each way to read a value as a table, the likeliest first. Any nested settings would pass `as_objects`."""
    match value:
        case [*rows] if (rows or as_objects) and all(isinstance(row, dict) for row in rows):
            yield _Table(path, _keys_of(rows), len(rows), lambda key: [row.get(key) for row in rows])
        case {"columns": [*header], "data": [*rows]} if all(isinstance(row, list) for row in rows):
            names = {str(name): at for at, name in enumerate(header)}
            if {len(names), *map(len, rows)} == {len(header)}:
                yield _Table(path, list(names), len(rows), lambda key: [row[names[key]] for row in rows])
        case dict() if _holds_columns(value):
            yield _Table(path, list(value), len(next(iter(value.values()))), value.__getitem__)
        case dict() if as_objects and value and all(isinstance(part, dict) for part in value.values()):
            yield from _keyed(value, path)


def _keyed(parts: dict[str, dict[str, Any]], path: str) -> Iterator[_Table]:
    """pandas' layouts `columns` and `index`, which differ only in whether the outer keys are columns or rows."""
    inner, outer = _keys_of(list(parts.values())), list(parts)
    by_column = _Table(
        path, [*outer, INDEX], len(inner), lambda key: inner if key == INDEX else [*map(parts[key].get, inner)]
    )
    by_row = _Table(
        path, [*inner, INDEX], len(outer), lambda key: outer if key == INDEX else [p.get(key) for p in parts.values()]
    )
    if _is_numbered(parts) != _is_numbered(inner):
        yield from (by_row, by_column) if _is_numbered(parts) else (by_column, by_row)
    elif len(outer) > _MOST_SECTIONS or not all(map(_holds_columns, parts.values())):
        yield from (by_row, by_column) if len(outer) > len(inner) else (by_column, by_row)


def _is_numbered(keys: Any) -> bool:
    return all(key.isdecimal() for key in keys)


def _holds_columns(parts: dict[str, Any]) -> bool:
    """Lists of one length. Where all of them hold objects they are tables, such as `train` and `test`."""
    lengths = {len(part) if isinstance(part, list) else 0 for part in parts.values()}
    return len(lengths) == 1 and lengths != {0} and not all(isinstance(part[0], dict) for part in parts.values())
