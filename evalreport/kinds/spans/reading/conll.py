"""CoNLL files: a token on each line with its tags, and an empty line after each sentence."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from evalreport import Ints, RefusedError, Sources, UnitTable
from evalreport.common.phrases import counted, listed, setting
from evalreport.config.schema import ReadOptions
from evalreport.data.chunks.factors import factorize
from evalreport.data.tables.file import File
from evalreport.data.tables.formats import format_of
from evalreport.data.tables.text_files import open_text
from evalreport.kinds.matching.items import as_lists
from evalreport.kinds.spans.keys import CONLL_ENDING
from evalreport.kinds.spans.reading.tags import UNKNOWN, UNTYPED, are_tags, parse_tag

_NO_TOKEN = r"^(?:-DOCSTART-|# *[\w.]+ = |# *newdoc\b|# id )"
_BYTES_A_LINE = 60
_PEEKED = 20_000
_TEXT, _TRUTH = "tokens", "tags"


def is_conll(file: File, read: ReadOptions | None = None) -> bool:
    """Whether a file has a CoNLL ending, or starts as one: no header, a column of tags, and empty lines."""
    if CONLL_ENDING.search(file.path.name):
        return True
    if not _is_text(file, read := read or ReadOptions()):
        return False
    try:
        with open_text(file, read) as text:
            start = text.characters(_PEEKED)
    except RefusedError:
        return False
    lines = pl.Series(start.split("\n")[: -1 if len(start) == _PEEKED else None], dtype=pl.String).str.strip_chars()
    rows = [line.split() for line in lines.filter(~lines.str.contains(_NO_TOKEN))]
    filled = [row for row in rows if row]
    if not filled or ([] not in rows[:-1] and len(filled) > 200):
        return False
    width, same = Counter(map(len, filled)).most_common(1)[0]
    columns = zip(*(row for row in filled if len(row) == width), strict=True)
    return same >= 0.9 * len(filled) and any(
        parse_tag(column[0])[0] != UNKNOWN and are_tags(list({*column})) for column in columns
    )


def _is_text(file: File, read: ReadOptions) -> bool:
    return not read.lines and ((format_ := format_of(file.path)) is None or ".txt" in format_.endings)


@dataclass(frozen=True)
class Conll:
    """Lines repeat a great deal, so only the distinct ones are split."""

    names: Sequence[str]
    """Of the files."""
    fields: pl.Series
    """The cells of each distinct line."""
    codes: Ints
    """For each token, its place in `fields`."""
    lines: Ints
    """For each token, its line. The files' lines are numbered on from one to the next."""
    file_starts: Ints
    lengths: Ints
    header: Sequence[str]

    @staticmethod
    def read(files: Sequence[File], read: ReadOptions, sources: Sources) -> "Conll":
        parts = [_lines(file, read, partial(sources.hold, files[0].name)) for file in files]
        lines = factorize(whole := pl.concat(parts), len(whole))
        distinct = pl.Series(lines.values, dtype=pl.String)
        is_blank, is_token = (distinct.str.strip_chars() == "").to_numpy(), ~distinct.str.contains(_NO_TOKEN).to_numpy()
        places = np.flatnonzero((is_token & ~is_blank)[lines.codes])
        if not len(places):
            raise RefusedError(f"{files[0].name} has no tokens.")
        lengths = np.bincount(is_blank[lines.codes].cumsum()[places])
        separator = read.separator or ("\t" if whole[int(places[0])].strip().count("\t") else None)
        trimmed = distinct.str.strip_chars_end()
        fields = trimmed.str.split(separator) if separator else trimmed.str.extract_all(r"[^ \t]+")
        width = np.bincount(fields.list.len().to_numpy()[lines.codes[places[:_PEEKED]]]).argmax()
        header = read.header if isinstance(read.header, tuple) else [f"column_{n + 1}" for n in range(width)]
        if len(header) != width:
            raise RefusedError(
                f"{files[0].name} has {counted(int(width), 'column')}, but `read.header` has {len(header)}."
            )
        starts, names = np.cumsum([0, *map(len, parts[:-1])]), [file.name for file in files]
        return Conll(names, fields, lines.codes[places], places, starts, lengths[lengths > 0], header)

    def locate(self, token: int) -> str:
        file = self.file_starts.searchsorted(self.lines[token], "right") - 1
        return f"{self.names[file]}, line {self.lines[token] - self.file_starts[file] + 1:,}"

    def cells(self, column: int) -> pl.Series:
        """For each distinct line. Later columns are counted from the end, since a token may hold a space or be one."""
        return self.fields.list.get(column and column - len(self.header), null_on_oob=True).str.strip_chars()

    @cached_property
    def classes(self) -> dict[int, set[str]]:
        """By the place of each column of tags, its classes."""
        common = np.unique(self.codes[:: len(self.codes) // _PEEKED + 1])
        words = {at: self.cells(at).gather(common).drop_nulls().unique().to_list() for at in range(len(self.header))}
        parsed = {at: [parse_tag(word) for word in some] for at, some in words.items()}
        return {
            at: {name for _, name in tags} - {""}
            for at, tags in parsed.items()
            if are_tags(words[at]) or all(prefix != UNKNOWN and name != UNTYPED for prefix, name in tags)
        }

    @cached_property
    def words(self) -> pl.Series:
        """For each distinct line. They are in the second column if the first numbers them."""
        is_numbered = len(self.header) > 2 and self.cells(0).gather(self.codes[:_PEEKED]).str.contains(r"^\d+$").all()
        return self.cells(int(is_numbered))

    def has_rival(self, column: int) -> bool:
        """Whether another column might as well be the one meant: a later one, or an earlier one of like tags."""
        is_alike = self.classes.get(column - 1, set()) & self.classes.get(column, set())
        return column < len(self.header) - 1 or bool(is_alike and not self.cells(column).equals(self.cells(column - 1)))

    def find(self, name: str, where: str) -> int:
        if name not in self.header:
            raise RefusedError(f"{where}: {self.names[0]} has no column '{name}'. It has {listed(self.header, 12)}.")
        return self.header.index(name)

    def tags(self, column: int, known: Sequence[str]) -> pl.Series:
        """A list for each sentence. Words that are no tags are refused, unless the config knows them."""
        tags = factorize(self.cells(column).fill_null(""), len(self.fields))
        codes, names = tags.codes[self.codes], pl.Series(tags.values, dtype=pl.String)
        is_stray = np.array([parse_tag(name)[0] == UNKNOWN and name not in known for name in names])
        if len(strays := np.flatnonzero(is_stray[codes])):
            raise RefusedError(
                f"{self.locate(strays[0])}: {listed([names[int(codes[strays[0]])]])} in {self.header[column]} is no "
                "tag. Tags look like O, B-PER and I-PER. `target` and `prediction` choose other columns."
            )
        return as_lists(names.cast(pl.Enum(names)).gather(codes), self.lengths)

    def require_same_tokens(self, truth: "Conll") -> None:
        shared = min(len(self.lengths), len(truth.lengths))
        if len(unequal := np.flatnonzero(self.lengths[:shared] != truth.lengths[:shared])):
            first, ours, theirs = self.lengths[: unequal[0]].sum(), self.lengths[unequal[0]], truth.lengths[unequal[0]]
            raise RefusedError(
                f"{self.locate(first)}: this sentence has {counted(ours, 'token')}, but the one at "
                f"{truth.locate(first)} has {theirs:,}. Both files must have the same sentences and tokens."
            )
        if len(self.lengths) != len(truth.lengths):
            place = max(self, truth, key=lambda one: len(one.lengths)).locate(self.lengths[:shared].sum())
            raise RefusedError(
                f"{self.names[0]} has {counted(len(self.lengths), 'sentence')}, but {truth.names[0]} has "
                f"{len(truth.lengths):,}. The first without a partner is at {place}."
            )
        if 0 not in self.classes and 0 not in truth.classes:
            some = slice(None, None, len(self.codes) // _PEEKED + 1)
            words = [one.words.gather(one.codes[some]).str.to_lowercase() for one in (self, truth)]
            if 2 * len(other := words[0].ne_missing(words[1]).arg_true()) > len(words[0]):
                raise RefusedError(
                    f"{self.locate(other[0] * some.step)}: this token and most others differ from those of "
                    f"{truth.names[0]}. Both files must have the same sentences in the same order."
                )


def _lines(file: File, read: ReadOptions, hold: Callable[[int], None]) -> pl.Series:
    """With an empty one at the end."""
    blocks = []
    with open_text(file, read) as text:
        for block in iter(text.block, ""):
            hold(2 * len(block) + _BYTES_A_LINE * block.count("\n"))
            blocks.append(block.removesuffix("\n"))
    return pl.Series([*blocks, ""]).str.split("\n").explode()


def sentence_table(sources: Sources) -> UnitTable | None:
    """The truth is the last column of tags. If a model is in the same file it is the one before, as in conlleval."""
    spec, files = sources.dataset, sources.files()
    if not files:
        return None
    may_be_conll = _is_text(files[0], spec.read) or ".tsv" in files[0].path.suffixes
    if not (is_conll(files[0], spec.read) or (spec.task and not spec.target_spec and may_be_conll)):
        return None
    truth, known = Conll.read(files, spec.read, sources), [*spec.labels, *map(str, range(len(spec.classes or ())))]
    opened, chosen = {files[0].location: truth}, {}
    for name, model in sources.models.items():
        own = sources.files(name) if model.path else files if model.prediction else []
        if own and (own[0].location in opened or is_conll(own[0], model.read) or not model.prediction):
            if (file := opened.get(own[0].location)) is None:
                file = opened[own[0].location] = Conll.read(own, model.read, sources)
                file.require_same_tokens(truth)
            named = model.prediction and file.find(model.prediction, sources.where("prediction", model=name))
            chosen[name] = file, max(file.classes, default=len(file.header) - 1) if named is None else int(named)
    target = _true_column(sources, truth, [column for file, column in chosen.values() if file is truth])
    columns, models = {_TRUTH: truth.tags(target, known)}, dict(sources.models)
    for name, (file, column) in chosen.items():
        columns[f"{_TRUTH} of {name}"] = tags = file.tags(column, known)
        if not models[name].prediction and file is not truth and file.has_rival(column):
            _refuse_copy(tags, columns[_TRUTH], file, column, sources.where(model=name))
        models[name] = models[name].with_keys(path=None, read=None, prediction=f"{_TRUTH} of {name}")
    report, asks = sources.config.report, any(model.function for model in models.values())
    if has_text := 0 not in truth.classes and (asks or report.shows(_TEXT)):
        columns[_TEXT] = as_lists(truth.words.gather(truth.codes), truth.lengths)
    if len(files) > 1:
        firsts = truth.lines[truth.lengths.cumsum() - truth.lengths]
        place = truth.file_starts.searchsorted(firsts, "right") - 1
        columns["file"] = pl.Series([file.path.name for file in files]).gather(place)
    dataset = spec.with_keys(target=_TRUTH, read=None, text=_TEXT if has_text else None)
    return UnitTable(pl.DataFrame(columns), dataset, models)


def _refuse_copy(tags: pl.Series, true: pl.Series, file: Conll, column: int, where: str) -> None:
    """A model's file often repeats the truth, which would score a perfect F1."""
    if tags.cast(pl.List(pl.String)).equals(true.cast(pl.List(pl.String))):
        raise RefusedError(
            f"{where}: {file.header[column]} of {file.names[0]} repeats the truth. Name the column of the model's "
            f"tags, as in {setting('prediction', file.header[-1 if column < len(file.header) - 1 else column - 1])}."
        )


def _true_column(sources: Sources, truth: Conll, predicted: Sequence[int]) -> int:
    where, target = sources.where("target"), sources.dataset.target
    free = [at for at in truth.classes or [len(truth.header) - 1] if at not in predicted]
    column = truth.find(target, where) if target else free[-1] if free else predicted[0]
    if column in predicted:
        raise RefusedError(
            f"{where}: {truth.header[column]} of {truth.names[0]} would be both the truth and a prediction. Give the "
            "model a file or a column of its own."
        )
    if not target and len(free) > 1 and truth.classes[free[-2]] & truth.classes[column]:
        first, second = (setting("target", truth.header[at]) for at in free[-2:])
        raise RefusedError(f"{where}: {truth.names[0]} has two columns of like tags. Set {first} or {second}.")
    return column
