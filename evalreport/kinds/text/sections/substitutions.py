from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from evalreport import Batch, Finding, Model, RandomRows, Section, Setting, Statistic, Tallies, Units, View
from evalreport.core.task import FEWEST_ROWS
from evalreport.kinds.text.metrics.error_rates import WordErrorRate
from evalreport.report import formats
from evalreport.report.rows import rows_allowed
from evalreport.report.view import DETAILED_MODELS

SORTS = {"replace": "substitutions", "delete": "deletions", "insert": "insertions"}
_CHARACTERS_READ = 500_000
_SHOWN = 10
_LONGEST_WORD = 40
Edit = tuple[str, str, str]
"""Its sort, the reference's word and the reply's."""


class Substitutions(Section):
    """The edits behind the word error rate. A word that keeps going wrong is often a name or a way of spelling."""

    name = "substitutions"
    title = "Commonest word errors"
    order = 300
    kinds = ("text",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(setting.task.working_models[0], _sample(setting))] if _metric(setting) else []

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if (metric := _metric(setting)) is None:
            return None
        task, config, found = setting.task, setting.config, {}
        rows = tallies.of(task.working_models[0], _sample(setting)).rows
        for model in task.working_models[:DETAILED_MODELS]:
            times, texts = _edits(metric, rows, model)
            spec = config.models.get(model.name) or config.models[model.entry]
            least = 1 if config.report.shows(task.target) and config.report.shows(spec.prediction) else FEWEST_ROWS
            common = sorted(
                (-count, edit) for edit, count in times.items() if texts[edit] >= least and rows_allowed(setting)
            )
            found[model.name] = {
                name: {
                    "total": sum(count for edit, count in times.items() if edit[0] == sort),
                    "words": [
                        [*(word[:_LONGEST_WORD] for word in edit[1:]), -count]
                        for count, edit in common
                        if edit[0] == sort
                    ][:_SHOWN],
                }
                for sort, name in SORTS.items()
            }
        return {"models": found, "texts": len(rows), "private": config.report.examples is not True}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}

    def findings(self, view: View, data: Any) -> Iterable[Finding]:
        for model, entry in view.detailed(data["models"])[:1]:
            totals = {name: entry[name]["total"] for name in SORTS.values()}
            if (total := sum(totals.values())) and view.definitions[0].builtin == WordErrorRate.name:
                shares = [f"{formats.percent(count / total)} {name}" for name, count in totals.items()]
                words = f"The word errors of {model.name} are {shares[0]}, {shares[1]} and {shares[2]}."
                yield Finding(label="Word errors", words=words, model=model.name)


def _metric(setting: Setting) -> WordErrorRate | None:
    return next((one.metric for one in setting.metrics if isinstance(one.metric, WordErrorRate)), None)


def _sample(setting: Setting) -> RandomRows:
    return RandomRows(
        max(_CHARACTERS_READ // max(setting.task.details.get("characters", 0), 50), 1), setting.config.seed
    )


def _edits(metric: WordErrorRate, rows: Batch, model: Model) -> tuple[Counter[Edit], Counter[Edit]]:
    """How often each edit is made, and in how many texts."""
    from rapidfuzz.distance import Levenshtein

    units, tokenizer = Units(rows, model), metric.tokenizer(rows.task)
    references = units.truth.explode().gather(metric.closest(units)[0])
    times, texts = Counter[Edit](), Counter[Edit]()
    for wanted, said in zip(*(tokenizer.words(one).to_list() for one in (references, units.prediction)), strict=True):
        steps: Any = Levenshtein.editops(wanted, said).as_list()
        edits = [
            (sort, "" if sort == "insert" else wanted[theirs], "" if sort == "delete" else said[ours])
            for sort, theirs, ours in steps
        ]
        times.update(edits)
        texts.update(set(edits))
    return times, texts
