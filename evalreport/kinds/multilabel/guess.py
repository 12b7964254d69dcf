"""The ways in which `init` can read a table whose rows have several labels."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.common.phrases import counted
from evalreport.data.spelling import NO, YES
from evalreport.guessing.fields import LIKELY, Family, Field, Named, key_of
from evalreport.guessing.readings import Clues, Output, Reading
from evalreport.kinds.multilabel.cells import ITEM, as_lists, holds_sets


def readings(clues: Clues) -> Iterator[Reading]:
    marks = {key_of(one.name): one for one in clues.free if one.classes and {*map(key_of, one.classes)} <= YES | NO}
    families = sorted(clues.families, key=lambda one: -len(one.members))
    labels: dict[Named, set[str]] = {one: {*map(key_of, one.members)} for one in families}
    scores = [one for one in families if any(member.is_fractional for member in one.members.values())]
    given: list[Named] = [one for one in families if {*one.fields} <= {*marks.values()} and one.name != "{class}"]
    for family in (one for one in scores if one.is_output and labels[one] <= marks.keys()):  # toxic and toxic_prob
        given.append(bare := Family("{class}", {key: marks[key_of(key)] for key in family.members}))
        labels[bare], bare.rank = labels[family], LIKELY
    able = [one for one in given if (np.sum(_marked(one), 0) > 1).any()]
    separators: dict[Named, str] = {}
    for column in clues.free:
        if (mark := _separator(column)) is None:
            continue
        items, separators[column] = _items(column, mark).explode().drop_nulls(), mark
        labels[column] = {key_of(item.strip(" '\"")) for item in items.unique()} - {""}
        # Labels recur, as the ids of documents would not, and are no tags of spans.
        if len(items) > 3 * len(labels[column]) and not items.str.contains(r"^\W?[BI]-").any():
            able.append(column)
    for truth in clues.truths(able):
        keys: dict[str, object] = {"task": "multilabel", "label_separator": separators.get(truth) or None}
        keys["target"] = [one.name for one in truth.fields] if truth.name == "{class}" else truth.name
        reading = Reading(counted(len(labels[truth]), "label"), truth, [], keys, is_exclusive=True)
        for one in (*separators, *given, *scores):
            shared, key = labels[one] & labels[truth], "scores" if one in scores else "prediction"
            fits = 2 * len(shared) > len(labels[one]) if isinstance(one, Field) else labels[one] == labels[truth]
            is_margin = isinstance(one, Family) and one in scores and np.nanmin(one.matrix) < 0
            if fits and reading.used.isdisjoint(one.fields):
                reading.add(Output(one, {key: one.name, "threshold": 0 if is_margin else None}, is_evident=True))
        yield reading


def _marked(family: Named) -> list[list[bool]]:
    return [[at >= 0 and key_of(one.classes[at]) in YES for at in one.codes[:500]] for one in family.fields]


def _items(field: Field, mark: str) -> pl.Series:
    cells = field.compared
    if cells.dtype.is_nested():
        return cells.cast(pl.List(pl.String))
    return cells.str.split(mark) if mark else as_lists(cells).str.extract_all(ITEM)


def _separator(field: Field) -> str | None:
    """Empty for lists. Divided labels occur alone and in company, unlike the parts of 'Paris, France'."""
    if field.is_nested:
        return "" if holds_sets(field.compared) and field.values.dtype != pl.Struct else None
    for mark in "|;, " if field.is_text else "":
        rows = _items(field, mark).list.eval(pl.element().str.strip_chars())
        alone, company = (rows.filter(some).explode() for some in (rows.list.len() == 1, rows.list.len() > 1))
        if 2 * company.is_in(alone.implode()).sum() > len(company):
            return mark
    return None
