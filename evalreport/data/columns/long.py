"""Makes a model of each value that a long table has in its `by` columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.config.mistakes import MAX_MODELS
from evalreport.data.chunks.chunk import Block, Labels
from evalreport.data.chunks.factors import TooManyValuesError, cross, factorize
from evalreport.data.columns.layout import By, Layout, Member, Outputs
from evalreport.data.spelling import means_no_value, natural_order
from evalreport.data.tables import Table, is_flat
from evalreport.data.tables.cells.parsing import without_absent

_VERSION = re.compile(r"\d+\.0*[1-9]\d*")
_SHORT_ROWS, _LONG_ROWS = 250_000, 10_000
_Value = tuple[str | None, ...]


def with_members(layout: Layout) -> Layout:
    """From here on, each is a model like any other, with a config entry and a source of its own."""
    if not layout.by:
        return layout
    tables, models, outputs, members = list(layout.tables), {}, dict(layout.outputs), {}
    for family, spec in layout.config.models.items():
        if family not in layout.by:
            models[family] = spec
            continue
        own = outputs.pop(family)
        for member in _members(layout, family):
            if (name := member.model) in layout.config.models:
                raise RefusedError(f"{layout.config.where('models', family)}: two models are called '{name}'.")
            members[len(tables)], models[name] = member, spec
            outputs[name] = Outputs({key: replace(column, source=len(tables)) for key, column in own.items()})
            tables.append(tables[member.source])
    config = layout.config.model_copy(update={"models": models})
    return replace(layout, config=config, tables=tuple(tables), outputs=outputs, members=members, by={})


def rows_by_value(block: Block, by: By) -> Mapping[_Value, Ints]:
    def values(name: str, as_written: bool) -> Labels:
        if as_written:
            return factorize(block.series(name), 2 * MAX_MODELS).map(lambda text: (text or "").strip() or None)
        return block.labels(name, MAX_MODELS)

    def divide() -> dict[_Value, Ints]:
        crossed = cross([values(*column) for column in by])
        codes = crossed.encode({value: code for code, value in enumerate(crossed.counts)})
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return dict(zip(crossed.counts, rows, strict=False))

    return block.once(by, divide)


def _members(layout: Layout, family: str) -> Iterator[Member]:
    columns = layout.by[family]
    source, names = columns[0].source, [column.name for column in columns]
    table, both = layout.tables[source], tuple((name, as_written) for name in names for as_written in (False, True))
    try:
        seen = _seen(table, both)
        by = tuple((name, _has_versions({value[2 * at + 1] for value in seen})) for at, name in enumerate(names))
        found: dict[_Value, list[tuple[int, int]]] = {}
        for value, rows in seen.items():
            found.setdefault(tuple(value[2 * at + written] for at, (_, written) in enumerate(by)), []).extend(rows)
        if len(found) > MAX_MODELS:
            raise TooManyValuesError
    except TooManyValuesError:
        raise RefusedError(
            f"{layout.config.where('models', family, 'by')}: `by` makes more than {MAX_MODELS:,} models, which is the "
            "limit. Name the column that says which model a row is from, or keep fewer rows with `filter`."
        ) from None
    given = [column.name for column in layout.outputs[family].values() if column not in columns]
    for value in sorted(found, key=lambda value: [natural_order(str(cell)) for cell in value]):
        if any(cell is None or means_no_value(cell) for cell in value) and _predicts_nothing(table, given, by, value):
            continue  # as where scoringutils lists an observation that no model forecast
        if None in value:
            raise RefusedError(
                f"{table.locate(min(found[value])[0])}: the value of '{names[value.index(None)]}' is missing "
                f"({counted(sum(rows for _, rows in found[value]))} in all), so the row belongs to no model. "
                "Fill it in."
            )
        settings = ", ".join(f"{column.called}={cell}" for column, cell in zip(columns, value, strict=True))
        yield Member(f"{family}[{settings}]", source, by, value)


def _blocks(table: Table, names: Sequence[str], rows: int) -> Iterator[Block]:
    start = 0
    for read in table.chunks(names, rows):
        yield (block := Block(table, read(), start))
        start += block.frame.height


def _seen(table: Table, by: By) -> dict[_Value, list[tuple[int, int]]]:
    """For each value, its first row and its number of rows in each block."""
    seen: dict[_Value, list[tuple[int, int]]] = {}
    for block in _blocks(table, [name for name, _ in by], _SHORT_ROWS):
        for value, rows in rows_by_value(block, by).items():
            seen.setdefault(value, []).append((block.start + int(rows[0]), len(rows)))
        if len(seen) > 10 * MAX_MODELS:  # a model may be spelled in several ways
            raise TooManyValuesError
    return seen


def _predicts_nothing(table: Table, names: Sequence[str], by: By, value: _Value) -> bool:
    blocks = _blocks(table, [*names, *(name for name, _ in by)], _LONG_ROWS)
    given = (block.cells(name).gather(rows_by_value(block, by).get(value, [])) for block in blocks for name in names)
    return all(not cells.count() or (is_flat(cells.dtype) and not without_absent(cells).count()) for cells in given)


def _has_versions(written: set[str | None]) -> bool:
    """Versions 1.1 and 1.10 are two models, though as numbers they are equal."""
    versions = [float(text) for text in written if text and _VERSION.fullmatch(text)]
    return len(set(versions)) < len(versions)
