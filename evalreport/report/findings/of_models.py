"""The findings that every kind of task gets from its tables: the verdict's caveats, weak slices and metrics at odds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from evalreport.common.phrases import counted, joined
from evalreport.engine.analysing.gaps import holm_adjusted
from evalreport.report import formats
from evalreport.report.view import View, sign
from evalreport.results.finding import Finding
from evalreport.results.records import Definition, Verdict
from evalreport.results.tables import TableRow

_MOST_SLICES = _MOST_METRICS = 3
# Verdicts are saved as sentences, so these words tell their kinds apart, in runs of any age.
_NO_BETTER = (" does no better", " do no better")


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
        yield Finding(
            "Thresholds", details.pop(0), "warn", leader, "perhaps only because of its threshold", "threshold"
        )
    ahead, clearly = beats_baseline(view, metric, view.overall[leader, metric.name]) or (True, True)
    for detail in details:
        if not any(words in detail for words in _NO_BETTER):
            yield Finding("Verdict", detail, section="comparisons")
        elif detail.startswith((f"{leader} ", f"{leader},")):  # the models are named best first
            naive = view.task.baseline_name or view.kind.baseline_name
            clause = f"it is {'not clearly' if ahead else 'no'} better than the {naive}"
            yield Finding("Baseline", detail, "warn", leader, "" if clearly else clause, "leaderboard")
        else:
            yield Finding("Baseline", detail, section="leaderboard")


def flagged_slices(view: View, metric: str) -> list[TableRow]:
    """The better models first, and the worst slice first for each."""
    place = {model.name: place for place, model in enumerate(view.models)}
    flagged = view.own(view.results.slices).filter("flagged", metric=metric)
    values = view.metrics.filter(pl.col("class").is_null(), metric=metric).select(
        "model", "slice", "value", "low", "high"
    )
    rows = flagged.join(values, ["model", "slice"]).to_dicts()
    return sorted(rows, key=lambda row: (place[row["model"]], -abs(row["difference"]), row["slice"]))


def slice_sentence(view: View, row: TableRow) -> str:
    """Whose metric, how much worse, and than what."""
    gap, rest = (formats.value_like(amount, row) for amount in (abs(row["value"] - row["rest"]), row["rest"]))
    return (
        f"The {view.results.metric_title(row['metric'])} of {row['model']} is {formats.value(row)} where "
        f"{row['slice']}, which is {gap} worse than its {rest} on the other {view.task.units}."
    )


def weak_slices(view: View, verdict: Verdict, metric: Definition) -> Iterator[Finding]:
    rows = flagged_slices(view, metric.name)
    for row in rows[:_MOST_SLICES]:
        there = view.metrics.filter(pl.col("class").is_null(), metric=metric.name, slice=row["slice"])
        best = there.drop_nulls("value").sort("value", descending=sign(metric) > 0).row(0, named=True)
        words, clause = slice_sentence(view, row), f"it is clearly weaker where {row['slice']}"
        if row["model"] == verdict.ranking[0] != best["model"]:
            words += f" There, {best['model']} scores {formats.value(best)}."
        elif verdict.ranking[1:]:
            clause = ""  # a slice that is hard for every model is no reason to choose another
        yield Finding("Weak slice", words, "warn", row["model"], clause, "slices")
    if left := len(rows[_MOST_SLICES:]):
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
        yield Finding(
            "Metrics disagree",
            words,
            "warn" if rival in contenders else "note",
            None,
            clause * (rival in contenders),
            "comparisons",
        )
    for rival in [one for one in verdict.tied if one in wins and one not in losses][:2]:
        words = f"Although {metric.title} cannot tell it from {rival}, {_ahead(view, leader, rival, wins[rival])}"
        than = f" than {rival}" if verdict.tied[1:] else ""
        clause = f"{leader} is clearly better{than} on {joined([one.title for one in wins[rival]], 3)}"
        yield Finding("Metrics disagree", words, "warn", None, clause, "comparisons")


def _clear_differences(
    view: View, verdict: Verdict, ranking: Definition
) -> tuple[Mapping[str, list[Definition]], Mapping[str, list[Definition]]]:
    """By rival, the metrics on which the leader wins and those on which it loses, corrected for all that were tried.

    Costs such as latency are left to the trade-offs, and a rival that knows nothing is no rival.
    """
    leader = verdict.ranking[0]
    metrics = {
        one.name: one
        for one in view.definitions
        if one.better and one is not ranking and not (one.measure and one.better == "lower")
    }
    rivals = [
        name
        for name in verdict.ranking[1:]
        if (beats_baseline(view, ranking, view.overall[name, ranking.name]) or [True])[0]
    ]
    tested = [
        (rival, metrics[name], row)
        for rival in rivals
        for name in metrics
        if (row := view.difference(leader, rival, name)) and row["p"] is not None
    ]
    wins: dict[str, list[Definition]] = {}
    losses: dict[str, list[Definition]] = {}
    adjusted = holm_adjusted(np.array([row["p"] for *_, row in tested], float))
    clear = [one for one, p in zip(tested, adjusted, strict=True) if p <= 1 - (view.results.provenance.level or 1)]

    def size(rival: str, metric: Definition, row: TableRow) -> float:
        return float(
            abs(row["difference"]) / max(abs(view.overall[one, metric.name]["value"]) for one in (leader, rival))
        )

    for rival, metric, row in sorted(clear, key=lambda one: (rivals.index(one[0]), -size(*one))):
        (wins if sign(metric) * row["difference"] > 0 else losses).setdefault(rival, []).append(metric)
    return wins, losses


def _ahead(view: View, winner: str, loser: str, metrics: Sequence[Definition]) -> str:
    scores = [
        f"{one.title} ({' against '.join(formats.value(view.overall[name, one.name]) for name in (winner, loser))})"
        for one in metrics
    ]
    return f"{winner} is better beyond noise on {joined(scores, _MOST_METRICS + 1)}."
