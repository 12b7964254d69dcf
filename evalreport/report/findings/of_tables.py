"""The findings that need only a run's tables: its gates, large changes, weak slices and metrics at odds."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalreport.common.phrases import capital, counted, joined, readable
from evalreport.engine.analysing.gaps import holm_adjusted
from evalreport.gates.outcome import broken_gates, unjudged_gates
from evalreport.report import formats
from evalreport.report.view import View, sign, views_of
from evalreport.results.records import Definition, Finding, Severity, Verdict
from evalreport.results.results import Results
from evalreport.results.tables import TableRow, part_of

_MOST_TOLD = 3
_LARGE_CHANGE = 0.1
# Verdicts are saved as sentences, so these words tell their kinds apart, in runs of any age.
_NO_BETTER = (" does no better", " do no better")


def of_run(results: Results) -> Iterator[Finding]:
    """What broke, each model's worst check of a gate that it breaks, and each reason why gates judged nothing."""
    for one in results.failures:
        yield Finding("Error", f"The {one.what} {one.name} failed on {one.dataset}: {one.message}", "fail")
    for broken in broken_gates(results).partition_by("gate"):
        by_model = broken.partition_by("dataset", "model")
        if by_model[_MOST_TOLD:]:
            by_model[_MOST_TOLD - 1 :] = [pl.concat(by_model[_MOST_TOLD - 1 :])]
        for rows in by_model:
            warns = rows["severity"][0] == "warn"
            label = "Gate not judged" if rows["outcome"][0] == "vanished" else "Gate warns" if warns else "Gate failed"
            yield _gate(label, "warn" if warns else "fail", rows.to_dicts(), results)
    for rows in unjudged_gates(results).filter("passed").partition_by("outcome"):
        yield _gate("Gate not judged", "warn", rows.to_dicts(), results)
    if run := results.recovered_from:
        yield Finding("Recovered", f"The run before this one, {run}, did not pass. This one does.", section="history")


def _gate(label: str, severity: Severity, rows: Sequence[TableRow], results: Results) -> Finding:
    worst, *others = rows
    more = ""
    if others:
        places = [part_of(row) or ("overall" if worst["key"] else "") for row in others]
        are_named = all(places) and all((row["gate"], row["model"]) == (worst["gate"], worst["model"]) for row in rows)
        more = f" See also {counted(len(others), 'more check')} like it{f': {joined(places, 4)}' * are_named}."
    for view in views_of(results):
        for one in view.conclusions:
            if worst["key"] is None and (one.name, one.dataset) == (worst["metric"], worst["dataset"]):
                label = f"{capital(readable(one.name))} {label.lower()}"
                words = worst["brief"].rpartition(" raised a flag. ")[2] + more
                return Finding(label, words, severity, worst["model"], section=one.anchor, dataset=view.label)
    return Finding(label, worst["brief"] + more, severity, worst["model"], section="gates")


def large_changes(view: View) -> Iterator[Finding]:
    """Values that no `max_drop` gate watches, and that moved by a tenth and by twice the reach of their interval."""
    results = view.results
    earlier = next((one.values for one in results.earlier if one.role == "baseline"), {})
    watched = {*results.gates.filter(pl.col("max_drop").is_not_null() | ~pl.col("passed"))["key"]}
    better = {one.name: one.better for one in view.definitions}
    moved: list[tuple[bool, float, int, float, TableRow]] = []
    for row in view.overall.values():
        now, then = row["value"], earlier.get(row["key"])
        if now is None or then is None or now == then or row["key"] in watched or not better.get(row["metric"]):
            continue
        reach = 0 if row["low"] is None else abs(row["high" if then > now else "low"] - now)
        if abs(now - then) > 2 * reach and (share := abs(now - then) / max(abs(now), abs(then))) >= _LARGE_CHANGE:
            moved.append(((now > then) == (better[row["metric"]] == "higher"), -share, len(moved), then, row))
    for improved, _, _, then, row in sorted(moved)[:_MOST_TOLD]:
        title, verb = results.metric_title(row["metric"]), "rose" if row["value"] > then else "fell"
        change = f"{verb} from {formats.value_like(then, row)} to {formats.value(row)}"
        words = f"The {title} of {row['model']} {change} since the baseline run. No gate tests that change."
        clause = "" if improved else f"its {title} {change}"
        yield Finding("Large change", words, "note" if improved else "warn", row["model"], clause, "history")


def beats_baseline(view: View, metric: Definition, row: TableRow) -> tuple[bool, bool] | None:
    """Whether the value is better than the baseline's, and whether all of its interval is. None without a baseline."""
    if (baseline := view.majority.get(metric.name, {}).get("value")) is None:
        return None
    worst = row["value"] if row["low"] is None else row["low" if sign(metric) > 0 else "high"]
    ahead, clearly = (sign(metric) * (one - baseline) > 1e-9 * abs(baseline) for one in (row["value"], worst))
    return ahead, ahead and clearly


def caveats(view: View, verdict: Verdict, metric: Definition) -> Iterator[Finding]:
    leader, details = verdict.ranking[0], list(verdict.details)
    if verdict.survives_tuning is False and not verdict.tied:
        clause = "perhaps only because of its threshold"
        yield Finding("Thresholds", details.pop(0), "warn", leader, clause, "threshold")
    ahead, clearly = beats_baseline(view, metric, view.overall[leader, metric.name]) or (True, True)
    for detail in details:
        if not any(words in detail for words in _NO_BETTER):
            yield Finding("Verdict", detail, section="comparisons")
        elif detail.startswith((f"{leader} ", f"{leader},")):  # the models are named best first
            clause = f"it is {'not clearly' if ahead else 'no'} better than the {view.baseline_name}"
            yield Finding("Baseline", detail, "warn", leader, "" if clearly else clause, "leaderboard")
        else:
            yield Finding("Baseline", detail, section="leaderboard")


def flagged_slices(view: View, metric: str) -> list[TableRow]:
    """The better models first, and the worst slice first for each."""
    flagged = view.own(view.results.slices).filter("flagged", metric=metric)
    rows = flagged.join(view.metrics.filter(pl.col("class").is_null()), ["model", "metric", "slice"]).to_dicts()
    return sorted(rows, key=lambda row: (view.place(row["model"]), -abs(row["difference"]), row["slice"]))


def slice_sentence(view: View, row: TableRow) -> str:
    """Whose metric, how much worse, and than what."""
    gap, rest = (formats.value_like(amount, row) for amount in (abs(row["value"] - row["rest"]), row["rest"]))
    return (
        f"The {view.results.metric_title(row['metric'])} of {row['model']} is {formats.value(row)} where "
        f"{row['slice']}, which is {gap} worse than its {rest} on the other {view.task.units}."
    )


def weak_slices(view: View, verdict: Verdict, metric: Definition) -> Iterator[Finding]:
    rows = flagged_slices(view, metric.name)
    for row in rows[:_MOST_TOLD]:
        there = [own[row["slice"]] for own in view.in_slices([row["slice"]])[metric.name].values()]
        best = max(there, key=lambda one: sign(metric) * one["value"])
        words, clause = slice_sentence(view, row), f"it is clearly weaker where {row['slice']}"
        if row["model"] == verdict.ranking[0] != best["model"]:
            words += f" There, {best['model']} scores {formats.value(best)}."
        elif verdict.ranking[1:]:
            clause = ""  # a slice that is hard for every model is no reason to choose another
        yield Finding("Weak slice", words, "warn", row["model"], clause, "slices")
    if left := len(rows[_MOST_TOLD:]):
        yield Finding("Weak slices", f"The {metric.title} has {counted(left, 'more flag')}.", section="slices")
    if not rows and (others := [view.results.metric_title(name) for name in view.flags]):
        words = f"Some slices are clearly worse on {joined(others, 3)}, though none on {metric.title}."
        yield Finding("Weak slices", words, section="slices")


def metrics_at_odds(view: View, verdict: Verdict, metric: Definition) -> Iterator[Finding]:
    """Where another metric clearly prefers a rival, or tells the leader from a model that ties with it."""
    leader = verdict.ranking[0]
    wins, losses = _clear_differences(view, verdict, metric)
    contenders = {*verdict.tied, *verdict.ranking[1:2], verdict.reference}
    for rival, metrics in list(losses.items())[:2]:
        words = f"Although {leader} leads on {metric.title}, {_ahead(view, rival, leader, metrics)}"
        clause = f"{rival} is clearly better on {joined([one.title for one in metrics], 3)}"
        if rival in wins:
            words += f" In turn, {_ahead(view, leader, rival, wins[rival])}"
            clause = "other metrics pull them different ways" if rival in verdict.tied else clause
        if rival in contenders:
            yield Finding("Metrics disagree", words, "warn", None, clause, "comparisons")
        else:
            yield Finding("Metrics disagree", words, section="comparisons")
    for rival in [one for one in verdict.tied if one in wins and one not in losses][:2]:
        words = f"Although {metric.title} cannot tell it from {rival}, {_ahead(view, leader, rival, wins[rival])}"
        than = f" than {rival}" if verdict.tied[1:] else ""
        clause = f"{leader} is clearly better{than} on {joined([one.title for one in wins[rival]], 3)}"
        yield Finding("Metrics disagree", words, "warn", None, clause, "comparisons")


def _clear_differences(view: View, verdict: Verdict, ranking: Definition) -> list[dict[str, list[Definition]]]:
    """By rival, the metrics on which the leader wins and those on which it loses, corrected for all that were tried.

    Costs such as latency are left to the trade-offs, and a rival that knows nothing is no rival.
    """
    leader, *rivals = verdict.ranking
    rivals = [one for one in rivals if (beats_baseline(view, ranking, view.overall[one, ranking.name]) or [True])[0]]
    metrics = [one for one in view.definitions[1:] if one.better == "higher" or (one.better and not one.measure)]
    compared = [(metric, view.difference(leader, rival, metric.name)) for rival in rivals for metric in metrics]
    tested = [(metric, row) for metric, row in compared if row and row["p"] is not None]
    adjusted = holm_adjusted(np.array([row["p"] for _, row in tested], float))
    clear = [one for one, p in zip(tested, adjusted, strict=True) if p <= 1 - (view.results.provenance.level or 1)]

    def size(row: TableRow) -> float:
        values = [abs(view.overall[model, row["metric"]]["value"]) for model in (leader, row["reference"])]
        return float(abs(row["difference"]) / max(values))

    wins: dict[str, list[Definition]] = {}
    losses: dict[str, list[Definition]] = {}
    for metric, row in sorted(clear, key=lambda one: (view.place(one[1]["reference"]), -size(one[1]))):
        (wins if sign(metric) * row["difference"] > 0 else losses).setdefault(row["reference"], []).append(metric)
    return [wins, losses]


def _ahead(view: View, winner: str, loser: str, metrics: Sequence[Definition]) -> str:
    scores = [
        f"{one.title} ({' against '.join(formats.value(view.overall[name, one.name]) for name in (winner, loser))})"
        for one in metrics
    ]
    return f"{winner} is better beyond noise on {joined(scores, _MOST_TOLD + 1)}."
