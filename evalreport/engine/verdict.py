"""Says in plain words which model is best, or that the data cannot tell."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from math import comb, isclose, isnan

import numpy as np

from evalreport.common.phrases import capital, joined
from evalreport.core.task import Task
from evalreport.engine.analysing.gaps import holm_adjusted
from evalreport.engine.tabulator import ScopeResults, Tabulator
from evalreport.feeds.kind import kind_named
from evalreport.metrics.selection import Named
from evalreport.results.digits import format_gap, format_interval, format_value
from evalreport.results.records import Verdict
from evalreport.results.tables import TableRow

_listed = partial(joined, most=3)


def give_verdict(tabulator: Tabulator, results: ScopeResults, majority: Sequence[TableRow]) -> Verdict:
    task, named, ranking = tabulator.calculator.setup.task, tabulator.ranked_by, tabulator.ranking
    metrics = tabulator.calculator.metrics
    verdict = partial(Verdict, dataset=task.dataset, kind=task.kind, ranking=ranking, reference=tabulator.reference)
    if named is None:
        headline = "No model can be ranked, since no metric with a direction has values to compare."
        if passed_over := tabulator.passed_over:
            headline = f"No model is named best: only {_listed(passed_over)} could rank them, where more clusters win."
        return verdict(metric=metrics[0].name, tied=(), headline=headline)
    values = {(row["metric"], row["model"]): row for row in results.metrics if row["class"] is None}
    leads = _leads(results, named, ranking)
    tied = _tied(leads, len(ranking), tabulator.level)
    best = values[named.name, ranking[0]]
    beaten = [rival for rival in leads if rival not in tied]
    details = [f"{ranking[0]} is better than {_listed(beaten)}."] if tied and beaten else []
    details += _caveats(tabulator, named, best, leads, results.shortages.get(best["key"]))
    baselines = {row["metric"]: row for row in majority if not isnan(row["value"])}
    for checked in metrics:
        if checked.name in baselines and (checked is named or checked.metric.flatters_majority):
            rows = [values[checked.name, model.name] for model in task.working_models]
            details += _against_majority(checked, rows, baselines[checked.name], task, strict=checked is named)
    ranked = [values[named.name, model] for model in ranking]
    headline = _headline(named.title, ranked, leads, tied, 1 - (tabulator.level or 1))
    return verdict(metric=named.name, tied=tied, headline=headline, details=tuple(details))


def _leads(results: ScopeResults, named: Named, ranking: Sequence[str]) -> dict[str, TableRow]:
    """By rival, how far the leader is ahead, as a positive number."""
    leads, sign = {}, 1 if named.metric.better == "higher" else -1
    for row in results.comparisons:
        if row["metric"] == named.name and row["class"] is None and ranking[0] in (row["model"], row["reference"]):
            rival, turn = (row["reference"], sign) if row["model"] == ranking[0] else (row["model"], -sign)
            low, high = sorted([turn * row["low"], turn * row["high"]])
            leads[rival] = {"value": turn * row["difference"], "low": low, "high": high, "p": row["p"]}
    return {rival: leads[rival] for rival in ranking[1:] if rival in leads and not isnan(leads[rival]["p"])}


def _tied(leads: Mapping[str, TableRow], models: int, level: float | None) -> tuple[str, ...]:
    """The leader was picked after looking, so every pair of models counts as a test."""
    if level is None or not leads:
        return ()
    p = [lead["p"] for lead in leads.values()] + [1.0] * (comb(models, 2) - len(leads))
    return tuple(compress(leads, holm_adjusted(np.array(p)) > 1 - level))


def _headline(
    metric: str, ranked: Sequence[TableRow], leads: Mapping[str, TableRow], tied: Sequence[str], chance: float
) -> str:
    best, leader = ranked[0], ranked[0]["model"]
    if len(ranked) == 1:
        return f"{leader} scores {_with_interval(best)} on {metric}."
    if tied:
        lead = leads[tied[0]]
        gap = f"{leader} leads {tied[0]} by {_with_interval(lead)}, which may be noise"
        if lead["p"] <= chance:
            gap += f" when {len(ranked):,} models are compared"
        if lead["p"] == 1 and abs(lead["value"]) <= 1e-12 * abs(best["value"]):
            gap = (f"{leader} and {tied[0]} " if tied[1:] else "") + f"both score {_number(best)}"
        return f"This much data cannot tell {_listed([leader, *tied])} apart on {metric}: {gap}."
    if (second := ranked[1]["model"]) in leads:
        gap = _with_interval(leads[second])
        return f"{leader} is best on {metric} with {_number(best)}, ahead of {second} by {gap}."
    if len(level := [row["model"] for row in ranked if isclose(row["value"], best["value"], rel_tol=1e-12)]) > 1:
        return f"{_listed(level)} are level on {metric} with {_number(best)}."
    return f"{leader} ranks first on {metric} with {_number(best)}, and {second} second with {_number(ranked[1])}."


def _caveats(
    tabulator: Tabulator, named: Named, best: TableRow, leads: Mapping[str, TableRow], shortage: str | None
) -> Iterator[str]:
    first, task = tabulator.calculator.metrics[0], tabulator.calculator.setup.task
    if first.name in tabulator.passed_over:
        yield f"More clusters always improve {first.title}, so {named.title} ranks the models."
    elif not tabulator.compares(first, *(model.name for model in task.models)):
        yield f"The models predict different quantiles, so {named.title} ranks them."
    elif named is not first:
        yield f"{capital(first.title)} has no value or no direction, so {named.title} ranks the models."
    if unranked := [model.name for model in task.models if model.name not in tabulator.ranking]:
        yield f"Not ranked, for want of a value: {_listed(unranked)}."
    noisy = [model.name for model in task.models if model.has_noise and model.name in tabulator.ranking]
    if noisy and "features" in named.metric.needs:
        yield f"{capital(named.title)} leaves out the noise rows of {_listed(noisy)}, which can flatter a model."
    sizes = {len(model.clusters) for model in task.models if model.name in tabulator.ranking}
    if named.metric.flatters_many_clusters and len(sizes) > 1:
        yield f"More clusters always improve {named.title}, which flatters the models that have more."
    untested = [rival for rival in tabulator.ranking[1:] if rival not in leads]
    if untested and not isnan(best["low"]):
        yield f"The lead over {_listed(untested)} has no interval, so it may be noise."
    if isnan(best["low"]) and len(tabulator.ranking) > 1:
        yield f"{capital(named.title)} has no interval here, so the order may be noise."
    if shortage and not isnan(best["low"]):
        yield f"The data is {shortage}."


def _against_majority(
    named: Named, rows: Sequence[TableRow], baseline: TableRow, task: Task, strict: bool
) -> Iterator[str]:
    sign = 1 if named.metric.better == "higher" else -1
    bar = sign * baseline["value"] + 1e-9 * min(1, abs(baseline["value"]) or 1e-3)
    no_better = [row["model"] for row in rows if sign * row["value"] <= bar]
    unproven = [row["model"] for row in rows if sign * row["low" if sign > 0 else "high"] <= bar < sign * row["value"]]
    majority = f"the majority baseline on {named.title}: always predicting '{baseline['class']}' scores"
    if baseline["class"] is None:
        majority = f"the {task.baseline_name or kind_named(task.kind).baseline_name} on {named.title}, which scores"
    score = format_value(*[baseline["value"]] * 3)  # as its own interval, so that 1 is written as a value
    for models, how in ((no_better, "no better than"), (unproven if strict else [], "no better, beyond noise, than")):
        if models:
            yield f"{_listed(models)} {'does' if len(models) == 1 else 'do'} {how} {majority} {score}."


def _bounds(row: TableRow) -> tuple[float, float | None, float | None]:
    return (row["value"], None, None) if isnan(row["low"]) else (row["value"], row["low"], row["high"])


def _number(row: TableRow) -> str:
    return format_value(*_bounds(row))


def _with_interval(row: TableRow) -> str:
    interval = format_interval(*_bounds(row))
    return f"{format_gap(*_bounds(row))} ({interval})" if interval else _number(row)
