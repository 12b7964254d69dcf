"""What is wrong with a run, the worst first, each with the place that shows it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from evalreport.common.metric_titles import readable
from evalreport.common.phrases import counted, joined
from evalreport.gates.outcome import broken_gates, unjudged_gates
from evalreport.report.flags import flag_messages, flagged_slices, slice_sentence
from evalreport.results.records import Verdict
from evalreport.results.results import Results

if TYPE_CHECKING:
    from evalreport.report.page import TaskPage

_MOST_SLICES = 3
_TONES = ("bad", "warn", "")
# Verdicts are saved as sentences, so these words tell their kinds apart, in runs of any age.
_NO_BETTER, _METHOD = (" does no better", " do no better"), "The verdict is corrected for"


@dataclass(frozen=True)
class Concern:
    tone: str
    label: str
    words: str
    anchor: str
    dataset: str | None = None
    """Set when the words do not name it."""


def concerns(results: Results, parts: Sequence[TaskPage]) -> list[Concern]:
    found = list(_gates(results, parts))
    told = {one.anchor for one in found}
    for part in parts:
        found += [one for one in _analyses(results, part) if one.anchor not in told]
        if verdict := part.view.verdict:
            found += [*_doubts(part, verdict), *_slices(results, part, verdict)]
    if results.warnings:
        found.append(Concern("warn", counted(len(results.warnings), "warning"), results.warnings[0], "warnings"))
    return sorted(found, key=lambda one: _TONES.index(one.tone))


def evidence(part: TaskPage, section: str) -> str:
    """The anchor of a task's section, or of its leaderboard if the page lacks that section."""
    return part.prefix + (section if any(one.name == section for one in part.sections) else "leaderboard")


def remarks(verdict: Verdict) -> list[str]:
    """The verdict's details that are neither a concern nor a note on the method."""
    details = verdict.details[
        verdict.survives_tuning is not None and bool(verdict.tied or not verdict.survives_tuning) :
    ]
    return [one for one in details if not _is_about_the_baseline(one) and not one.startswith(_METHOD)]


def all_clear(results: Results) -> str:
    """What was checked, for a run without concerns."""
    ranking = {verdict.metric for verdict in results.verdicts}
    tested = results.slices.filter(pl.col("metric").is_in(ranking), pl.col("p").is_not_null())["metric"].unique(
        maintain_order=True
    )
    checked = {
        "no gate failed": results.gates.height,
        f"no slice is clearly worse on {joined([results.metric_title(one) for one in tested], last='or')}": len(tested),
        "no analysis raised a flag": len(results.conclusions),
    }
    if said := [words for words, count in checked.items() if count]:
        return f"Nothing needs attention: {joined(said)}."
    return "Nothing was flagged, but no gate, slice or analysis was there to judge the models by."


def _is_about_the_baseline(detail: str) -> bool:
    return any(words in detail for words in _NO_BETTER)


def _gates(results: Results, parts: Sequence[TaskPage]) -> Iterator[Concern]:
    """One for each broken gate, and for each reason why gates judged nothing. An analysis is its own evidence."""
    sections = {
        (one.name, one.dataset): part.prefix + one.anchor
        for part in parts
        for one in results.conclusions
        if (one.dataset, one.kind) == (part.view.task.dataset, part.view.task.kind)
    }
    groups = [
        *broken_gates(results).partition_by("gate"),
        *unjudged_gates(results).filter("passed").partition_by("outcome"),
    ]
    for rows in groups:
        row = rows.row(0, named=True)
        tone, label = ("warn", "Gate warns") if row["severity"] == "warn" else ("bad", "Gate failed")
        tone, label = ("warn", "Gate not judged") if row["passed"] else (tone, label)
        more = f" See also {counted(len(rows) - 1, 'more check')} like it." if len(rows) > 1 else ""
        if row["key"] is None and (anchor := sections.get((row["metric"], row["dataset"]))):
            words = row["brief"].rpartition(" raised a flag. ")[2]
            yield Concern(tone, f"{label}: {readable(row['metric'])}", words + more, anchor, row["dataset"])
        else:
            yield Concern(tone, label, row["brief"] + more, "gates")


def _analyses(results: Results, part: TaskPage) -> Iterator[Concern]:
    task = part.view.task
    for one in results.conclusions:
        if (one.dataset, one.kind) != (task.dataset, task.kind):
            continue
        if flags := flag_messages(results, one):
            # What is wrong with the best model matters most.
            flags = flag_messages(results, one, part.view.models[0].name) or flags
            words = one.finding if any(flag in one.finding for flag in flags) else flags[0]
            whose = set(results.rows_of(one).filter("flagged")["model"])
            yield Concern(
                "warn" if whose & _in_play(part) else "", one.heading, words, part.prefix + one.anchor, part.label
            )
        elif one.finding.startswith("Not judged") or (
            (rows := results.rows_of(one)).height and not rows["judged"].any()
        ):
            yield Concern("", one.heading, one.finding, part.prefix + one.anchor, part.label)


def _in_play(part: TaskPage) -> set[str | None]:
    """The models that a reader may choose or already uses. None stands for the data itself."""
    view, verdict = part.view, part.view.verdict
    return {
        None,
        view.models[0].name,
        *(verdict.tied if verdict else ()),
        view.reference if view.kind.supervised else None,
    }


def _doubts(part: TaskPage, verdict: Verdict) -> Iterator[Concern]:
    if verdict.survives_tuning is False and not verdict.tied:
        yield Concern("warn", "Thresholds", verdict.details[0], evidence(part, "threshold"), part.label)
    for detail in filter(_is_about_the_baseline, verdict.details):
        # The models are named best first, so a sentence on the leader starts with it.
        is_leader = detail.startswith((f"{verdict.ranking[0]} ", f"{verdict.ranking[0]},"))
        yield Concern("warn" if is_leader else "", "Baseline", detail, evidence(part, "leaderboard"), part.label)


def _slices(results: Results, part: TaskPage, verdict: Verdict) -> Iterator[Concern]:
    rows, anchor = flagged_slices(results, verdict), evidence(part, "slices")
    for row in rows[:_MOST_SLICES]:
        yield Concern("warn", "Weak slice", slice_sentence(results, row), anchor, part.label)
    if left := len(rows[_MOST_SLICES:]):
        words = f"The {results.metric_title(verdict.metric)} has {counted(left, 'more flag')}."
        yield Concern("", "Weak slices", words, anchor, part.label)
    if not rows and (others := [results.metric_title(metric) for metric in part.view.flags]):
        words = f"Some slices are clearly worse on {joined(others, 3)}, though none on the ranking metric."
        yield Concern("", "Weak slices", words, anchor, part.label)
