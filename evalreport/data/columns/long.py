"""Makes a model of each value that a long table has in its `by` columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.config.rules import MAX_MODELS
from evalreport.data.chunks.chunk import Block, Chunk, Column, Labels
from evalreport.data.chunks.factors import TooManyValuesError, cross, factorize
from evalreport.data.columns.layout import Layout, Member, Outputs
from evalreport.data.spelling import means_no_value, natural_order
from evalreport.data.tables import is_flat
from evalreport.data.tables.cells.parsing import without_absent

_VERSION = re.compile(r"\d+\.0*[1-9]\d*")


def with_members(layout: Layout) -> Layout:
    """From here on, each is a model like any other, with a config entry and a source of its own."""
    if not any(outputs.by for outputs in layout.outputs.values()):
        return layout
    tables, models, outputs, members = list(layout.tables), {}, dict(layout.outputs), {}
    has_samples = False
    for family, spec in layout.config.models.items():
        if not (family in outputs and (by := outputs[family].by)):
            models[family] = spec
            continue
        own, table, key = outputs.pop(family), tables[by[0].source], layout.ids[by[0].source]
        block = Block(table, table.read([*key.names, *(column.name for column in by)]))
        ids = block.keys(*key.names)
        for name, rows in _rows_by_value(layout, family, Chunk([block]), own):
            if name in layout.config.models:
                raise RefusedError(f"{layout.config.where('models', family)}: two models are called '{name}'.")
            members[len(tables)] = Member(name, by[0].source, rows)
            models[name], outputs[name] = spec, _moved(own, len(tables))
            tables.append(table)
            has_samples |= ids.gather(rows).n_unique() < len(rows)
    config = layout.config.model_copy(update={"models": models})
    layout = replace(layout, config=config, tables=tuple(tables), outputs=outputs, members=members)
    if has_samples and layout.group is None:
        return replace(layout, group=layout.id, spec=layout.spec.model_copy(update={"group": layout.spec.id}))
    return layout


def _rows_by_value(layout: Layout, family: str, chunk: Chunk, outputs: Outputs) -> Iterator[tuple[str, Ints]]:
    where, by = layout.config.where("models", family, "by"), [replace(column, source=0) for column in outputs.by]
    too_many = RefusedError(
        f"{where}: `by` makes more than {MAX_MODELS:,} models, which is the limit. Name the column that "
        "says which model a row is from, or keep fewer rows with `filter`."
    )
    try:
        factors = [_values(chunk, column) for column in by]
    except TooManyValuesError:
        raise too_many from None
    crossed = cross(factors)
    values = sorted(crossed.counts, key=lambda cell: [natural_order(str(value)) for value in cell])
    if len(values) > MAX_MODELS:
        raise too_many
    codes = crossed.encode({cell: code for code, cell in enumerate(values)})
    rows = np.argsort(codes, kind="stable")
    for cell, own in zip(values, np.split(rows, np.cumsum(np.bincount(codes))[:-1]), strict=True):
        if any(value is None or means_no_value(value) for value in cell) and _predicts_nothing(chunk, outputs, own):
            continue  # as where scoringutils lists an observation that no model forecast
        if None in cell:
            column = by[cell.index(None)]
            raise RefusedError(
                f"{chunk.locate(column, int(own[0]))}: the value of '{column.name}' is missing "
                f"({counted(len(own))} in all), so the row belongs to no model. Fill it in."
            )
        settings = ", ".join(f"{column.called}={value}" for column, value in zip(by, cell, strict=True))
        yield f"{family}[{settings}]", own


def _predicts_nothing(chunk: Chunk, outputs: Outputs, rows: Ints) -> bool:
    names = [column.name for column in outputs.columns() if column not in outputs.by]
    given = chunk.blocks[0].table.read(names)[rows] if names else pl.DataFrame()
    return all(not cells.count() or (is_flat(cells.dtype) and not without_absent(cells).count()) for cells in given)


def _values(chunk: Chunk, column: Column) -> Labels:
    """Versions 1.1 and 1.10 are two models, though as numbers they are equal."""
    labels = chunk.labels(column, MAX_MODELS)
    written = factorize(chunk.series(column), 2 * MAX_MODELS).map(lambda text: (text or "").strip() or None)
    versions = [float(text) for text in written.counts if text and _VERSION.fullmatch(text)]
    return labels if len(set(versions)) == len(versions) else written


def _moved(held: Any, source: int) -> Any:
    """The same outputs, with every column in another source."""
    if isinstance(held, Column):
        return replace(held, source=source)
    if isinstance(held, Mapping):
        return {key: _moved(one, source) for key, one in held.items()}
    if is_dataclass(held) and not isinstance(held, type):
        return replace(held, **{field.name: _moved(getattr(held, field.name), source) for field in fields(held)})
    return held
