"""What the commands print."""

import dataclasses
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from evalreport.cli.console import complain, say
from evalreport.common.options import option_choices
from evalreport.common.phrases import counted, joined
from evalreport.gates import outcome
from evalreport.metrics.base import Metric
from evalreport.report import formats
from evalreport.report.findings.story import story_of
from evalreport.report.view import View, views_of
from evalreport.results.digits import format_estimate
from evalreport.results.results import Results

_MOST_LINES, _MOST_FINDINGS = 20, 10


def print_troubles(results: Results) -> None:
    lines = [f"warning: {warning}" for warning in results.warnings]
    failed = outcome.broken_gates(results)
    for gate in failed.head(_MOST_LINES).iter_rows(named=True):
        label = "not judged" if gate["outcome"] == "vanished" else "gate failed"
        lines.append(f"{'warning' if gate['severity'] == 'warn' else label}: {gate['message']}")
    if len(failed) > _MOST_LINES:
        lines.append(f"The report has {counted(len(failed) - _MOST_LINES, 'more failed check')}.")
    # A check that is new is among the warnings already.
    unjudged = outcome.unjudged_gates(results).filter("passed", pl.col("outcome") != "new")
    lines += [f"not judged: {message}" for message in unjudged["brief"].head(_MOST_LINES)]
    if "failed" in failed.filter(pl.col("earlier").is_not_null())["outcome"] and outcome.remedy(results):
        lines.append(f"hint: {outcome.remedy(results)}")
    lines += [f"error: the {one.what} '{one.name}' failed on {one.dataset}: {one.message}" for one in results.failures]
    complain(*lines)


def print_summary(results: Results, page: Path) -> None:
    lines, story = [], story_of(results)
    for view in views_of(results):
        positive = "" if view.positive is None else f", positive class '{view.positive}'"
        lines += ["", f"{view.label}: {view.counted(view.task.rows)}{positive}", *_leaderboard(view)]
        lines += ["", view.readable(view.verdict.headline)] if view.verdict else []
    lines += ["", story.headline, *story.lines(_MOST_FINDINGS)]
    if len(results.gates):
        state = outcome.gate_standing(outcome.checks(results))
        words = "failed" if state == "failed" else outcome.STANDING_WORDS[state]
        lines += ["", f"Gates: {words}", outcome.count_checks(results)]
    say(*lines, "", f"Report: {page}")


def _leaderboard(view: View) -> list[str]:
    """As many metrics as fit the terminal, the ranking one first and with its interval, then the gated ones."""
    models = [model.name for model in view.models[:_MOST_LINES]]
    columns = [["model", *models]]
    for metric in view.definitions:
        rows = [view.overall.get((model, metric.name), dict.fromkeys(("value", "low", "high"))) for model in models]
        if len(columns) == 1:
            columns.append([metric.name, *(format_estimate(row["value"], row["low"], row["high"]) for row in rows)])
        elif any(row["value"] is not None for row in rows):
            columns.append([metric.name, *map(formats.value, rows)])
    while len(columns) > 2 and len(max(_aligned(columns), key=len)) > shutil.get_terminal_size((100, 24)).columns:
        columns.pop()
    return _aligned(columns)


def _aligned(columns: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]


def list_metrics(metrics: Iterable[type[Metric]]) -> None:
    ordered = sorted(metrics, key=lambda metric: (metric.kind or "", metric.name))
    rows = [(one.name, one.kind or "any", one.better or "", one.summary()) for one in ordered]
    say(*_aligned(list(zip(("name", "task", "better", "meaning"), *rows, strict=True))))


def explain_metric(metric: type[Metric]) -> None:
    options = [_option(name, default, option_choices(metric, name)) for name, default in metric.defaults().items()]
    facts = {
        "Formula": metric.formula,
        "Task": metric.kind,
        "Needs": ", ".join(metric.needs),
        "Better": metric.better,
        "Range": f"{metric.bounds[0]:g} to {metric.bounds[1]:g}",
        "Undefined": f"when {metric.undefined_when}",
        "Options": ", ".join(options),
        "Synonyms": ", ".join(vars(metric).get("synonyms", ())),
    }
    say(metric.name, *textwrap.wrap(metric.summary(), 100), "")
    say(*(f"{label + ':':<11}{fact}" for label, fact in facts.items() if fact), "")


def _option(name: str, default: object, choices: Sequence[object]) -> str:
    among = f"{joined([str(choice) for choice in choices], last='or')}; " if len(choices) > 1 else ""
    otherwise = "required" if default is dataclasses.MISSING else "optional" if default is None else default
    return f"{name} ({among}{otherwise})"
