"""What the commands print."""

import dataclasses
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from evalreport.cli.streams import complain, say
from evalreport.common.options import option_choices
from evalreport.common.phrases import counted, joined
from evalreport.core.task import Task
from evalreport.gates.outcome import (
    STANDING_WORDS,
    broken_gates,
    checks,
    count_checks,
    gate_standing,
    remedy,
    unjudged_gates,
)
from evalreport.metrics.base import Metric
from evalreport.report.flags import findings
from evalreport.results import Results
from evalreport.results.digits import UNDEFINED, format_interval, format_value
from evalreport.results.records import Verdict

_MOST_LINES = 20


def print_troubles(results: Results) -> None:
    lines = [f"warning: {warning}" for warning in results.warnings]
    failed = broken_gates(results)
    for gate in failed.head(_MOST_LINES).iter_rows(named=True):
        lines.append(f"{'warning' if gate['severity'] == 'warn' else 'gate failed'}: {gate['message']}")
    if len(failed) > _MOST_LINES:
        lines.append(f"The report has {counted(len(failed) - _MOST_LINES, 'more failed check')}.")
    # A check that is new or has vanished is among the warnings already.
    unjudged = unjudged_gates(results).filter("passed", ~pl.col("outcome").is_in(["new", "vanished"]))
    lines += [f"not judged: {message}" for message in unjudged["brief"].head(_MOST_LINES)]
    if "failed" in failed.filter(pl.col("earlier").is_not_null())["outcome"] and remedy(results):
        lines.append(f"hint: {remedy(results)}")
    lines += [f"error: the {one.what} '{one.name}' failed on {one.dataset}: {one.message}" for one in results.failures]
    complain(*lines)


def print_summary(results: Results, page: Path) -> None:
    lines = []
    for task, verdict in zip(results.tasks, results.verdicts, strict=True):
        positive = "" if task.positive is None else f", positive class '{task.classes[task.positive]}'"
        lines += [
            "",
            f"{task.dataset}: {counted(task.rows)}{positive}",
            *_leaderboard(results, task, verdict),
            "",
        ]
        lines += [verdict.headline, *verdict.details, *findings(results, verdict, most=3)]
    if len(results.gates):
        state = gate_standing(checks(results))
        lines += ["", f"Gates: {'failed' if state == 'failed' else STANDING_WORDS[state]}", count_checks(results)]
    say(*lines, "", f"Report: {page}")


def _leaderboard(results: Results, task: Task, verdict: Verdict) -> list[str]:
    """As many metrics as fit the terminal, the ranking one first and with its interval, then the gated ones."""
    overall = results.metrics.filter(pl.col("class").is_null(), pl.col("slice").is_null(), dataset=task.dataset)
    rows = {(row["model"], row["metric"]): row for row in overall.iter_rows(named=True)}
    models = list(dict.fromkeys([*verdict.ranking, *(model.name for model in task.models)]))[:_MOST_LINES]
    columns = [["model", *models]]
    gated = set(results.gates.filter(dataset=task.dataset)["metric"])
    metrics = sorted((metric for model, metric in rows if model == models[0]), key=lambda name: name not in gated)
    for metric in dict.fromkeys([verdict.metric, *metrics]):
        cells = []
        for model in models:
            numbers = [rows[model, metric][field] for field in ("value", "low", "high")]
            interval = format_interval(*numbers) if metric == verdict.metric else ""
            cells.append(format_value(*numbers) + (interval and f" ({interval})"))
        if len(columns) == 1 or set(cells) != {UNDEFINED}:
            columns.append([metric, *cells])
    while len(columns) > 2 and len(max(_aligned(columns), key=len)) > shutil.get_terminal_size((100, 24)).columns:
        columns.pop()
    return _aligned(columns)


def _aligned(columns: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]


def print_metrics(metrics: Iterable[type[Metric]]) -> None:
    ordered = sorted(metrics, key=lambda metric: (metric.kind or "", metric.name))
    rows = [(one.name, one.kind or "any", one.better or "", one.summary()) for one in ordered]
    say(*_aligned(list(zip(("name", "task", "better", "meaning"), *rows, strict=True))))


def print_metric(metric: type[Metric]) -> None:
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
    say(*(f"{label + ':':<11}{fact}" for label, fact in facts.items() if fact))


def _option(name: str, default: object, choices: Sequence[object]) -> str:
    among = f"{joined([str(choice) for choice in choices], last='or')}; " if len(choices) > 1 else ""
    otherwise = "required" if default is dataclasses.MISSING else "optional" if default is None else default
    return f"{name} ({among}{otherwise})"
