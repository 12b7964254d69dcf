"""Which model is best on one task, whether its lead is real, and how large it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isclose

import polars as pl

from evalreport.common.phrases import capital, joined
from evalreport.gates.outcome import broken_gates
from evalreport.report import formats
from evalreport.report.findings.of_tables import beats_baseline
from evalreport.report.view import View, sign
from evalreport.results.digits import format_pair
from evalreport.results.records import Definition, Finding, Verdict
from evalreport.results.tables import TableRow

_FAILS = ", but it fails a gate"


@dataclass(frozen=True)
class Answer:
    question: str
    short: str
    words: str
    evidence: str
    """The name of the section that shows it."""
    tone: str = ""


@dataclass(frozen=True)
class Reading:
    """A verdict as the page tells it."""

    headline: str
    answers: Sequence[Answer] = ()
    metric: Definition | None = None
    winner: str | None = None
    """The model that is ahead of every other beyond noise, if one is."""
    lead: str = ""
    """By how much."""
    but: str = ""
    """The end of the headline, where a finding bears on the winner."""


def read_verdict(view: View, findings: Sequence[Finding]) -> Reading:
    """`findings` are the task's own, ranked. The first that bears on the best model ends the headline."""
    verdict, metric = view.verdict, view.ranking_metric
    if verdict is None or metric is None:
        return Reading(verdict.headline if verdict else "No model could be ranked.")
    best = view.overall[verdict.ranking[0], metric.name]
    # In a tie, "it" would refer to no one.
    bearing = [one for one in findings if one.clause and one.model in (None, None if verdict.tied else best["model"])]
    if len(verdict.ranking) > 1:
        reading = _Contest(view, verdict, metric, bearing).reading()
    else:
        ending = _ending(view, best["model"], bearing)
        headline = f"{best['model']} scores {formats.value(best)} on {metric.title}{ending}."
        reading = Reading(headline, list(_alone(view, metric, best)), metric, but=ending)
    answers = [replace(one, words=view.readable(one.words)) for one in reading.answers]
    return replace(reading, headline=view.readable(reading.headline), answers=answers)


def overall_headline(views: Sequence[View], readings: Sequence[Reading]) -> str:
    """For a report with several datasets."""
    if len({view.task.dataset for view in views}) < len(views):
        return f"{capital(views[0].task.kind)} on {views[0].task.dataset}: {readings[0].headline}"
    return views[0].readable(_across_datasets(views, readings))


def _across_datasets(views: Sequence[View], readings: Sequence[Reading]) -> str:
    everywhere = "both datasets" if len(views) == 2 else f"all {len(views):,} datasets"
    doubts = sorted((one.but for one in readings if one.but.startswith(", but")), key=lambda one: one != _FAILS)
    but = next(iter(doubts), "")
    if len({model.name for view in views for model in view.task.models}) == 1:
        name = views[0].task.models[0].name
        if len(titles := {one.metric.title for one in readings if one.metric}) != 1:
            return f"{name} was evaluated on {everywhere}{but}."
        rows = [view.overall[name, view.ranking_metric.name] for view in views if view.ranking_metric]
        scores = [f"{formats.value(row)} on {row['dataset']}" for row in rows]
        return f"The {titles.pop()} of {name} is {joined(scores, 4)}{but}."
    wins: dict[str, list[str]] = {}
    for view, reading in zip(views, readings, strict=True):
        if reading.winner:
            wins.setdefault(reading.winner, []).append(view.task.dataset)
    if len(wins) != 1:
        return "The best model depends on the dataset." if wins else "No model is clearly best on any dataset."
    ((winner, datasets),) = wins.items()
    but = _FAILS if any(_fails_a_gate(view, winner) for view in views) else but
    if len(datasets) == len(views):
        return f"{winner} is the best model on {everywhere}{but}."
    return f"{winner} is the best model on {joined(datasets, 3)}{but}. Elsewhere there is no clear winner."


class _Contest:
    """A verdict on several models."""

    def __init__(self, view: View, verdict: Verdict, metric: Definition, bearing: Sequence[Finding]) -> None:
        self.view, self.verdict, self.metric, self.bearing = view, verdict, metric, bearing
        self.leader = verdict.ranking[0]
        self.rival = (verdict.tied or verdict.ranking[1:])[0]  # the one that comes nearest to it
        self.best = view.overall[self.leader, metric.name]

    def reading(self) -> Reading:
        level = [one for one in self.verdict.ranking if self._gap(one) == 0]
        is_real = not self.verdict.tied and all(self._lead(one)["p"] is not None for one in self.verdict.ranking[1:])
        ending = _ending(self.view, self.leader, self.bearing)
        if is_real:
            headline = f"{self.leader} is the best model{ending}."
        elif self.verdict.tied or level[1:]:
            close = joined([self.leader, *self.verdict.tied] if self.verdict.tied else level, most=3)
            ending = _ending(self.view, None, [one for one in self.bearing if one.model is None])
            headline = f"There is no clear winner: {close} are too close to call."
            headline = f"On {self.metric.title}, {close} are too close to call{ending}." if ending else headline
        else:
            headline = f"{self.leader} ranks first{ending or ', but its lead could not be tested'}."
        answers = [self._score(), self._reality(is_real), *([self._size()] if self._gap(self.rival) else [])]
        lead = formats.gap(self._lead(self.rival))
        return Reading(headline, answers, self.metric, self.leader if is_real else None, lead, ending * is_real)

    def _gap(self, rival: str) -> float:
        ours, theirs = self.best["value"], self.view.overall[rival, self.metric.name]["value"]
        return 0 if isclose(ours, theirs, rel_tol=1e-12) else abs(ours - theirs)

    def _lead(self, rival: str) -> TableRow:
        """The lead over a rival, with its interval if it was tested. A positive end is in the leader's favour."""
        row = self.view.difference(self.leader, rival, self.metric.name)
        if row is None or row["p"] is None:
            return {"value": self._gap(rival), "low": None, "high": None, "p": None}
        low, high = sorted(sign(self.metric) * row[end] for end in ("low", "high"))
        return {"value": self._gap(rival), "low": low, "high": high, "p": row["p"]}

    def _score(self) -> Answer:
        other = self.view.overall[self.rival, self.metric.name]
        ours, theirs = formats.value(self.best), formats.value(other)
        if ours == theirs and self._gap(self.rival):
            ours, theirs = format_pair(self.best["value"], other["value"])
        words = f"{self.leader} scores {ours}, and {self.rival} scores {theirs}."
        return Answer(f"Best {self.metric.title}", ours, words, "leaderboard")

    def _reality(self, is_real: bool) -> Answer:
        task, lead = self.view.task, self._lead(self.rival)
        rows, short, tone = self.view.counted(task.labelled_rows or task.rows), "Too close to call", "warn"
        if not lead["value"]:
            short, words, tone = "There is none", f"These {rows} do not tell them apart.", ""
        elif is_real and self.verdict.survives_tuning is False:
            short = "Only at these thresholds"
            words = "It is not luck, but it is no longer clear once both models get their best thresholds."
        elif is_real:
            short, words, tone = "Yes", f"On {rows}, luck is unlikely to give a lead this large.", "good"
        elif not self.verdict.tied and self.bearing:
            agree = all(one.severity == "note" for one in self.bearing)
            clauses = [one.clause for one in self.bearing if agree or one.severity != "note"]
            words = f"The lead has no interval, {'but' if agree else 'and'} {joined(clauses[:3])}."
            short, tone = ("Yes", "good") if agree else ("No", "warn")
            return Answer("Do other checks agree?", short, words, self.bearing[0].section, tone)
        elif not self.verdict.tied:
            short, words = "Unknown", "It could not be tested, so it may be luck."
        elif lead["low"] <= 0:
            words = f"On {rows}, luck alone could give a lead this large."
        elif lead["p"] <= 1 - (self.view.results.provenance.level or 1):
            words = f"Among {len(self.verdict.ranking):,} models, one can get this far ahead by luck."
        else:
            words = f"The two differ on too few {task.units} to rule luck out."
        return Answer("Is the lead real?", short, words, "comparisons", tone)

    def _size(self) -> Answer:
        lead = self._lead(self.rival)
        if lead["low"] is None or isclose(lead["low"], lead["high"], abs_tol=1e-9 * abs(self.best["value"])):
            words = f"That is the gap to {self.rival} on these {self.view.task.units}."
        else:
            low, high = (formats.value_like(abs(lead[end]), lead) for end in ("low", "high"))
            span = f"{low} to {high} ahead of" if lead["low"] >= 0 else f"from {low} behind to {high} ahead of"
            words = f"{self.leader} is probably {span} {self.rival}."
            if lead["low"] > 0 and self.verdict.tied:
                words = f"Its interval, {low} to {high}, does not allow for that, so the lead may be zero."
        reference = self.verdict.reference
        if reference in self.verdict.ranking[1:] and reference != self.rival and self._lead(reference)["p"] is not None:
            doubt = ", which may be luck" * (reference in self.verdict.tied)
            words += f" {self.leader} leads {reference}, the reference, by {formats.gap(self._lead(reference))}{doubt}."
        return Answer("How large is it?", formats.gap(lead) + self._share(lead["value"]), words, "comparisons")

    def _share(self, gap: float) -> str:
        """An error in the target's units means little without something to measure it by."""
        theirs = self.view.overall[self.rival, self.metric.name]["value"]
        if self.metric.better != "lower" or self.metric.lowest != 0 or not gap:
            return ""
        return f" ({formats.percent(gap / theirs)} lower)"


def _fails_a_gate(view: View, model: str) -> bool:
    broken = broken_gates(view.results).filter(pl.col("severity") != "warn", dataset=view.task.dataset, model=model)
    return not broken.is_empty()


def _ending(view: View, model: str | None, bearing: Sequence[Finding]) -> str:
    """What must be said in the same breath as a model's name."""
    if model and _fails_a_gate(view, model):
        return _FAILS
    if bearing and bearing[0].severity != "note":
        return f", but {bearing[0].clause}"
    return f": {' and '.join(one.clause for one in bearing[:2])}" if bearing else ""


def _range(row: TableRow) -> str:
    if row["low"] is None:
        return "It has no interval, so other data may give another value."
    low, high = (formats.value_like(row[end], row) for end in ("low", "high"))
    return f"Allowing for luck, it is probably between {low} and {high}."


def _alone(view: View, metric: Definition, row: TableRow) -> Iterator[Answer]:
    """The answers about a model without rivals."""
    yield Answer(f"Its {metric.title}", formats.value(row), _range(row), "leaderboard")
    if (beats := beats_baseline(view, metric, row)) is not None:
        short, tone = ("Yes", "good") if beats[1] else ("Not clearly", "warn") if beats[0] else ("No", "bad")
        baseline = view.majority[metric.name]
        who = f"The {view.baseline_name}" if baseline["class"] is None else f"Always answering “{baseline['class']}”"
        words = f"{who} scores {formats.value_like(baseline['value'], row)}."
        yield Answer("Better than no model?", short, words, "leaderboard", tone)
    if (timeline := view.task.timeline) and (late := view.latest(row["model"], metric.name)):
        words = f"That is in {timeline.name_of(late['slice'])}, the newest {timeline.every} that can be judged."
        yield Answer("And lately?", formats.value(late), f"{words} {_range(late)}", "timeline")
