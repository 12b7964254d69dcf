"""Tags of tokens in the IOB, IOBES and BILOU schemes, and the spans that conlleval finds in them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Ints
from evalreport.data.chunks.factors import Factor, factorize
from evalreport.data.spelling import canonical, is_integer
from evalreport.kinds.matching.items import ranges
from evalreport.kinds.spans.spans import Spans

OUTSIDE, INSIDE, BEGIN, END, SINGLE, SKIPPED, UNKNOWN = range(7)
UNTYPED = "entity"
_PREFIXES = {"I": INSIDE, "M": INSIDE, "B": BEGIN, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
_PREFIXED, _SUFFIXED = re.compile(r"(?i)([BIMELSU])(?:[-_](.+))?"), re.compile(r"(.+)-([BIMELSU])")
_ITEM = r"""np\.\w+\([^)]*\)|"[^"]*"|'[^']*'|[^\s,\[\](){}]+"""
_WRAPPED = re.compile(r"""(?:np\.\w+\()?(?:"([^"]*)"|'([^']*)'|([^\s"'()]*))\)?""")


def parse_tag(tag: str) -> tuple[int, str]:
    """Its prefix and its class."""
    if tag in ("O", "o", "-100"):
        return SKIPPED if tag == "-100" else OUTSIDE, ""
    if found := _PREFIXED.fullmatch(tag):
        return _PREFIXES[found[1].upper()], found[2] or UNTYPED
    if found := _SUFFIXED.fullmatch(tag):
        return _PREFIXES[found[2]], found[1]
    return UNKNOWN, tag


def are_tags(names: Sequence[str]) -> bool:
    """Whether some distinct words are mostly tags. `B-cell` and `T-cell` are not, nor are the grades O, B and E."""
    parsed = [parse_tag(name) for name in names]
    prefixes = [prefix for prefix, _ in parsed]
    goes_on = any((INSIDE, name) in parsed for prefix, name in parsed if prefix == BEGIN)
    is_typed = any(INSIDE <= prefix <= SINGLE and name != UNTYPED for prefix, name in parsed)
    signs = goes_on + is_typed + (OUTSIDE in prefixes)
    return 2 * prefixes.count(UNKNOWN) < len(names) and signs >= 2


def split_lists(cells: pl.Series) -> tuple[Factor[str], Ints]:
    """All the items of some lists, and each list's length. In text, commas, spaces, `|` or `;` divide the items."""
    if cells.dtype.is_nested():
        items, lengths = _flat(cells.arr.to_list() if cells.dtype == pl.Array else cells)
        return items.map(lambda item: canonical(item or "")), lengths
    inner = cells.cast(pl.String).str.strip_chars("[]{} \n").replace("", None)
    if not inner.str.contains(r"[,\s]").any():
        inner = inner.str.replace_all("[|;]", ",")
    items, lengths = _flat(inner.str.split(","))  # as most files have them, and far quicker than a pattern
    if not all(item and _WRAPPED.fullmatch(item.strip()) for item in items.values):
        items, lengths = _flat(inner.str.extract_all(_ITEM))
    return items.map(_unwrapped), lengths


def _flat(lists: pl.Series) -> tuple[Factor[str | None], Ints]:
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return factorize(items, len(items) + 1), lists.list.len().fill_null(0).to_numpy().astype(np.int64)


def _unwrapped(item: str | None) -> str:
    found = _WRAPPED.fullmatch(text := (item or "").strip())
    text = found[found.lastindex or 0] if found else text
    return canonical(re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text))


@dataclass(frozen=True)
class Tags:
    """The tags of one sentence after another."""

    prefix: Ints
    label: Ints
    """Indices into `names`."""
    names: Sequence[str]
    lengths: Ints

    @staticmethod
    def of(cells: pl.Series, numbered: Sequence[str] = (), renamed: Mapping[str, str] = {}) -> "Tags":
        """`numbered` has the tag for each number from 0, and `renamed` new names for whole tags."""

        def parse(item: str) -> tuple[int, str]:
            number = item.removeprefix("LABEL_")  # as Hugging Face writes a tag that has no name
            tag = numbered[int(number)] if is_integer(number) and 0 <= int(number) < len(numbered) else item
            return parse_tag(renamed.get(tag, tag))

        items, lengths = split_lists(cells)
        parsed = items.map(parse).values
        places = {name: place for place, name in enumerate(dict.fromkeys(name for _, name in parsed))}
        label = np.array([places[name] for _, name in parsed], np.min_scalar_type(len(places)))
        prefix = np.array([prefix for prefix, _ in parsed], np.uint8)
        return Tags(prefix.take(items.codes), label.take(items.codes), list(places), lengths)

    def unit_of(self, places: Ints) -> Ints:
        return self.lengths.cumsum().searchsorted(places, "right")

    def places(self, units: Bools) -> Ints:
        """Those of all the tags of some sentences."""
        return ranges((self.lengths.cumsum() - self.lengths)[units], self.lengths[units])

    def without(self, places: Ints) -> "Tags":
        if not len(places):
            return self
        lengths = self.lengths - np.bincount(self.unit_of(places), minlength=len(self.lengths))
        return Tags(np.delete(self.prefix, places), np.delete(self.label, places), self.names, lengths)

    def spans(self) -> tuple[Spans, Bools]:
        """An `I-` that follows no span of its class opens one. A span is well formed here if it opens with B or S.

        The marks say which spans close with E or S.
        """
        places = np.flatnonzero(self.prefix != OUTSIDE)
        prefix, label, unit = self.prefix[places], self.label[places], self.unit_of(places)
        opens, closes = (prefix == BEGIN) | (prefix == SINGLE), prefix >= END
        starts = opens | (np.diff(places, prepend=-2) > 1)
        starts[1:] |= closes[:-1] | (label[1:] != label[:-1]) | (unit[1:] != unit[:-1])
        first, last = np.flatnonzero(starts), np.flatnonzero(np.roll(starts, -1))
        before = (self.lengths.cumsum() - self.lengths)[unit[first]]
        counts = np.bincount(unit[first], minlength=len(self.lengths))
        bounds = places[first] - before, places[last] + 1 - before
        return Spans(len(self.names), counts, label[first], *bounds, opens[first]), closes[last]
