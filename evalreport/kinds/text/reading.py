"""References and replies, from cells of any type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from evalreport import Cells
from evalreport.data.chunks.extracting import extracted
from evalreport.data.columns.layout import Key
from evalreport.data.tables.cells.nested import decode
from evalreport.feeds.cell_feeder import CellFeeder
from evalreport.kinds.text import scripts
from evalreport.kinds.text.numbers import lead_of_commas, numbers_in

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_WITHOUT_COMMAS = rf"^\[(?:(?:{_QUOTED})\s+)+(?:{_QUOTED})\]$"  # as NumPy prints an array
_TUPLE_OR_SET = rf"^[({{]((?:(?:{_QUOTED}),\s*)+(?:{_QUOTED})?)[)}}]$|^\{{({_QUOTED})\}}$"
_OBJECT = r"""(?s)^\[?\{["']\w+["']:.*\}\]?$"""
_NO_TEXT = "is no text. Name the part that is, with a dot, as in `reply.content`, or find it with `extract`."
_BRACKETED = r"^\[[^\[\]]*\]$"
_NO_QUOTES = (
    'is a list without quotes, so it is unclear where each text ends. Save it as JSON, as in ["a", "b"], or as '
    "Parquet. If each cell is one text, set the dataset's `extract: '\\[(.*)\\]'`."
)
_CELLS_SAMPLED = 1000
_NUMBERS_TRIED_FIRST = 100


class TextFeeder(CellFeeder):
    def must_be_filled(self, key: Key) -> bool:
        """Of several columns of references, only the first must be."""
        return key == next(iter(self.layout.truth), None)


def survey(parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> dict[str, Any]:
    """`Task.details`."""
    cells = iter(parts)
    first, models = next(cells)
    if not first.columns:
        return {}
    details: dict[str, Any] = _written_lists(first, models)
    _refuse_objects(replace(first, settled={"details": details}), models)
    _refuse_bare_lists(first, models)
    seen: Counter[str] = Counter()
    counts: set[int] = set()

    def texts() -> Iterator[pl.Series]:
        for part in filter(len, chain([first], (truth for truth, _ in cells))):
            lists = references(replace(part, settled={"details": details}))
            counts.update(lists.list.len().unique())
            flat = lists.explode()
            is_numeric = not seen["prose"] and all(
                numbers_in(some)["value"].null_count() == 0 for some in (flat.head(_NUMBERS_TRIED_FIRST), flat)
            )
            characters = int(flat.str.len_chars().cast(pl.Int64).sum())
            seen.update(texts=len(flat), characters=characters, prose=not is_numeric, commas=lead_of_commas(flat))
            yield flat

    details |= scripts.survey(texts())
    return details | {
        "references": min(counts) if len(counts) == 1 else "var",
        "numeric": not seen["prose"],
        "decimal_comma": (first.spec.read.given.get("decimal") or ("," if seen["commas"] > 0 else ".")) == ",",
        "characters": round(seen["characters"] / max(seen["texts"], 1)),
        "extracts": any(map(_may_lack_answers, models)),
    }


def references(cells: Cells) -> pl.Series:
    """A list of at least one text for each unit. An empty list, as for a question without an answer, is `[""]`."""
    written = bool(cells.settled.get("details", {}).get("written_lists"))
    return cells.once(("references", written), lambda: _references(cells, written))


def _references(cells: Cells, written: bool) -> pl.Series:
    if names := cells.several("target"):
        columns = [_as_lists(cells, ("target", name), written).alias(str(place)) for place, name in enumerate(names)]
        lists = pl.DataFrame(columns).select(pl.concat_list(pl.all().fill_null([]))).to_series()
    else:
        lists = _as_lists(cells, "target", written)
    lists = lists.list.drop_nulls()
    if not names and (pattern := cells.columns["target"].extract):
        found = extracted(lists.explode(), pattern)
        owner = pl.int_range(len(lists), eager=True).repeat_by(lists.list.len()).explode()
        kept = pl.DataFrame({"owner": owner, "text": found}).drop_nulls().group_by("owner", maintain_order=True).all()
        if len(kept) < len(lists):
            unit = min(set(range(len(lists))).difference(kept["owner"]))
            raise cells.refusal(
                "target", unit, "has no match for the dataset's `extract`. Correct either, or use `filter`."
            )
        lists = kept["text"]
    return (
        lists.to_frame("texts").select(pl.when(pl.first().list.len() > 0).then(pl.first()).otherwise([""])).to_series()
    )


def replies(cells: Cells) -> pl.Series:
    """A text for each unit. An empty cell is an empty reply, and only `extract` and functions leave nulls."""
    texts = cells["prediction"]
    if cells.name in cells.settled.get("details", {}).get("listed_replies", ()):
        texts = _decoded_lists(texts.cast(pl.String))
    if texts.dtype in (pl.List, pl.Array):
        lists = texts.cast(pl.List(texts.dtype.inner))  # type: ignore[attr-defined]
        if (several := lists.list.len() > 1).any():
            raise cells.refusal("prediction", several.arg_true()[0], "has several replies. Give each a row of its own.")
        texts = lists.list.first()
    if texts.dtype.is_nested():
        raise cells.refusal("prediction", 0, _NO_TEXT)
    return _as_text(texts) if _may_lack_answers(cells) else _as_text(texts).fill_null("")


def _refuse_objects(truth: Cells, models: Sequence[Cells]) -> None:
    """Replies that are all objects, such as chat messages, cannot be meant as they stand unless a reference is one."""
    for model in models:
        are_objects = replies(replace(model, settled=truth.settled)).replace("", None).str.contains(_OBJECT)
        if are_objects.any() and are_objects.all() and not references(truth).explode().str.contains(_OBJECT).any():
            raise model.refusal("prediction", are_objects.arg_true()[0], _NO_TEXT)


def _refuse_bare_lists(truth: Cells, models: Sequence[Cells]) -> None:
    """Spark and NumPy print lists without quotes, so a comma or a space may as well be part of a text."""

    def bracketed(column: pl.Series) -> pl.Series:
        return column.str.contains(_BRACKETED) if column.dtype == pl.String else pl.Series([False])

    if truth.spec.read.lines or any(2 * (own := bracketed(one["prediction"])).sum() > own.count() for one in models):
        return
    for key, column in truth.columns.items():
        if not column.extract and bracketed(cells := _raw(truth, key)).all() and cells.count():
            for unit, cell in enumerate(_respelt(cells.head(_CELLS_SAMPLED))):
                if cell and decode(cell) is None:
                    raise truth.refusal(key, unit, _NO_QUOTES)


def _may_lack_answers(cells: Cells) -> bool:
    return cells.replies is not None or cells.columns["prediction"].extract is not None


def _raw(cells: Cells, key: Any) -> pl.Series:
    return replace(cells, columns={key: replace(cells.columns[key], extract=None)})[key]


def _written_lists(truth: Cells, models: Sequence[Cells]) -> dict[str, Any]:
    """Where `["a", "b"]` in a column of text is a list of texts, and not itself the text.

    It is itself in a file of lines, and where replies are such lists about as often as the references. So is a stray
    `[1]` among plain texts. Where every reply is a list of one text, as many APIs return it, the reply is that text.
    """

    def lists(column: pl.Series) -> tuple[float, int]:
        """The share of the cells that are lists, and the length of the longest."""
        column = column.drop_nulls() if column.dtype == pl.String else pl.Series(dtype=pl.String)
        opened = column.filter(column.str.contains(r"^[\[{(]"))
        some = _respelt(opened.head(_CELLS_SAMPLED))
        found = [own for cell in some if (own := _accepted(decode(cell))) is not None]
        share = len(found) / max(len(some), 1) * len(opened) / max(len(column), 1)
        return share * (share == 1 or some.str.contains("^[\\[{].*[\"']").any()), max(map(len, found), default=0)

    if truth.spec.read.lines:
        return {}
    given = max(lists(_raw(truth, key))[0] for key in truth.columns)
    replied = {model.name: lists(model["prediction"]) for model in models}
    listed = [name for name, (share, longest) in replied.items() if share == 1 and (longest == 1 or not given)]
    is_written = all(share <= given / 2 for name, (share, _) in replied.items() if name not in listed)
    return {"written_lists": bool(given) and is_written, "listed_replies": listed}


def _as_lists(cells: Cells, key: Any, written: bool) -> pl.Series:
    column = _raw(cells, key)
    if column.dtype == pl.List(pl.String):
        return column
    if column.dtype.is_nested():
        found = [[] if value is None else _accepted(value) for value in column.to_list()]
        if None in found:
            reason = "is neither a text nor a list of texts. Name the part that is, with a dot."
            raise cells.refusal(key, found.index(None), reason)
        return pl.Series(found, dtype=pl.List(pl.String))
    if written and column.dtype == pl.String:
        return _decoded_lists(column)
    return _as_text(column).reshape((-1, 1)).arr.to_list()


def _decoded_lists(column: pl.Series) -> pl.Series:
    found = [[text] if (own := _accepted(decode(text or ""))) is None else own for text in _respelt(column)]
    return pl.Series(found, dtype=pl.List(pl.String))


def _respelt(column: pl.Series) -> pl.Series:
    """With tuples, sets and NumPy's arrays written as lists."""
    cell = pl.first().str.replace(_TUPLE_OR_SET, "[$1$2]")
    spelt = pl.when(cell.str.contains(_WITHOUT_COMMAS)).then(cell.str.replace_all(_QUOTED, "$0,")).otherwise(cell)
    return column.to_frame().select(spelt).to_series()


def _accepted(value: Any) -> list[str] | None:
    """The texts of a list, or of SQuAD's answers in either of their forms. None for anything else."""
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        value = value["text"]
    if not isinstance(value, list):
        return None
    if len(value) == 1 and isinstance(value[0], list):
        return _accepted(value[0])
    items = [item.get("text", item) if isinstance(item, dict) else item for item in value if item is not None]
    if any(isinstance(item, dict | list) for item in items):
        return None
    return [str(item).removesuffix(".0" * isinstance(item, float)) for item in items]


def _as_text(column: pl.Series) -> pl.Series:
    """A whole number that a file stored as 4.0 is the text 4."""
    is_float = column.dtype.is_float()
    return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if is_float else column.cast(pl.String)
