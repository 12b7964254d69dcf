"""Reads a column of spans in either form, and settles the classes and the schemes of all the columns."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from evalreport import Cells, RefusedError
from evalreport.common.arrays import Bools, Ints
from evalreport.common.phrases import counted, listed, setting
from evalreport.data.spelling import is_integer
from evalreport.data.tables.cells.nested import decoded
from evalreport.kinds.matching.classes import settle_classes
from evalreport.kinds.spans.keys import OFFSETS
from evalreport.kinds.spans.reading.offsets import spans_in
from evalreport.kinds.spans.reading.tags import SKIPPED, UNKNOWN, UNTYPED, Tags, are_tags, parse_tag, split_lists
from evalreport.kinds.spans.spans import Spans

_NESTED = r"""^(?:[\[(]\s*[\[({]|\{\s*["'][^"']*["']\s*:)"""
_ENOUGH_TO_REFUSE = 20


@dataclass(frozen=True)
class Written:
    """A column's spans, before the task's classes are known."""

    spans: Spans
    names: Sequence[str]
    closed: Bools
    tags: Tags | None = None
    """Those that are not skipped. None for offsets."""

    def classes(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for name, spans in zip(self.names, np.bincount(self.spans.label).tolist(), strict=False):
            counts[name] += spans
        return +counts

    def signs(self) -> Counter[str]:
        """What tells the schemes apart."""
        if self.tags is None:
            return Counter({OFFSETS: len(self.closed)})
        opened = int(self.spans.well_formed.sum())
        return Counter(tags=len(self.tags.prefix), IOBES=self.closed.sum(), IOB2=opened, IOB1=len(self.closed) - opened)


def holds_spans(cells: pl.Series, classes: Sequence[str] = ()) -> bool:
    """Whether a target's first cells are lists of offsets, of tags, or of numbers that `classes` names as tags."""
    cells = cells.drop_nulls().head(1000)
    if _holds_offsets(cells):
        try:
            return any([spans_in(cell) for cell in _values(cells)])  # noqa: C419
        except ValueError:
            return False
    if not (cells.dtype in (pl.List, pl.Array) or cells.dtype == pl.String):
        return False
    tags, lengths = split_lists(cells)
    return lengths.max(initial=0) > 1 and (are_tags(list(tags.counts)) or are_tags(classes))


def spans_of(cells: Cells) -> Spans:
    """With the task's classes. Spans of any other class are left out."""
    written, details = read(cells), cells.settled["details"]
    places = {name: place for place, name in enumerate(cells.settled["classes"])}
    label = np.array([places.get(name, -1) for name in written.names], np.int32)[written.spans.label]
    scheme = details["scheme"] if cells.dataset is None else details["schemes"][cells.name]
    well_formed = written.spans.well_formed & (written.closed | (scheme != "IOBES"))
    spans = replace(written.spans, classes=len(places), label=label, well_formed=well_formed)
    return spans if label.min(initial=0) >= 0 else spans.only(label >= 0)


def settle(parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> Mapping[str, Any]:
    classes: dict[str | None, Counter[str]] = {}
    signs: dict[str | None, Counter[str]] = {}
    for truth, models in parts:
        for name, cells in [(None, truth), *((one.name, one) for one in models)]:
            classes.setdefault(name, Counter()).update(read(cells).classes())
            signs.setdefault(name, Counter()).update(read(cells).signs())
    where, declared = f"Dataset '{truth.name}'", truth.spec.classes
    schemes = {name: _scheme(+found) for name, found in signs.items()}
    true, scheme = classes[None], schemes.pop(None)
    for name, own in schemes.items():
        if own and scheme and (own == OFFSETS) != (scheme == OFFSETS):
            raise RefusedError(
                f"{where}: of the truth and model '{name}', one has tags of tokens and the other character offsets. "
                "Write both in the same form."
            )
        given = classes[name]
        if (not declared or _numbered(truth)) and (renamed := _other_names(given, true)):
            raise RefusedError(
                f"{where}: model '{name}' predicts {listed(given)}, but the truth has {listed(true)}. Give them the "
                f"same names, as in {setting('labels', renamed)} on the dataset, or choose some with `classes`."
            )
    found = {name for counts in classes.values() for name in counts}
    details = {"scheme": scheme, "schemes": schemes}
    return {
        "classes": settle_classes(where, None if _numbered(truth) else declared, found) or (UNTYPED,),
        "details": details,
    }


def _other_names(given: Counter[str], true: Counter[str]) -> dict[str, str]:
    """A model's classes that seem to be true ones under another name, as PERSON is PER."""
    pairs = product(sorted(given.keys() - true.keys()), sorted(true.keys() - given.keys()))
    if alike := {ours: theirs for ours, theirs in pairs if _abbreviates(ours, theirs) or _abbreviates(theirs, ours)}:
        return alike
    is_foreign = min(given.total(), true.total()) >= _ENOUGH_TO_REFUSE and not given.keys() & true.keys()
    return {given.most_common(1)[0][0]: true.most_common(1)[0][0]} if is_foreign else {}


def _abbreviates(short: str, long: str) -> bool:
    return len(long) > len(short) > 2 and long.isalpha() and long.casefold().startswith(short.casefold())


def _scheme(signs: Counter[str]) -> str | None:
    if OFFSETS in signs or "IOBES" in signs:
        return OFFSETS if OFFSETS in signs else "IOBES"
    return None if not signs else "IOB1" if signs["IOB1"] > signs["IOB2"] else "IOB2"


def read(cells: Cells) -> Written:
    key = _key(cells)

    def written() -> Written:
        found = _from_offsets(cells) if _holds_offsets(cells[key]) else _from_tags(cells)
        renamed = _dataset(cells).spec.labels
        return replace(found, names=[renamed.get(name, name) for name in found.names])

    return cells.once(("spans", key, cells.name), written)


def _key(cells: Cells) -> str:
    return "target" if cells.dataset is None else "prediction"


def _dataset(cells: Cells) -> Cells:
    return cells if cells.dataset is None else cells.dataset


def _holds_offsets(cells: pl.Series) -> bool:
    if isinstance(cells.dtype, pl.List | pl.Array):
        return bool(cells.dtype.inner.is_nested())
    return cells.dtype.is_nested() or bool(cells.cast(pl.String).str.contains(_NESTED).any())


def _values(cells: pl.Series) -> list[Any]:
    return decoded(cells if cells.dtype.is_nested() else cells.cast(pl.String))


def _from_offsets(cells: Cells) -> Written:
    column, found, counts = cells[_key(cells)], [], []
    for unit, (is_empty, cell) in enumerate(zip(column.is_null(), _values(column), strict=True)):
        try:
            own = [] if is_empty else spans_in(cell)
        except ValueError as wrong:
            raise cells.refusal(_key(cells), unit, str(wrong)) from None
        found += own
        counts.append(len(own))
    places: dict[str, int] = {}
    rows = [(places.setdefault(name, len(places)), start, end) for start, end, name in found]
    label, start, end = np.array(rows, np.int64).reshape(-1, 3).T
    every = np.ones(len(label), bool)
    return Written(Spans(len(places), np.array(counts, np.int64), label, start, end, every), list(places), every)


def _numbered(truth: Cells) -> Sequence[str]:
    """`classes`, if it lists tags and not types."""
    declared = truth.spec.classes or ()
    return declared if are_tags(declared) else ()


def _all_tags(cells: Cells) -> Tags:
    key, truth = _key(cells), _dataset(cells)

    def checked() -> Tags:
        renamed = {old: new for old, new in truth.spec.labels.items() if parse_tag(new)[0] != UNKNOWN or "-" in old}
        tags = Tags.of(cells[key], _numbered(truth), renamed)
        if len(strays := np.flatnonzero(tags.prefix == UNKNOWN)):
            name = tags.names[tags.label[strays[0]]]
            as_class, as_none = (setting("labels", {name: tag}) for tag in (f"I-{name}", "O"))
            advice = f"Tags look like O, B-PER and I-PER. If it is a class, set {as_class}, and if not, {as_none}."
            if is_integer(name.removeprefix("LABEL_")):
                advice = "List the tags in the order of their numbers, as in `classes: [O, B-PER, I-PER]`."
            raise cells.refusal(
                key, int(tags.unit_of(strays[:1])[0]), f"holds {listed([name])}, which is no tag. {advice}"
            )
        if len(tags.prefix) > 1 == tags.lengths.max() and tags.prefix.any() and _are_bare(cells[key]):
            reason = "is one tag, as in every row. Give each sentence one row with a list of tags, or use a CoNLL file."
            raise cells.refusal(key, 0, reason)
        return tags

    return cells.once(("tags", key, cells.name), checked)


def _are_bare(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and not cells.cast(pl.String).str.starts_with("[").any()


def _from_tags(cells: Cells) -> Written:
    tags, truth = _all_tags(cells), cells.dataset
    if truth is None:
        tags = tags.without(np.flatnonzero(tags.prefix == SKIPPED))
    elif (kept := read(truth).tags) is not None:
        tags = _aligned(cells, tags, _all_tags(truth), kept.lengths, truth["target"].is_not_null().to_numpy())
    spans, closed = tags.spans()
    return Written(spans, tags.names, closed, tags)


def _aligned(cells: Cells, tags: Tags, true: Tags, wanted: Ints, labelled: Bools) -> Tags:
    """Without the tokens that the truth skips, unless the model has left them out already."""
    lengths, padded = tags.lengths, (tags.lengths == true.lengths) & (wanted < true.lengths)
    tags = tags.without(tags.places(padded)[true.prefix[true.places(padded)] == SKIPPED])
    tags = tags.without(np.flatnonzero(tags.prefix == SKIPPED))
    if len(unequal := np.flatnonzero((tags.lengths != wanted) & labelled)):
        unit = int(unequal[0])
        if lengths[unit] == true.lengths[unit]:
            raise cells.refusal("prediction", unit, "has -100 for a token that the truth does not skip.")
        sizes = f"has {counted(int(lengths[unit]), 'tag')}, but the truth has {true.lengths[unit]:,}"
        raise cells.refusal("prediction", unit, f"{sizes}. Both must tag the same tokens.")
    return tags
