from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalreport import Batch, Finding, Floats, Model, Section, Selection, Setting, Statistic, Tallies, Units, View
from evalreport.kinds.grades.marking import marked
from evalreport.kinds.grades.scoring import RowScores, leading_scores, shown_texts, unmarked
from evalreport.report.rows import identities, rows_allowed, within
from evalreport.statistics.rows import shuffled

_SHOWN = 8
_BYTES = 40_000
_USUAL_LENGTH = (0.5, 2)


class WorstReplies(Section):
    """The replies that are furthest from their references. They often show a wrong format, and not a wrong answer."""

    name = "worst_replies"
    title = "Worst replies"
    order = 600
    kinds = ("text",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        _, scores, models = leading_scores(setting) or ("", None, [])
        for model in models:
            yield model, _Lengths()
            if scores and rows_allowed(setting):
                yield model, _Worst(_SHOWN, scores)

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if (leading := leading_scores(setting)) is None:
            return None
        (name, scores, models), found = leading, {}
        for model in models:
            replied, wanted, blank = tallies.of(model, _Lengths()).tolist()
            found[model.name] = {"length": round(replied / wanted, 3) if wanted else None, "blank": int(blank)}
            if rows_allowed(setting):
                shown = _examples(tallies.of(model, _Worst(_SHOWN, scores)).rows, model, scores, setting)
                found[model.name]["rows"] = within(_BYTES // len(models), shown, least=2)
        return {"metric": name, "models": found}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}

    def findings(self, view: View, data: Any) -> Iterable[Finding]:
        for model, entry in view.detailed(data["models"]):
            if (length := entry["length"]) and not _USUAL_LENGTH[0] <= length <= _USUAL_LENGTH[1]:
                times = f"{length:.2g}" if length < 10 else f"{length:,.0f}"
                words = f"The replies of {model.name} are {times} times as long as the references."
                hint = " If the answer is inside a longer reply, `extract` finds it." * (length > 1)
                yield Finding(label="Length", words=words + hint, model=model.name)
                return


@dataclass(frozen=True)
class _Lengths(Statistic[Floats]):
    """The characters of the replies and of their mean references, and the number of blank replies."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        units = Units(batch, model)
        wanted = units.once_for_all_models(
            "lengths", lambda: units.truth.list.eval(pl.element().str.len_chars()).list.mean()
        )
        answered = units.prediction.str.contains(r"\S").fill_null(False)
        replied = units.prediction.str.len_chars().cast(pl.Int64)
        return np.array([replied.filter(answered).sum(), wanted.filter(answered).sum(), (~answered).sum()], float)


@dataclass(frozen=True)
class _Worst(Selection):
    scores: RowScores

    def priority(self, batch: Batch, model: Model) -> Floats:
        metric, scores = self.scores.metric, self.scores(batch, model)
        is_flawed = scores < metric.bounds[1] - 1e-9 if metric.better == "higher" else scores > metric.bounds[0]
        return np.where(is_flawed, self.scores.sign * scores + 1e-9 * shuffled(batch), np.inf)


def _examples(rows: Batch, model: Model, scores: RowScores, setting: Setting) -> Iterator[dict[str, Any]]:
    if not len(rows):
        return
    for name, score, texts in zip(
        identities(rows, setting), scores(rows, model), shown_texts(rows, model, setting), strict=True
    ):
        shown = unmarked(texts)
        if "Reference" in list(texts)[-2:-1]:
            shown[-2:] = zip(list(texts)[-2:], marked(*list(texts.values())[-2:]), strict=True)
        yield {"id": name, "score": float(score), "texts": shown}
