"""Values inside cells: dotted paths into structs, maps, lists and JSON text, and lists of one item."""

import ast
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from evalreport.data.tables.cells.numbers import CellError
from evalreport.data.tables.reader import Names

Step = str | int
"""A key, or a position in a list."""
_DEEPEST = 8


def decoded(cells: pl.Series) -> list[Any]:
    """The cells as Python values, for finding paths in a few rows."""
    values = cells.to_list() if cells.dtype.is_nested() or cells.dtype == pl.String else []
    return [decode(value) if isinstance(value, str) else value for value in values]


def find_steps(values: Sequence[Any], path: str) -> tuple[Step, ...] | None:
    """The way along a dotted path through some of these values. A key may itself hold dots."""
    names, parts = Names(_keys(values)), path.split(".")
    for length in range(len(parts), 0, -1):
        head, rest = ".".join(parts[:length]), ".".join(parts[length:])
        step: Step | None = names.find(head)
        if step is None and head.isascii() and head.isdigit() and _inside(values, int(head)):
            step = int(head)
        if step is not None and (further := find_steps(_inside(values, step), rest) if rest else ()) is not None:
            return (step, *further)
    return None


def paths_in(values: Sequence[Any], prefix: str, depth: int = _DEEPEST) -> Iterator[str]:
    """The dotted path of every key in these values."""
    for key in _keys(values) if depth else ():
        yield f"{prefix}.{key}"
        yield from paths_in(_inside(values, key), f"{prefix}.{key}", depth - 1)


def follow(cells: pl.Series, steps: Sequence[Step]) -> pl.Series:
    """What each cell holds at the end of the steps, or null."""
    for depth, step in enumerate(steps):
        if isinstance(step, str) and len(several := has_several_items(cells := only_items(cells)).arg_true()):
            path = "".join(f".{one}" for one in (*steps[:depth], 0, *steps[depth:]))
            raise CellError(several[0], f"has several items, so '{step}' is ambiguous.", path=path)
        cells = _take(cells, step)
    return cells


def only_items(cells: pl.Series) -> pl.Series:
    """A list of one item as that item, and an empty one as null. A column with longer typed lists stays as it is."""
    for _ in range(_DEEPEST):
        if cells.dtype in (pl.List, pl.Array):
            lists = _as_lists(cells)
            if (lists.list.len() > 1).any():
                break
            cells = lists.list.first()
        elif cells.dtype != pl.String or (items := _text_items(cells)) is None:
            break
        else:
            cells = items
    return cells


def _as_lists(cells: pl.Series) -> pl.Series:
    return cells.arr.to_list() if cells.dtype == pl.Array else cells


def has_several_items(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.contains(r"^\[\s*[{\[]")
    if cells.dtype in (pl.List, pl.Array):
        return _as_lists(cells).list.len() > 1
    return pl.Series(dtype=pl.Boolean)


def _text_items(text: pl.Series) -> pl.Series | None:
    """Unwraps the lists of at most one item that JSON, Python or NumPy wrote. None if no cell is such a list."""
    if not (bracketed := text.str.starts_with("[")).any():
        return None
    rows = (bracketed & text.str.ends_with("]")).arg_true()
    inner = text.gather(rows).str.slice(1).str.head(-1).str.strip_chars()
    nothing = inner.is_in(["", "null", "None"])
    bare = inner.cast(pl.Float64, strict=False).is_not_null() | inner.is_in(["True", "False"])
    items = inner.zip_with(bare, _as_json(inner).str.json_path_match("$")).set(nothing, None)
    items = items.fill_null(inner.str.extract(r"^'([^'\\]*)'$"))
    found = items.is_not_null() | nothing
    return text.clone().scatter(rows.filter(found), items.filter(found)) if found.any() else None


def _take(cells: pl.Series, step: Step) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.Struct) and step in dtype.to_schema():
        return cells.struct.unnest().get_column(str(step)).alias(cells.name)
    if dtype == pl.Map:
        entries = cells.map.entries().list.filter(pl.element().struct.field("key").cast(pl.String) == str(step))
        return entries.list.first().struct.field("value").alias(cells.name)
    if dtype in (pl.List, pl.Array) and isinstance(step, int):
        return _as_lists(cells).list.get(step, null_on_oob=True)
    if dtype == pl.String:
        return _as_json(cells).str.json_path_match(f"$[{json.dumps(step, ensure_ascii=False)}]").replace("", None)
    return pl.repeat(None, len(cells), eager=True).alias(cells.name)


def _as_json(text: pl.Series) -> pl.Series:
    """pandas writes dicts into CSV as Python prints them, and Python writes NaN, which JSON lacks."""
    doubtful = text.filter(text.str.contains(r"(?s)^[\[\s]*[{\[].*('|NaN|Infinity|nan|None|True|False)")).unique()
    if (doubtful := doubtful.filter(doubtful.str.json_path_match("$").is_null())).is_empty():
        return text
    values = {cell: decode(cell) for cell in doubtful}
    return text.replace({cell: json.dumps(value) for cell, value in values.items() if value is not None})


def parse_json(text: str) -> Any:
    """Parses NaN as null and infinity as text, so that the value can be written again as strict JSON."""
    return json.loads(text, parse_constant={"Infinity": "inf", "-Infinity": "-inf"}.get)


def decode(text: str) -> Any:
    """A list or a map as JSON or Python writes it, or None for any other text."""
    for parse in (parse_json, _parse_python) if text.startswith(("{", "[")) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return None


class _Plain(ast.NodeTransformer):
    """Python prints `nan`, `inf` and `np.float64(0.5)`, which are no literals."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return {"nan": ast.Constant(None), "inf": ast.Constant(float("inf"))}.get(node.id, node)

    def visit_Call(self, node: ast.Call) -> Any:
        return self.visit(node.args[0]) if len(node.args) == 1 else node


def _parse_python(text: str) -> Any:
    return parse_json(json.dumps(ast.literal_eval(_Plain().visit(ast.parse(text, mode="eval")))))


def _mappings(values: Sequence[Any]) -> Iterator[dict[Any, Any]]:
    for value in values:
        while isinstance(value, list) and value:
            value = value[0]
        if isinstance(value := decode(value) if isinstance(value, str) else value, dict):
            yield value


def _keys(values: Sequence[Any]) -> list[str]:
    return list(dict.fromkeys(str(key) for mapping in _mappings(values) for key in mapping))


def _inside(values: Sequence[Any], step: Step) -> list[Any]:
    if isinstance(step, int):
        return [value[step] for value in values if isinstance(value, list) and step < len(value)]
    return [mapping[step] for mapping in _mappings(values) if step in mapping]
