from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from evalreport import Batch, Floats, Ints, Model, Section, Setting, Statistic, Tallies, Units
from evalreport.data.tables.cells.nested import decoded
from evalreport.kinds.matching.items import RIGHT
from evalreport.kinds.spans.keys import SentenceKeys
from evalreport.kinds.spans.sections.mistakes import SpanMistakes
from evalreport.kinds.spans.spans import Annotated, Spans, pairing_of
from evalreport.report.rows import Example, identities, rows_allowed, within
from evalreport.report.view import DETAILED_MODELS, View
from evalreport.statistics.rows import Selection, shuffled

_BYTES = 60_000
_BEFORE, _AFTER = 100, 300  # characters round a long text's first mistake
_MOST_SPANS = 12


@dataclass(frozen=True)
class WrongSentences(Selection):
    """A sample, since the sentences with the most mistakes are mostly just the longest."""

    def priority(self, batch: Batch, model: Model) -> Floats:
        return np.where(pairing_of(Units(batch, model)).mistakes() > 0, shuffled(batch), np.inf)


class MarkedSpans(Section):
    """A random sample of the sentences with a mistake, with the true and the predicted spans."""

    name = "marked_spans"
    title = "Examples of mistakes"
    order = 600
    kinds = ("spans",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, WrongSentences(12)) for model in setting.task.working_models if rows_allowed(setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        needs, found = list(self.needs(setting)), {}
        for model, statistic in needs:
            rows = tallies.of(model, statistic).rows
            found[model.name] = within(_BYTES // len(needs[:DETAILED_MODELS]), _examples(rows, model, setting), least=2)
        return {"models": found} if any(found.values()) else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"]), "outcomes": ["Right", *SpanMistakes.causes]}


def _examples(rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
    column = setting.config.datasets[setting.task.dataset].keys_of(SentenceKeys).text
    for unit, identity in enumerate(identities(rows, setting)):
        one = rows.take(np.array([unit]))
        truth, predicted, *outcomes = pairing_of(Units(one, model))
        sides = list(zip((truth, predicted), outcomes, strict=True))
        text, places = _text(one.target) if setting.config.report.shows(column) else ("", [])
        first = min(int(spans.start[outcome != RIGHT].min(initial=1 << 40)) for spans, outcome in sides)
        if max(truth.end.max(initial=0), predicted.end.max(initial=0)) < len(places):
            window = max(places[first] - _BEFORE, 0), places[first] + _AFTER
            lines = [_marked(text, places, window, *side) for side in sides]
        else:
            lines = [_listed(first, *side) for side in sides]
        yield {"id": identity, "truth": lines[0], "prediction": lines[1], "has_text": bool(places)}


def _text(truth: Annotated) -> tuple[str, Any]:
    """The text, and the character at which each token or character starts, with one more for the end."""
    if truth.text is None or (cell := truth.text[0]) is None:
        return "", []
    if not truth.tokens[0]:
        return (cell, range(len(cell) + 1)) if isinstance(cell, str) else ("", [])
    listed = decoded(truth.text)[0]
    tokens = [*map(str, listed)] if isinstance(listed, list) else str(cell).split()
    tokens = [*cell] if len(tokens) != truth.tokens[0] and isinstance(cell, str) else tokens
    places = [*accumulate((len(token) + 1 for token in tokens), initial=0)]
    return (" ".join(tokens), places) if len(tokens) == truth.tokens[0] else ("", [])


def _marked(text: str, places: Any, window: tuple[int, int], spans: Spans, outcomes: Ints) -> list[Any]:
    """Plain pieces of text, and [text, class, outcome] for each span. One inside another comes after it."""
    (done, stop), pieces = window, list[Any](["…"] * (window[0] > 0))
    for start, end, label, outcome in np.array([spans.start, spans.end, spans.label, outcomes]).T.tolist():
        if window[0] < places[end] and places[start] < stop:
            marked = text[(start := max(places[start], window[0])) : min(places[end], stop)].rstrip()
            pieces += [text[done:start], [marked, label, outcome]]
            done = max(done, start + len(marked))
    return [*pieces, text[done:stop] + "…" * (stop < len(text))]


def _listed(first: int, spans: Spans, outcomes: Ints) -> list[Any]:
    """The spans from the first mistake on, by their places."""
    rows = np.array([spans.start, spans.end, spans.label, outcomes]).T[spans.end > first][:_MOST_SPANS].tolist()
    return [piece for start, end, label, outcome in rows for piece in ([f"{start}:{end}", label, outcome], " ")]
