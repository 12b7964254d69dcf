"""What a run's checks add up to. Every page, badge, summary, alert and console line takes its words from here."""

from functools import lru_cache
from typing import Literal

import polars as pl

from evalreport.common.phrases import capital, counted
from evalreport.results.results import Results

Standing = Literal["error", "failed", "unjudged", "incomplete", "warned", "passed", "ungated"]
"""A run's `status`, divided by what the gates were able to say. One that was not judged may have either."""
STANDING_WORDS: dict[str, str] = {
    "error": "part of the run failed",
    "failed": "a gate failed",
    "unjudged": "not judged",
    "incomplete": "not judged in part",
    "warned": "passed, with a warning",
    "passed": "passed",
    "ungated": "no gates",
}
OBSTACLE_WORDS = {"first": "no earlier run", "small": "too small", "incomparable": "not comparable"}
"""Why a check was not judged, where the name of its outcome does not say it."""
_JUDGED = pl.col("outcome").is_in(["passed", "failed"])
# A gate on every class has no overall check, so it counts as not judged when none of its checks was.
_GAP = ~_JUDGED & (pl.col("overall") | ~(_JUDGED | pl.col("overall")).any().over("gate"))


@lru_cache(maxsize=1)
def checks(results: Results) -> pl.DataFrame:
    """The gates table for people: `brief` and `rule` get the metric's readable name, and `message` keeps its key."""
    if results.gates.is_empty():
        return results.gates
    key, titles = pl.col("metric"), {one.name: capital(one.title) for one in results.definitions}
    return results.gates.with_columns(
        pl.when(pl.col(name).str.starts_with(key + " "))
        .then(key.replace(titles) + pl.col(name).str.strip_prefix(key))
        .otherwise(name)
        .alias(name)
        for name in ("brief", "rule")
    )


@lru_cache(maxsize=1)
def broken_gates(results: Results) -> pl.DataFrame:
    """The checks that did not pass: those that fail the run first, and the largest harm first among them.

    A slice that breaks also drags down the overall value and the slices that overlap it, but by less.
    """
    value = pl.col("value")
    limit = pl.coalesce("reference", pl.when(value < pl.col("min")).then("min").otherwise("max"))
    harm = (value - limit).abs() / pl.max_horizontal(value.abs(), limit.abs())
    broken = checks(results).filter(~pl.col("passed"))
    return broken.sort("severity", -harm, "gate", "p", nulls_last=False, maintain_order=True)


def unjudged_gates(results: Results) -> pl.DataFrame:
    """The checks whose lack of a judgement leaves a gate guarding nothing. A slice that is too small is not one."""
    return checks(results).filter(_GAP)


def standing(results: Results) -> Standing:
    return "error" if results.failures else gate_standing(checks(results))


def gate_standing(rows: pl.DataFrame) -> Standing:
    """What some rows of `checks` add up to: those of a run, or of one gate."""
    if rows.is_empty():
        return "ungated"
    fails = ~pl.col("passed") & (pl.col("severity") != "warn") & (pl.col("outcome") != "vanished")
    failed, has_gap, judged = rows.select(failed=fails.any(), gap=_GAP.any(), judged=_JUDGED.any()).row(0)
    if failed:
        return "failed"
    if has_gap:
        return "incomplete" if judged else "unjudged"
    return "passed" if rows["passed"].all() else "warned"


def count_checks(results: Results) -> str:
    """How many checks had each outcome, as in `2 checks passed, 1 failed, 3 not judged (too small).`"""
    warns = (pl.col("outcome") == "failed") & (pl.col("severity") == "warn")
    kind = pl.when(warns).then(pl.lit("warned")).otherwise("outcome")
    outcomes = results.gates.group_by(kind, maintain_order=True).len()
    counts: dict[str, int] = dict(outcomes.rows())
    parts = [(counts.pop(outcome, 0), outcome) for outcome in ("passed", "failed", "warned")]
    reasons = ", ".join(OBSTACLE_WORDS.get(outcome, outcome) for outcome in counts)
    parts.append((sum(counts.values()), f"not judged ({reasons})"))
    (first, words), *rest = [part for part in parts if part[0]]
    return ", ".join([f"{counted(first, 'check')} {words}", *(f"{count:,} {words}" for count, words in rest)]) + "."


def remedy(results: Results) -> str:
    """How to accept this run, if a comparison with an earlier one failed or could not be made."""
    stuck = pl.concat([broken_gates(results), unjudged_gates(results)])["earlier"]
    return next((earlier.remedy for earlier in results.earlier if earlier.role in stuck), "")
