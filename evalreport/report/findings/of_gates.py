"""The findings about a run as a whole: what broke, the gates that did not pass, and what changed since the baseline."""

from collections.abc import Iterator, Sequence

import polars as pl

from evalreport.common.metric_titles import capital, readable
from evalreport.common.phrases import counted, joined
from evalreport.gates.outcome import broken_gates, unjudged_gates
from evalreport.report import formats
from evalreport.report.view import View
from evalreport.results.finding import Finding, Severity
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_MOST_MODELS_OF_A_GATE = _MOST_CHANGES = 3
_LARGE_CHANGE = 0.1


def failures(results: Results) -> Iterator[Finding]:
    for one in results.failures:
        yield Finding("Error", f"The {one.what} {one.name} failed on {one.dataset}: {one.message}", "fail")


def recovery(results: Results) -> Iterator[Finding]:
    if run := results.recovered_from:
        yield Finding("Recovered", f"The run before this one, {run}, did not pass. This one does.", section="history")


def gates(results: Results, views: Sequence[View]) -> Iterator[Finding]:
    """One for each model that breaks a gate, with its worst check, and one for each reason why gates judged nothing."""
    for broken in broken_gates(results).partition_by("gate"):
        by_model = broken.partition_by("dataset", "model")
        if rest := by_model[_MOST_MODELS_OF_A_GATE:]:
            by_model[_MOST_MODELS_OF_A_GATE - 1 :] = [pl.concat([by_model[_MOST_MODELS_OF_A_GATE - 1], *rest])]
        for rows in by_model:
            warns = rows["severity"][0] == "warn"
            label = "Gate not judged" if rows["outcome"][0] == "vanished" else "Gate warns" if warns else "Gate failed"
            yield _gate(label, "warn" if warns else "fail", rows.to_dicts(), views)
    for rows in unjudged_gates(results).filter("passed").partition_by("outcome"):
        yield _gate("Gate not judged", "warn", rows.to_dicts(), views)


def _gate(label: str, severity: Severity, rows: Sequence[TableRow], views: Sequence[View]) -> Finding:
    worst, *others = rows
    more = ""
    if others:
        places = [_place(row, worst) for row in others]
        are_named = all(places) and all((row["gate"], row["model"]) == (worst["gate"], worst["model"]) for row in rows)
        more = f" See also {counted(len(others), 'more check')} like it{f': {joined(places, 4)}' * are_named}."
    for view in views:
        for one in view.conclusions:
            if worst["key"] is None and (one.name, one.dataset) == (worst["metric"], worst["dataset"]):
                words = worst["brief"].rpartition(" raised a flag. ")[2] + more
                return Finding(
                    f"{capital(readable(one.name))} {label.lower()}",
                    words,
                    severity,
                    worst["model"],
                    "",
                    one.anchor,
                    view.label,
                )
    return Finding(label, worst["brief"] + more, severity, worst["model"], section="gates")


def _place(row: TableRow, worst: TableRow) -> str:
    parts = [row["class"] and f"class {row['class']}", row["slice"]]
    return ", ".join(filter(None, parts)) or ("overall" if worst["key"] else "")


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
    for improved, _, _, then, row in sorted(moved)[:_MOST_CHANGES]:
        title, verb = results.metric_title(row["metric"]), "rose" if row["value"] > then else "fell"
        change = f"{verb} from {formats.value_like(then, row)} to {formats.value(row)}"
        words = f"The {title} of {row['model']} {change} since the baseline run. No gate tests that change."
        clause = "" if improved else f"its {title} {change}"
        yield Finding("Large change", words, "note" if improved else "warn", row["model"], clause, "history")
