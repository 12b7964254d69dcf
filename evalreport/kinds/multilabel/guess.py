"""What `init` makes of a table whose rows may have several labels."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats
from evalreport.common.phrases import counted
from evalreport.data.spelling import NO, YES, canonical
from evalreport.guessing.fields import Field, compared, key_of
from evalreport.guessing.guess import Clues, Guess, Key, ModelGuess, paired
from evalreport.guessing.names import sounds_like_output, stem, truth_hint
from evalreport.kinds.multilabel.recognising import ITEM, as_lists, holds_sets

_CLEAR = 0.3
_MOST_COMPARED_LABELS = 2000
_MOST_SIDES = 40


@dataclass(frozen=True)
class _Side:
    """The truth, or one model's output, as a number for each row and label."""

    written: str
    fields: list[Field]
    by_label: dict[str, Floats]
    are_scores: bool = False
    separator: str | None = None

    @property
    def name(self) -> str:
        return self.written.replace("{class}", " ")


def guesses(clues: Clues) -> Iterator[Guess]:
    sides = [*_sets(clues), *_families(clues)][:_MOST_SIDES] if clues.labelled else []
    sides += _bare_indicators(clues, sides)
    for truth in (side for side in sides if not side.are_scores and clues.target in (None, side.written)):
        taken, labelled, scored = set(truth.fields), list[ModelGuess](), list[ModelGuess]()
        outputs = []
        for side in sides:
            if side.written and taken.isdisjoint(side.fields) and (model := _model(truth, side)):
                taken.update(side.fields)
                (scored if side.are_scores else labelled).append(model)
                outputs.append(side)
        are_rivals = len(labelled) == len(scored) == 1 and labelled[0].name != scored[0].name and not _agree(*outputs)
        if models := labelled + scored if are_rivals else paired(labelled, scored):
            # It explains several columns at once, where a reading of one of them as a class explains one.
            strength = clues.strength(truth.fields, models) + truth_hint(truth.name) + 0.4 - _is_decided(truth, sides)
            summary = counted(len(truth.by_label), "label")
            guess = Guess(
                strength,
                truth.written or [field.name for field in truth.fields],
                truth.fields,
                summary,
                tuple(truth.by_label),
                models,
            )
            guess.keys.append(Key("task", "multilabel", "a row may have any number of labels"))
            if truth.separator:
                guess.keys.append(Key("label_separator", truth.separator, "what divides the labels in a cell"))
            yield guess


def _sets(clues: Clues) -> Iterator[_Side]:
    texts = [field for field in clues.fields if field.values.dtype == pl.String]
    for field in [*clues.lists, *texts]:
        cells = compared(field.values)
        if holds_sets(cells) and cells.dtype.is_nested():
            yield from _of_lists(field, cells.to_list())
        elif holds_sets(cells):
            yield from _of_lists(field, as_lists(cells).str.extract_all(ITEM).to_list())
    for mark in "|;, ":
        divided = {field: compared(field.values).str.split(mark).to_list() for field in texts}
        if any(_recombines(rows) for field, rows in divided.items() if not holds_sets(compared(field.values))):
            for field, rows in divided.items():
                yield from _of_lists(field, rows, mark)


def _recombines(rows: Sequence[list[str] | None]) -> bool:
    """Labels occur alone and in company, unlike the parts of a name such as 'Paris, France'."""
    alone = {row[0].strip() for row in rows if row and len(row) == 1}
    in_company = [label.strip() for row in rows if row and len(row) > 1 for label in row]
    return bool(in_company) and 2 * sum(label in alone for label in in_company) > len(in_company)


def _of_lists(field: Field, rows: Sequence[list[object] | None], separator: str | None = None) -> Iterator[_Side]:
    by_label: dict[str, Floats] = {}
    is_vector = len({len(row) for row in rows if row}) == 1
    is_vector &= all(key_of(str(item)) in ("0", "1") for row in rows for item in row or ())
    for number, row in enumerate(rows):
        for place, item in enumerate(row or ()):
            label = str(place) if is_vector else _label(str(item))
            if label not in by_label and len(by_label) == _MOST_COMPARED_LABELS:
                return
            by_label.setdefault(label, np.zeros(len(rows)))[number] = key_of(str(item)) == "1" or not is_vector
    yield _Side(field.name, [field], by_label, separator=separator)


def _label(item: str) -> str:
    return key_of(json.loads(item) if item[:1] == item[-1:] == '"' and len(item) > 1 else item.strip().strip("'"))


def _families(clues: Clues) -> Iterator[_Side]:
    """The widest first, so that a pattern does not stop at a word that two labels share."""
    for family in sorted(clues.families, key=lambda family: -len(family.members)):
        are_marks = all(_is_indicator(field) for field in family.fields)
        are_scores = all(field.numbers is not None for field in family.fields) and not are_marks
        if (family.before or family.after) and (are_scores or (are_marks and not family.packed)):
            by_label = {key_of(label): _numbers(field) for label, field in family.members.items()}
            yield _Side(family.pattern(), family.fields, by_label, are_scores)


def _bare_indicators(clues: Clues, sides: Sequence[_Side]) -> list[_Side]:
    """Columns that are named just as the labels of other columns are, as `toxic` is beside `toxic_prob`."""
    marks = {key_of(field.name): field for field in clues.fields if _is_indicator(field)}
    groups = dict.fromkeys(tuple(side.by_label) for side in sides if side.by_label.keys() <= marks.keys())
    return [
        _Side("", [marks[label] for label in labels], {label: _numbers(marks[label]) for label in labels})
        for labels in groups
        if len(labels) > 1
    ]


def _is_indicator(field: Field) -> bool:
    return bool(field.classes) and {canonical(label).lower() for label in field.classes} <= YES | NO


def _numbers(field: Field) -> Floats:
    if field.numbers is not None:
        return np.nan_to_num(field.amounts)
    return np.array([label.lower() in YES for label in [*field.classes, ""]], float)[field.codes]


def _model(truth: _Side, side: _Side) -> ModelGuess | None:
    shared = [label for label in truth.by_label if label in side.by_label]
    is_complete = len(shared) == len(truth.by_label) or (len(side.fields) == 1 and 2 * len(shared) > len(side.by_label))
    if len(shared) < 2 or not is_complete or side.separator not in (None, truth.separator):
        return None
    if truth.separator and not _has_several(truth):
        return None
    true, given = (np.array([one.by_label[label] for label in shared]) for one in (truth, side))
    true, given = (np.ravel(rows - rows.mean(1, keepdims=True)) for rows in (true, given))
    skill = float(true @ given / (np.linalg.norm(true) * np.linalg.norm(given) or 1))
    is_evident = sounds_like_output(side.name) or (
        _CLEAR < skill < 1 and (truth_hint(truth.name) > 0 or len(shared) > 2)
    )
    if not (is_evident or 1.5 * _CLEAR < skill < 1):
        return None
    keys = {"scores" if side.are_scores else "prediction": side.written}
    model = ModelGuess(stem(side.name, [truth.name]), keys, side.fields, skill, is_evident)
    if side.are_scores:
        model.scores = "probabilities" if all(field.is_share for field in side.fields) else "margins"
        if model.scores == "margins":
            model.keys["threshold"] = 0
    return model


def _agree(*sides: _Side) -> bool:
    """Whether a threshold for each label turns the scores into the predicted labels."""
    predicted, scored = sorted(sides, key=lambda side: side.are_scores)
    pairs = [(marks > 0, scored.by_label[one]) for one, marks in predicted.by_label.items() if one in scored.by_label]
    return all(scores[given].min(initial=np.inf) >= scores[~given].max(initial=-np.inf) for given, scores in pairs)


def _has_several(side: _Side) -> bool:
    return bool((np.sum(list(side.by_label.values()), axis=0) > 1).any())


def _is_decided(truth: _Side, sides: Sequence[_Side]) -> bool:
    """Whether some scores give exactly these labels, which makes them a prediction."""
    return truth_hint(truth.name) <= 0 and any(
        all(np.array_equal(side.by_label[label] >= 0.5, marks) for label, marks in truth.by_label.items())
        for side in sides
        if side.are_scores and truth.by_label.keys() <= side.by_label.keys()
    )
