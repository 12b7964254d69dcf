"""Which model is best on one task, whether its lead is real, and how large it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isclose

import polars as pl

from evalreport.common.metric_titles import capital
from evalreport.common.phrases import counted, joined
from evalreport.gates.outcome import broken_gates
from evalreport.report import formats
from evalreport.report.view import View
from evalreport.results.digits import format_pair
from evalreport.results.records import Definition, Verdict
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
    """The end of the headline, where something spoils the win."""


def read_verdict(view: View) -> Reading:
    verdict = view.verdict
    if verdict is None or not verdict.ranking:
        return Reading(verdict.headline if verdict else "No model could be ranked.")
    metric = next(one for one in view.definitions if one.name == verdict.metric)
    best = view.overall[verdict.ranking[0], metric.name]
    if len(verdict.ranking) > 1:
        return _Contest(view, verdict, metric, best).reading()
    headline = f"{best['model']} scores {formats.value(best)} on {metric.title}{_but(view, metric, best)}."
    return Reading(headline, [*_alone(view, metric, best), *_lately(view, metric, best)], metric)


def overall_headline(views: Sequence[View], readings: Sequence[Reading]) -> str:
    """For a report with several datasets."""
    everywhere = "both datasets" if len(views) == 2 else f"all {len(views):,} datasets"
    ranked = [(view, view.verdict, one.metric) for view, one in zip(views, readings, strict=True)]
    if len({view.task.dataset for view in views}) < len(views):
        return f"{capital(views[0].task.kind)} on {views[0].task.dataset}: {readings[0].headline}"
    if len({model.name for view in views for model in view.task.models}) == 1:
        scores = [
            (metric.title, f"{formats.value(view.overall[verdict.ranking[0], metric.name])} on {view.task.dataset}")
            for view, verdict, metric in ranked
            if verdict and metric
        ]
        if len({title for title, _ in scores}) != 1:
            return f"{views[0].task.models[0].name} was evaluated on {everywhere}."
        return f"The {scores[0][0]} of {views[0].task.models[0].name} is {joined([one for _, one in scores], 4)}."
    wins: dict[str, list[str]] = {}
    for view, reading in zip(views, readings, strict=True):
        if reading.winner:
            wins.setdefault(reading.winner, []).append(view.task.dataset)
    if len(wins) != 1:
        return "The best model depends on the dataset." if wins else "No model is clearly best on any dataset."
    ((winner, datasets),) = wins.items()
    but = next((one.but for one in readings if one.winner and one.but), "")
    but = _FAILS if any(_fails_a_gate(view, winner) for view in views) else but
    if len(datasets) == len(views):
        return f"{winner} is the best model on {everywhere}{but}."
    return f"{winner} is the best model on {joined(datasets, 3)}{but}. Elsewhere there is no clear winner."


def beats_baseline(view: View, metric: Definition, row: TableRow) -> tuple[bool, bool] | None:
    """Whether the value is better than the baseline's, and whether all of its interval is. None without a baseline."""
    if (baseline := view.majority.get(metric.name, {}).get("value")) is None:
        return None
    sign = _sign(metric)
    worst = row["value"] if row["low"] is None else row["low" if sign > 0 else "high"]
    ahead, clearly = (sign * (one - baseline) > 0 and not isclose(one, baseline) for one in (row["value"], worst))
    return ahead, ahead and clearly


@dataclass(frozen=True)
class _Contest:
    view: View
    verdict: Verdict
    metric: Definition
    best: TableRow

    @property
    def leader(self) -> str:
        return self.verdict.ranking[0]

    @property
    def rival(self) -> str:
        """The one that comes nearest to it."""
        return (self.verdict.tied or self.verdict.ranking[1:])[0]

    def reading(self) -> Reading:
        leads, level = self._leads(), [one for one in self.verdict.ranking if self._gap(one) == 0]
        is_real = not self.verdict.tied and len(leads) == len(self.verdict.ranking) - 1
        but = _but(self.view, self.metric, self.best)
        if is_real:
            but = but or ", but perhaps only because of its threshold" * (self.verdict.survives_tuning is False)
            headline = f"{self.leader} is the best model{but}."
        elif self.verdict.tied or level[1:]:
            close = joined([self.leader, *self.verdict.tied] if self.verdict.tied else level, most=3)
            headline = f"There is no clear winner: {close} are too close to call."
        else:
            headline = f"{self.leader} ranks first{but or ', but its lead could not be tested'}."
        answers = [self._score(), self._reality(leads, is_real), self._size(leads)]
        return Reading(headline, answers, self.metric, self.leader if is_real else None, answers[-1].short, but)

    def _gap(self, rival: str) -> float:
        ours, theirs = self.best["value"], self.view.overall[rival, self.metric.name]["value"]
        return 0 if isclose(ours, theirs, rel_tol=1e-12) else abs(ours - theirs)

    def _leads(self) -> dict[str, TableRow]:
        """By rival, the lead over it, where that was tested. A positive end is in the leader's favour."""
        found = self.view.own(self.view.results.comparisons).filter(
            pl.col("class").is_null(), pl.col("slice").is_null(), pl.col("p").is_not_null(), metric=self.metric.name
        )
        leads = {}
        for row in found.iter_rows(named=True):
            if self.leader in (row["model"], row["reference"]):
                rival, turn = (row["reference"], 1) if row["model"] == self.leader else (row["model"], -1)
                low, high = sorted(turn * _sign(self.metric) * row[end] for end in ("low", "high"))
                leads[rival] = {"value": self._gap(rival), "low": low, "high": high}
        return leads

    def _score(self) -> Answer:
        other = self.view.overall[self.rival, self.metric.name]
        ours, theirs = formats.value(self.best), formats.value(other)
        if ours == theirs and self._gap(self.rival):
            ours, theirs = format_pair(self.best["value"], other["value"])
        words = f"{self.leader} scores {ours}, and {self.rival} scores {theirs}."
        return Answer(f"Best {self.metric.title}", ours, words, "leaderboard")

    def _reality(self, leads: dict[str, TableRow], is_real: bool) -> Answer:
        rows = counted(self.view.task.labelled_rows or self.view.task.rows)
        if not self._gap(self.rival):
            short, words, tone = "There is none", f"These {rows} do not tell them apart.", ""
        elif is_real and self.verdict.survives_tuning is False:
            short, tone = "Only at these thresholds", "warn"
            words = "It is not luck, but it is no longer clear once both models get their best thresholds."
        elif is_real:
            short, words, tone = "Yes", f"On {rows}, luck is unlikely to give a lead this large.", "good"
        elif not self.verdict.tied:
            short, words, tone = "Unknown", "It could not be tested, so it may be luck.", "warn"
        elif leads[self.rival]["low"] > 0:
            short, tone = "Too close to call", "warn"
            words = f"Among {len(self.verdict.ranking):,} models, one can get this far ahead by luck."
        else:
            short, words, tone = "Too close to call", f"On {rows}, luck alone could give a lead this large.", "warn"
        return Answer("Is the lead real?", short, words, "comparisons", tone)

    def _size(self, leads: dict[str, TableRow]) -> Answer:
        lead = leads.get(self.rival) or {"value": self._gap(self.rival), "low": None, "high": None}
        if lead["low"] is None or isclose(lead["low"], lead["high"], abs_tol=1e-9 * abs(self.best["value"])):
            words = f"That is the gap to {self.rival} on these rows."
        else:
            low, high = (formats.value_like(abs(lead[end]), lead) for end in ("low", "high"))
            span = f"{low} to {high} ahead of" if lead["low"] >= 0 else f"from {low} behind to {high} ahead of"
            words = f"{self.leader} is probably {span} {self.rival}."
        reference = self.verdict.reference
        if reference in leads and reference != self.rival:
            doubt = ", which may be luck" * (reference in self.verdict.tied)
            words += f" It leads {reference}, the reference, by {formats.value(leads[reference])}{doubt}."
        return Answer("How large is it?", formats.value(lead) + self._share(lead["value"]), words, "comparisons")

    def _share(self, gap: float) -> str:
        """An error in the target's units means little without something to measure it by."""
        theirs = self.view.overall[self.rival, self.metric.name]["value"]
        if self.metric.better != "lower" or self.metric.lowest != 0 or not gap:
            return ""
        return f" ({formats.percent(gap / theirs)} lower)"


def _sign(metric: Definition) -> int:
    return 1 if metric.better == "higher" else -1


def _fails_a_gate(view: View, model: str) -> bool:
    broken = broken_gates(view.results).filter(pl.col("severity") != "warn", dataset=view.task.dataset, model=model)
    return not broken.is_empty()


def _but(view: View, metric: Definition, best: TableRow) -> str:
    """What must be said in the same breath as a model's name."""
    if _fails_a_gate(view, best["model"]):
        return _FAILS
    ahead, clearly = beats_baseline(view, metric, best) or (True, True)
    return (
        "" if clearly else f", but it is {'not clearly' if ahead else 'no'} better than the {view.kind.baseline_name}"
    )


def _range(row: TableRow) -> str:
    if row["low"] is None:
        return "It has no interval, so other rows may give another value."
    low, high = (formats.value_like(row[end], row) for end in ("low", "high"))
    return f"Allowing for luck, it is probably between {low} and {high}."


def _alone(view: View, metric: Definition, row: TableRow) -> Iterator[Answer]:
    yield Answer(f"Its {metric.title}", formats.value(row), _range(row), "leaderboard")
    if (beats := beats_baseline(view, metric, row)) is not None:
        short, tone = ("Yes", "good") if beats[1] else ("Not clearly", "warn") if beats[0] else ("No", "bad")
        baseline = view.majority[metric.name]
        who = (
            f"The {view.kind.baseline_name}" if baseline["class"] is None else f"Always answering “{baseline['class']}”"
        )
        words = f"{who} scores {formats.value_like(baseline['value'], row)}."
        yield Answer("Better than no model?", short, words, "leaderboard", tone)


def _lately(view: View, metric: Definition, best: TableRow) -> Iterator[Answer]:
    if timeline := view.task.timeline:
        rows = view.metrics.filter(pl.col("class").is_null(), ~pl.col("small"), model=best["model"], metric=metric.name)
        by_period = {row["slice"]: row for row in rows.drop_nulls("value").iter_rows(named=True)}
        if row := next((by_period[label] for label in reversed(timeline.periods) if label in by_period), None):
            words = f"That is in {timeline.name_of(row['slice'])}, the newest {timeline.every} that can be judged."
            yield Answer("And lately?", formats.value(row), f"{words} {_range(row)}", "timeline")
