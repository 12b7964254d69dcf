"""Makes a model of each value that a long table has in its `by` columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.config.rules import MAX_MODELS
from evalreport.data.chunks.chunk import Block, Chunk, Column, Labels
from evalreport.data.chunks.factors import TooManyValuesError, cross, factorize
from evalreport.data.columns.layout import Layout, Member
from evalreport.data.spelling import natural_order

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
        for name, rows in _rows_by_value(layout, family, Chunk([block]), by):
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


def _rows_by_value(layout: Layout, family: str, chunk: Chunk, by: tuple[Column, ...]) -> Iterator[tuple[str, Ints]]:
    where, by = layout.config.where("models", family, "by"), tuple(replace(column, source=0) for column in by)
    too_many = RefusedError(
        f"{where}: `by` makes more than {MAX_MODELS:,} models, which is the limit. Name the column that "
        "says which model a row is from, or keep fewer rows with `filter`."
    )
    try:
        factors = [_values(chunk, column) for column in by]
    except TooManyValuesError:
        raise too_many from None
    for column, factor in zip(by, factors, strict=True):
        if empty := factor.counts[None]:
            raise RefusedError(
                f"{chunk.locate(column, int(factor.among(frozenset([None])).argmax()))}: the value of "
                f"'{column.name}' is missing ({counted(empty)} in all), so the row belongs to no model. Fill it in."
            )
    crossed = cross(factors)
    values = sorted(crossed.counts, key=lambda cell: [natural_order(str(value)) for value in cell])
    if len(values) > MAX_MODELS:
        raise too_many
    codes = crossed.encode({cell: code for code, cell in enumerate(values)})
    rows = np.argsort(codes, kind="stable")
    for cell, own in zip(values, np.split(rows, np.cumsum(np.bincount(codes))[:-1]), strict=True):
        settings = ", ".join(f"{column.called}={value}" for column, value in zip(by, cell, strict=True))
        yield f"{family}[{settings}]", own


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
