"""The ways in which `init` can read a table as references and replies."""

from collections.abc import Iterator

import numpy as np

from evalreport.guessing.fields import USUAL, Field, words_of
from evalreport.guessing.readings import FEW, Clues, Output, Reading

_NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


def readings(clues: Clues) -> Iterator[Reading]:
    is_told = clues.flags.task == "text"
    for truth in clues.truths(one for one in clues.free if is_told or _is_open(one)):
        reading = Reading("texts", truth, [], {"task": "text"})
        for one in (one for one in clues.free if one is not truth and (one.is_text or (is_told and one.is_output))):
            skill, is_answer = _overlap(truth, one), truth.rank >= USUAL and one.words == {"answer"}
            if one.is_output or is_answer or skill > 0.4:
                keys = {"prediction": one.name, "extract": _NUMBER if truth.is_number else None}
                reading.add(Output(one, keys, 1 if truth.is_number else skill, is_answer))
        yield reading


def _is_open(field: Field) -> bool:
    """Most of its values occur in a few rows only, as classes would not."""
    rows = len(field.values)
    return (field.is_text or field.is_nested or (field.is_number and field.rank > 0)) and field.distinct > max(
        min(FEW, rows / 2), min(rows / 10, 1000)
    )


def _overlap(truth: Field, replies: Field) -> float:
    """The mean share of two texts' words that both have."""
    words = ([{*words_of(str(cell))} for cell in one.compared.head(200)] for one in (truth, replies))
    return float(np.mean([2 * len(a & b) / max(len(a) + len(b), 1) for a, b in zip(*words, strict=True)]))
