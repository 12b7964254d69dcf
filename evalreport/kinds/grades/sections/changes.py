from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import polars as pl

from evalreport import (
    Batch,
    Floats,
    Ints,
    Model,
    Section,
    Selection,
    Setting,
    Statistic,
    Tallies,
    View,
    counted,
)
from evalreport.kinds.grades.marking import marked, plain
from evalreport.kinds.grades.problems import ByProblem
from evalreport.kinds.grades.scoring import RowScores, leading_scores, shown_texts
from evalreport.report.rows import identities, rows_allowed, within
from evalreport.statistics.rows import shuffled

_SHOWN_EACH_WAY = 5
_CANDIDATES_AMONG_SAMPLES = 100
_BYTES = 80_000
_ROUNDING = 1e-9


class WhatChanged(Section):
    """Two models with one score can still fail on different questions. These are the ones on which they differ."""

    name = "changes"
    title = "Where models differ"
    order = 250
    kinds = ("text", "grades")
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        for pair in _pairs(setting):
            if pair.has_samples:
                yield from ((model, ByProblem(pair.scores)) for model in (pair.model, pair.other))
            else:
                yield pair.model, _Counts(pair)
            if rows_allowed(setting):
                yield pair.model, pair.largest

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        pairs, found = _pairs(setting), []
        for pair in pairs:
            problems = _problems(pair, tallies) if pair.has_samples else None
            if problems is None:
                counts = tallies.of(pair.model, _Counts(pair))
            else:
                counts = _counted(problems["ours"].to_numpy(), problems["theirs"].to_numpy(), pair.scores.sign)
            entry = dict(zip(("worse", "same", "better", "graded"), counts.tolist(), strict=True))
            if rows_allowed(setting):
                shown = _examples(pair, tallies.of(pair.model, pair.largest).rows, problems, setting)
                entry["rows"] = within(_BYTES // len(pairs), shown, least=2)
            found += [{"model": pair.model.name, "other": pair.other.name, **entry}] * bool(counts[:3].any())
        return {"metric": pairs[0].metric, "samples": pairs[0].has_samples, "pairs": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        def nouns(number: int) -> str:
            return counted(number, "problem") if data["samples"] else view.counted(number)

        return {"pairs": view.pairs(data["pairs"]), "nouns": nouns}


@dataclass(frozen=True)
class _Pair:
    metric: str
    scores: RowScores
    names: tuple[str, str]
    has_samples: bool
    """Whether a problem has several rows, so that its mean is compared."""
    model: Model = field(compare=False)
    other: Model = field(compare=False)

    def both(self, batch: Batch) -> tuple[Floats, Floats]:
        return self.scores(batch, self.model), self.scores(batch, self.other)

    @property
    def largest(self) -> "_Largest":
        return _Largest(_CANDIDATES_AMONG_SAMPLES if self.has_samples else _SHOWN_EACH_WAY, self)


def _pairs(setting: Setting) -> list[_Pair]:
    if (leading := leading_scores(setting)) is None:
        return []
    (name, scores, models), task = leading, setting.task
    has_samples = task.id is not None and task.group == task.id
    return [
        _Pair(name, scores, (one.name, other.name), has_samples, one, other) for one, other in setting.pairs(models)
    ]


def _counted(ours: Floats, theirs: Floats, sign: int) -> Ints:
    """The units that are worse, the same and better, and how many scores are neither 0 nor 1."""
    gain, both = sign * (ours - theirs), np.concatenate([ours, theirs])
    marks = gain < -_ROUNDING, np.abs(gain) <= _ROUNDING, gain > _ROUNDING, np.abs(both * (both - 1)) > 0
    return np.array([np.count_nonzero(one) for one in marks])


@dataclass(frozen=True)
class _Counts(Statistic[Ints]):
    pair: _Pair

    def tally(self, batch: Batch, model: Model, survey: None) -> Ints:
        counts = slice(None) if batch.weight is None else batch.weight > 0
        ours, theirs = self.pair.both(batch)
        return _counted(ours[counts], theirs[counts], self.pair.scores.sign)


@dataclass(frozen=True)
class _Largest(Selection):
    pair: _Pair

    def priority(self, batch: Batch, model: Model) -> Floats:
        size = np.abs(np.subtract(*self.pair.both(batch)))
        return np.where(size > _ROUNDING, _ROUNDING * shuffled(batch) - size, np.inf)

    def strata(self, batch: Batch, model: Model) -> Ints:
        return np.greater(*self.pair.both(batch)).astype(np.int64)


def _problems(pair: _Pair, tallies: Tallies) -> pl.DataFrame:
    ours, theirs = (
        tallies.of(model, ByProblem(pair.scores)).table.select("id", (pl.col("total") / pl.col("samples")).alias(name))
        for name, model in (("ours", pair.model), ("theirs", pair.other))
    )
    return ours.join(theirs, on="id")


def _examples(pair: _Pair, rows: Batch, problems: pl.DataFrame | None, setting: Setting) -> Iterator[dict[str, Any]]:
    """The largest changes of either sort take turns. A problem is shown by a sample that went the same way."""
    if not len(rows):
        return
    ours, theirs = pair.both(rows)
    table = pl.DataFrame({"id": rows.row_hash, "up": ours > theirs, "ours": ours, "theirs": theirs}).with_row_index()
    gain = pl.col("ours") - pl.col("theirs")
    if problems is not None:
        table = table.drop("ours", "theirs").join(problems, on="id", maintain_order="left")
        table = table.filter(pl.col("up") == (gain > 0), gain.abs() > _ROUNDING).unique(
            "id", keep="first", maintain_order=True
        )
    table = table.sort(-gain.abs(), maintain_order=True)
    sorts = (table.filter(up=up).head(_SHOWN_EACH_WAY).rows(named=True) for up in (True, False))
    names, texts = (
        identities(rows, setting),
        [list(shown_texts(rows, one, setting)) for one in (pair.model, pair.other)],
    )
    for row in filter(None, chain(*zip_longest(*sorts))):
        own, other = (one[row["index"]] for one in texts)
        differing = [heading for heading in own if heading in other and own[heading] != other[heading]]
        yield {
            "id": names[row["index"]],
            "better": row["up"] == (pair.scores.sign > 0),
            "scores": [row["ours"], row["theirs"]],
            "shared": [(heading, plain(text)) for heading, text in own.items() if other.get(heading) == text],
            "own": [(heading, marked(own[heading], other[heading])) for heading in differing],
        }
