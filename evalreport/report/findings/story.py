"""Gathers and ranks a run's findings. Every page, summary, alert and console line tells them from here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter

import polars as pl

from evalreport.common.errors import PluginError, RefusedError
from evalreport.common.phrases import counted, joined
from evalreport.engine.analysing.base import ANALYSES, Analysis
from evalreport.report.findings import of_tables
from evalreport.report.findings.answers import Reading, overall_headline, read_verdict
from evalreport.report.formats import readable_names
from evalreport.report.section import SECTIONS
from evalreport.report.view import View, views_of
from evalreport.results.records import Conclusion, Finding
from evalreport.results.results import Results

_SEVERITIES = ("fail", "warn", "note")
_ALWAYS_HEARD = ("chosen_thresholds", "sweeps", "tradeoffs")


@dataclass(frozen=True)
class Story:
    headline: str
    readings: Sequence[Reading]
    """The verdict on each task."""
    findings: Sequence[Finding]
    """The most important first."""

    @property
    def concerns(self) -> list[Finding]:
        return [one for one in self.findings if one.severity != "note"]

    def line(self, finding: Finding) -> str:
        """A finding as plain text."""
        where = f" on {finding.dataset}" if finding.dataset and len(self.readings) > 1 else ""
        return f"{finding.label}{where}: {finding.words}"

    def lines(self, most: int) -> list[str]:
        """The first findings, each after its sign."""
        left = len(self.findings[most:])
        told = [f"{one.sign} {self.line(one)}" for one in self.findings[:most]]
        return told + [f"The report has {counted(left, 'more finding')}."] * bool(left)


@lru_cache(maxsize=1)
def story_of(results: Results) -> Story:
    views, readable = views_of(results), readable_names(results)
    of_run = list(of_tables.of_run(results))
    found, readings = list(of_run), []
    for view in views:
        best = (None, view.models[0].name)
        own = _ranked(sorted((_placed(one, view) for one in _of_task(view)), key=lambda one: one.model not in best))
        readings.append(read_verdict(view, own))
        found += [one for one in own if not _is_told_by(of_run, one, own)]
    if warnings := results.warnings:
        found.append(Finding(counted(len(warnings), "warning"), warnings[0], "warn", section="warnings"))
    told = [replace(one, words=readable(one.words)) for one in _ranked(found)]
    return Story(readings[0].headline if len(views) == 1 else overall_headline(views, readings), readings, told)


def all_clear(results: Results) -> str:
    """What was checked, for a run without concerns."""
    ranking = {verdict.metric for verdict in results.verdicts}
    tested = results.slices.filter(pl.col("metric").is_in(ranking), pl.col("p").is_not_null())["metric"]
    titles = [results.metric_title(one) for one in tested.unique(maintain_order=True)]
    checked = {
        "no gate failed": results.gates.height,
        f"no slice is clearly worse on {joined(titles, last='or')}": len(titles),
        "no analysis raised a flag": len(results.conclusions),
    }
    if said := [words for words, count in checked.items() if count]:
        return f"Nothing needs attention: {joined(said)}."
    return "Nothing was flagged, but no gate, slice or analysis was there to judge the models by."


def analysis_of(conclusion: Conclusion) -> type[Analysis]:
    """The base class stands in for a plugin that is gone."""
    with suppress(RefusedError, PluginError):
        return ANALYSES.get(conclusion.analysis)
    return Analysis


def _of_task(view: View) -> Iterator[Finding]:
    """In the order in which equals rank. A hook that raises is reported where its section is drawn."""
    verdict, metric = view.verdict, view.ranking_metric
    caveats = list(of_tables.caveats(view, verdict, metric)) if verdict and metric else []
    yield from (one for one in caveats if one.label == "Baseline" and one.severity == "warn")
    yield from of_tables.large_changes(view)
    for conclusion in view.conclusions:
        with suppress(Exception):
            rows = view.results.rows_of(conclusion).to_dicts()
            for one in analysis_of(conclusion).findings(view, conclusion, rows):
                yield replace(one, words=one.words + _unless_gated(view, conclusion, one), section=conclusion.anchor)
    yield from (one for one in caveats if one.label == "Thresholds")
    if verdict and metric:
        yield from of_tables.weak_slices(view, verdict, metric)
    # These draw from the tables alone, so they are heard even where the config leaves their pictures out.
    unsaved: dict[str, object] = {name: {} for name in _ALWAYS_HEARD}
    for name, data in (unsaved | {one.name: one.data for one in view.sections}).items():
        with suppress(Exception):
            yield from (replace(one, section=one.section or name) for one in SECTIONS.get(name)().findings(view, data))
    if verdict and metric:
        yield from of_tables.metrics_at_odds(view, verdict, metric)
    yield from (one for one in caveats if one.severity == "note")


def _unless_gated(view: View, conclusion: Conclusion, finding: Finding) -> str:
    """Beside gates that passed, a flag must say why it failed none."""
    gates = view.results.gates
    if finding.severity != "warn" or gates.is_empty():
        return ""
    own = gates.filter(pl.col("model").eq_missing(finding.model), metric=conclusion.name, dataset=conclusion.dataset)
    if own.is_empty() or not own["passed"].all():
        return " No gate covers this flag." * own.is_empty()
    return f" This flag is not {'sure' if own['slice'].is_null().all() else 'recent or sure'} enough to fail its gate."


def _placed(finding: Finding, view: View) -> Finding:
    """Only the models that a reader may choose, or already uses, call for attention."""
    in_play = {None, view.models[0].name, *(view.verdict.tied if view.verdict else ()), *view.results.gates["model"]}
    in_play |= {view.reference} if view.kind.supervised else set()
    is_warning = finding.severity != "note" and finding.model in in_play
    return replace(finding, severity="warn" if is_warning else "note", dataset=view.label)


def _is_told_by(gates: Sequence[Finding], finding: Finding, among: Sequence[Finding]) -> bool:
    """Whether a gate on its analysis has told this very flag, or stands for the model's only one."""
    about = attrgetter("dataset", "section", "model")
    is_alone = sum(about(one) == about(finding) for one in among) == 1
    return any(about(gate) == about(finding) and (is_alone or finding.words in gate.words) for gate in gates)


def _ranked(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda one: _SEVERITIES.index(one.severity))
