"""Spans by their character offsets, as spaCy, Label Studio, doccano and the Hugging Face pipeline write them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from evalreport.data.spelling import canonical
from evalreport.kinds.spans.reading.tags import BEGIN, END, OUTSIDE, SINGLE, parse_tag

Span = tuple[int, int, str]
_PLACES = (("start_char", "end_char"), ("start_offset", "end_offset"), ("start", "end"))
_LABELS = ("label", "labels", "label_", "entity_group", "entity_type", "entity", "type", "tag")
_LONGEST = 1 << 31


def spans_in(cell: Any) -> list[Span]:
    """One cell's spans in order, each once. A ValueError completes "the value …"."""
    if isinstance(cell, list) and cell and all(isinstance(item, Mapping) and "result" in item for item in cell):
        cell, *others = [item for item in cell if not item.get("was_cancelled")] or [None]  # Label Studio's annotations
        if cell is None or any(spans_in(other) != spans_in(cell) for other in others):
            raise ValueError("has several annotations that differ, or only cancelled ones. Export one for each text.")
    if isinstance(cell, Mapping):
        cell = next((cell[key] for key in ("entities", "ents", "spans", "result") if key in cell), None)
    if not isinstance(cell, list):
        raise ValueError("is not a list of spans.")
    if cell and all(isinstance(item, Mapping) and _is_token(item) for item in cell):
        return sorted(_joined_tokens(cell))
    return sorted({span for item in cell for span in _spans_of(item) if span[2] != "O"})


def _is_token(item: Mapping[str, Any]) -> bool:
    return "entity" in item and ("index" in item or str(item["entity"]).startswith(("B-", "I-")))


def _spans_of(item: Any) -> list[Span]:
    if isinstance(item, Mapping):
        if item.get("type") in ("relation", "choices", "rating", "textarea") and "start" not in item:
            return []  # Label Studio lists its other answers among the spans
        fields = item["value"] if isinstance(item.get("value"), Mapping) else item
        places = next((keys for keys in _PLACES if fields.get(keys[0]) is not None), _PLACES[-1])
        item = [*map(fields.get, places), next((fields[key] for key in _LABELS if fields.get(key) is not None), None)]
    match item:
        case [start, end, str() | int() | [_, *_] as labels]:
            start, end = _offset(start), _offset(end)
            if start >= end:
                raise ValueError(f"has a span from {start} to {end}. A span ends after its last character.")
            return [(start, end, canonical(str(one))) for one in (labels if isinstance(labels, list) else [labels])]
    raise ValueError("has an item that is not a span. A span has a `start`, an `end` and a `label`.")


def _offset(value: Any) -> int:
    number = int(value) if isinstance(value, str) and value.isdecimal() else value
    if not isinstance(number, Real) or not 0 <= float(number) < _LONGEST or float(number) % 1:
        raise ValueError("has a span whose `start` or `end` is not a whole number from 0.")
    return int(float(number))


def _joined_tokens(tokens: list[Any]) -> list[Span]:
    """Without an `aggregation_strategy`, the pipeline lists each tagged token, mostly with its `index`."""
    spans: list[Span] = []
    open_label, reach = None, 0
    for token in tokens:
        [(start, end, tag)] = _spans_of(token)
        prefix, label = parse_tag(tag)
        first, last = (_offset(token["index"]),) * 2 if "index" in token else (start, end)
        if label == open_label and reach - 1 <= first <= reach and prefix not in (BEGIN, SINGLE):
            start = spans.pop()[0]
        spans += [(start, end, label)] * (prefix != OUTSIDE)
        open_label, reach = None if prefix in (OUTSIDE, END, SINGLE) else label, last + 1
    return spans
