"""The ways in which `init` can read a table whose rows carry their grades."""

from collections.abc import Iterator

import polars as pl

from evalreport.data.chunks.extracting import as_grades
from evalreport.guessing.fields import LIKELY, USUAL, Field, Named, words_of
from evalreport.guessing.readings import Clues, Output, Reading
from evalreport.kinds.grades.kind import SUCCESS

_CHECKS = {"human", "person", "checked", "manual"}


def readings(clues: Clues) -> Iterator[Reading]:
    able = [one for one in clues.free if _holds_grades(one)]
    checks = next((one for one in able if one.words & _CHECKS and one.values.count() < len(one.values) / 2), None)
    told = [one for one in able if one.is_output and (clues.flags.prediction or "score" in one.words)]
    named = [] if clues.flags.prediction else [one for one in able if _grade_word(one)]
    outputs, metric = [], {"of": "grade", "better": "higher", "as": "mean_grade"}
    for one in (one for one in named or told if one is not checks):
        model = Named("_".join(word for word in words_of(one.name) if word != _grade_word(one)), [one])
        model.is_output = one.is_output
        outputs.append(Output(model, {"measures": {"grade": one.name}}, is_evident=True))
    if checks and len(outputs) == 1:
        outputs[0].keys["measures"]["check"], outputs[0].beside, metric["corrected_by"] = checks.name, [checks], "check"
    keys = {"id": clues.group.name} if clues.group and not clues.id else {}
    reading = Reading("the grades", None, outputs, keys, metrics=[{"mean": metric}])
    # A grade says more about a free reply than a comparison of the words could.
    has_replies = any(one.is_output and one.is_text and not one.classes for one in clues.free)
    reading.rank = 0 if not named or clues.leaves_numbers(reading) else USUAL if has_replies else LIKELY
    yield reading


def _grade_word(field: Field) -> str | None:
    return next((word for word in words_of(field.name) if SUCCESS.fullmatch(word) or word == "judge"), None)


def _holds_grades(field: Field) -> bool:
    if field.is_number or field.values.dtype == pl.Boolean:
        return True
    return field.is_text and as_grades(field.values).cast(pl.Float64, strict=False).count() == field.values.count() > 0
