"""Finds the rows in a JSON document."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed
from evalreport.data.tables.names import INDEX, fold
from evalreport.data.tables.reader import FileFormat, SeveralTablesError

_DEEPEST = 8
_MOST_SECTIONS = 200
"""An object with more keys than this holds rows, so no table is looked for inside it."""


class JsonTable(NamedTuple):
    path: str
    names: list[str]
    rows: int
    column: Callable[[str], list[Any]]


def find_table(document: Any, source: FileFormat) -> JsonTable:
    """The table that `read.rows` names, or else the only one with the most of the config's columns."""
    if path := source.read.rows:
        found = list(_layouts(_follow(document, path, source.name), path, as_objects=True))
    elif answers := answers_by_id(document, source):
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


def answers_by_id(document: Any, source: FileFormat) -> JsonTable | None:
    """SQuAD's predictions, `{id: answer}`. They have no names, so they take the two that the config asks for."""
    names = sorted(set(source.wanted), key=lambda name: not name.lower().endswith("id"))
    if [name.lower().endswith("id") for name in names] != [True, False] or not isinstance(document, dict):
        return None
    if set(map(type, document.values())) != {str} or set(map(fold, names)) & set(map(fold, document)):
        return None
    return JsonTable("", names, len(document), lambda key: list(document if key == names[0] else document.values()))


def keys_of(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _merit(table: JsonTable, wanted: set[str]) -> tuple[int, int]:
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


def _inside(value: Any, path: str, depth: int) -> Iterator[JsonTable]:
    if depth and isinstance(value, dict) and len(value) <= _MOST_SECTIONS and not _is_numbered(value):
        for key, part in value.items():
            yield from _layouts(part, inner := f"{path}.{key}" if path else key, as_objects=False)
            yield from _inside(part, inner, depth - 1)


def _layouts(value: Any, path: str, as_objects: bool) -> Iterator[JsonTable]:
    """Each way to read a value as a table, the likeliest first. Any nested settings would pass `as_objects`."""
    match value:
        case [*rows] if (rows or as_objects) and all(isinstance(row, dict) for row in rows):
            yield JsonTable(path, keys_of(rows), len(rows), lambda key: [row.get(key) for row in rows])
        case {"columns": [*header], "data": [*rows]} if all(isinstance(row, list) for row in rows):
            names = {str(name): at for at, name in enumerate(header)}
            if {len(names), *map(len, rows)} == {len(header)}:
                yield JsonTable(path, list(names), len(rows), lambda key: [row[names[key]] for row in rows])
        case dict() if _holds_columns(value):
            yield JsonTable(path, list(value), len(next(iter(value.values()))), value.__getitem__)
        case dict() if as_objects and value and all(isinstance(part, dict) for part in value.values()):
            yield from _keyed(value, path)


def _keyed(parts: dict[str, dict[str, Any]], path: str) -> Iterator[JsonTable]:
    """pandas' layouts `columns` and `index`, which differ only in whether the outer keys are columns or rows."""
    inner, outer = keys_of(list(parts.values())), list(parts)
    by_column = JsonTable(
        path, [*outer, INDEX], len(inner), lambda key: inner if key == INDEX else [*map(parts[key].get, inner)]
    )
    by_row = JsonTable(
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
