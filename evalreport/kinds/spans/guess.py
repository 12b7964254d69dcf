"""The ways in which `init` can read a table of tags or of offsets."""

from collections.abc import Iterator

from evalreport.guessing.readings import Clues, Output, Reading
from evalreport.kinds.spans.reading.columns import holds_spans


def readings(clues: Clues) -> Iterator[Reading]:
    marked = [one for one in clues.free if (one.is_nested or one.is_text) and holds_spans(one.values)]
    text = next((one.name for one in clues.free if one.words & {"tokens", "words", "text", "sentence"}), None)
    for truth in clues.truths(marked):
        outputs = [Output(one, {"prediction": one.name}, is_evident=True) for one in marked if one is not truth]
        yield Reading("spans", truth, outputs, {"task": "spans", "text": text}, is_exclusive=True)
