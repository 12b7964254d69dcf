"""Tables with a row for each box, or a row for each image with lists of classes, boxes and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalreport import Sources, listed
from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.errors import Problems, RefusedError
from evalreport.data.columns.finding import lacks
from evalreport.data.spelling import natural_order
from evalreport.data.tables import Table
from evalreport.data.tables.cells.nested import decoded
from evalreport.kinds.detection.keys import Box
from evalreport.kinds.detection.reading.listing import Annotations, Listing, names_of

_YES, _NO = frozenset({"1", "true", "yes"}), frozenset({"", "0", "false", "no"})


@dataclass(frozen=True)
class BoxColumns:
    id: Sequence[str]
    label: str
    box: Box
    score: str | None = None
    crowd: str | None = None
    by: Sequence[str] = ()

    @property
    def of_boxes(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.label, *self.box.columns, self.score, self.crowd])))


@dataclass(frozen=True)
class _Rows:
    """One for each box."""

    table: Table
    cells: dict[str, pl.Series]
    origin: Ints
    """Each one's row in the table."""

    def numbers(self, name: str, cells: pl.Series | None = None) -> Floats:
        return self.table.numbers((self.cells[name] if cells is None else cells).alias(name), self.origin).to_numpy()

    def locate(self, place: int) -> str:
        return self.table.locate(int(self.origin[place]))


def read_columns(sources: Sources, table: Table, names: Sequence[str], where: str) -> pl.DataFrame:
    """Under the config's names."""
    names = list(dict.fromkeys(names))
    Problems(f"{where}: {lacks(table, name)}" for name in names if table.find(name) is None).refuse_if_any()
    frame = sources.read_whole(table, [table.find(name) or name for name in names])
    return pl.DataFrame([frame.get_column(table.find(name) or name).alias(name) for name in names])


def read_truth(sources: Sources, table: Table, columns: BoxColumns, required: Sequence[str]) -> Annotations:
    """A row without a box stands for an image without objects. The images keep the columns on which all their rows
    agree, which the `required` ones must.
    """
    own = {table.outermost(table.find(name) or name) for name in columns.of_boxes} | table.repeated
    others = [*columns.id, *required, *(name for name in table.columns if name not in own)]
    others = list({table.find(name) or name: name for name in reversed(others)}.values())
    frame = read_columns(sources, table, [*columns.of_boxes, *others], sources.where())
    keys = _images(table, frame, columns)
    firsts, image = keys.is_first_distinct(), keys.rank("dense").to_numpy()
    first_row = firsts.arg_true().to_numpy()[np.argsort(image[firsts.to_numpy()])][image - 1]
    images = []
    for name in others:
        cells = frame[name].str.normalize().str.to_lowercase() if frame[name].dtype == pl.String else frame[name]
        if not len(differing := cells.ne_missing(cells.gather(first_row)).arg_true()) or name in columns.id:
            images.append(frame[name].filter(firsts))
        elif name in required:
            raise RefusedError(
                f"{table.locate(differing[0])}: '{name}' differs between the boxes of one image. Slices, weights and "
                "measures apply to whole images, so use a column that describes the image."
            )
    boxes = read_boxes(table, frame, columns)
    return Annotations(boxes, pl.DataFrame(images or [keys.alias("image")]), keys.filter(firsts).to_list())


def members(table: Table, frame: pl.DataFrame, by: Sequence[str]) -> Iterator[tuple[str, Bools | None]]:
    """The models of a long table, as in `[size=large]`, each with its rows."""
    if not by:
        yield "", None
        return
    keys = _keys(table, frame, by)
    for key in sorted(keys.unique(), key=natural_order):
        pairs = zip(by, key.split(", ", len(by) - 1), strict=True)
        yield f"[{', '.join(map('='.join, pairs))}]", (keys == key).to_numpy()


def read_boxes(table: Table, frame: pl.DataFrame, columns: BoxColumns, chosen: Bools | None = None) -> Listing:
    rows = _one_for_each_box(table, frame, columns)
    if chosen is not None:
        kept = np.flatnonzero(chosen[rows.origin])
        rows = _Rows(table, {name: cells.gather(kept) for name, cells in rows.cells.items()}, rows.origin[kept])
    if len(names := columns.box.columns) == 4:
        numbers = np.array([rows.numbers(name) for name in names])
    else:
        boxes = _lists(rows.cells[names[0]])
        numbers = np.array([rows.numbers(names[0], boxes.list.get(at, null_on_oob=True)) for at in range(4)])
        numbers[:, (boxes.list.len().fill_null(0) != 4).to_numpy()] = np.nan
    image, label = names_of(_images(table, frame, columns).gather(rows.origin)), names_of(rows.cells[columns.label])
    score = rows.numbers(columns.score) if columns.score else None
    listing = Listing(table.name, image, label, numbers, columns.box.order, rows.locate, score)
    if not columns.crowd:
        return listing
    marks = names_of(rows.cells[columns.crowd]).map(str.lower)
    if len(odd := np.flatnonzero(~marks.among(_YES | _NO))):
        raise RefusedError(f"{rows.locate(int(odd[0]))}: '{columns.crowd}' should be 1 or 0, or true or false.")
    return replace(listing, crowd=marks.among(_YES))


def _images(table: Table, frame: pl.DataFrame, columns: BoxColumns) -> pl.Series:
    """Each row's image. A row of lists is an image of its own, even where its id repeats."""
    keys = _keys(table, frame, columns.id)
    if not _holds_lists(frame[columns.label]):
        return keys
    rows = pl.DataFrame({"key": keys, "model": _keys(table, frame, columns.by) if columns.by else ""})
    earlier = pl.int_range(pl.len()).over("key", "model")
    return rows.select(pl.when(earlier > 0).then(pl.format("{} ({})", "key", earlier + 1)).otherwise("key")).to_series()


def _keys(table: Table, frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Each row's cells in these columns as one text, or else its number."""
    parts = [names_of(frame[name]) for name in names]
    texts = [pl.Series(str(at), part.values, pl.String).gather(part.codes) for at, part in enumerate(parts)]
    for name, text in zip(names, texts, strict=True):
        if len(empty := (text == "").arg_true()):
            raise RefusedError(f"{table.locate(empty[0])}: '{name}' is empty, but every row needs it.")
    texts = texts or [pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)]
    return pl.DataFrame(texts).select(pl.concat_str(pl.all(), separator=", ")).to_series()


def _holds_lists(cells: pl.Series) -> bool:
    filled = cells.drop_nulls()
    return cells.dtype.is_nested() or (len(filled) > 0 and bool(filled.cast(pl.String).str.starts_with("[").all()))


def _holds_numbers(cells: pl.Series) -> Bools:
    if cells.dtype == pl.String:
        return cells.str.contains(r"\d").fill_null(False).to_numpy()
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()


def _lists(cells: pl.Series) -> pl.Series:
    """A list that is written as text becomes a list of texts."""
    if cells.dtype.is_nested():
        return cells.arr.to_list() if cells.dtype == pl.Array else cells
    values = decoded(cells.cast(pl.String))
    texts = [[None if item is None else str(item) for item in one] if isinstance(one, list) else None for one in values]
    return pl.Series(texts, dtype=pl.List(pl.String))


def _one_for_each_box(table: Table, frame: pl.DataFrame, columns: BoxColumns) -> _Rows:
    cells = {name: frame[name] for name in columns.of_boxes}
    if not _holds_lists(cells[columns.label]):
        if not columns.id:
            raise RefusedError(f"{table.name} has a row for each box, so its dataset needs `id`, the column of images.")
        has_box, labels = np.any([_holds_numbers(cells[name]) for name in columns.box.columns], 0), cells[columns.label]
        if len(labels) and not has_box.any() and labels.is_not_null().all():
            raise RefusedError(f"{table.name} has no numbers in {listed(columns.box.columns)}. Correct `box`.")
        # An empty box may be called "No finding". Beside a real class it is a gap, which `Listing` refuses.
        origin = np.flatnonzero(has_box | labels.is_in(labels.filter(has_box).implode()).fill_null(False).to_numpy())
        return _Rows(table, {name: column.gather(origin) for name, column in cells.items()}, origin)
    lists = {name: _lists(column) for name, column in cells.items()}
    counts = lists[columns.label].list.len().fill_null(0)
    for name, column in lists.items():
        faulty = (column.list.len().fill_null(0) != counts) | (column.is_null() & cells[name].is_not_null())
        if len(odd := faulty.arg_true()):
            raise RefusedError(f"{table.locate(odd[0])}: '{name}' should be a list with an item for each box.")
    flat = {name: column.explode(empty_as_null=False, keep_nulls=False) for name, column in lists.items()}
    return _Rows(table, flat, np.arange(len(frame)).repeat(counts.to_numpy()))
