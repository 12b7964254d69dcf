"""Arranges a run's gates for the page: the trouble first, and the rest folded away."""

import polars as pl

from evalreport.gates.outcome import checks, gate_standing
from evalreport.results.digits import UNDEFINED, format_pair, format_value
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_WORST_FIRST = ("failed", "warned", "incomplete", "unjudged", "passed")
_MOST_OVERALL_SHOWN = 6


class GateGroup:
    """One gate of the config, with its checks."""

    def __init__(self, own_checks: pl.DataFrame, results: Results) -> None:
        rows = own_checks.to_dicts()
        overall = [row for row in rows if row["passed"] and row["overall"]][:_MOST_OVERALL_SHOWN]
        rest = [row for row in rows if row["passed"] and row not in overall]
        table = results.analyses.get(rows[0]["metric"]) if rows[0]["key"] is None else None
        flagged = set() if table is None else set(table.filter("flagged").select("dataset", "model").rows())
        covered = {(row["dataset"], row["model"]) for row in rows if not row["slice"]}

        self.rule, self.standing = rows[0]["rule"], gate_standing(own_checks)
        self.shown = sorted((row for row in rows if not row["passed"]), key=lambda row: row["p"] or 0) + overall
        self.passed = [row for row in rest if row["outcome"] == "passed"]
        self.skipped = [row for row in rest if row["outcome"] != "passed"]
        self.spares_a_flag = self.standing == "passed" and bool(flagged & covered)
        """Whether it passed although its analysis flagged something that it covers."""


def gate_groups(results: Results) -> list[GateGroup]:
    groups = [GateGroup(rows, results) for rows in checks(results).partition_by("gate")]
    return sorted(groups, key=lambda group: _WORST_FIRST.index(group.standing))


def gate_figures(row: TableRow) -> dict[str, str]:
    """A check's numbers, to the same digits as its message."""
    value, reference, change = format_value(row["value"]), format_value(row["reference"]), UNDEFINED
    if (drop := row["drop"]) is not None:
        value, reference = format_pair(row["value"], row["reference"])
        change = f"{format_value(abs(drop))} {'worse' if drop > 0 else 'better'}" if drop else "none"
    elif (bounds := [row[end] for end in ("min", "max") if row[end] is not None]) and row["value"] is not None:
        value = format_pair(row["value"], min(bounds, key=lambda bound: abs(bound - row["value"])))[0]
    detectable = format_value(row["detectable"])
    return {"value": value, "reference": reference, "change": change, "detectable": detectable, "limit": _limit(row)}


def _limit(row: TableRow) -> str:
    if row["max_drop"] is not None:
        return f"at most {row['max_drop']:.12g} worse" if row["max_drop"] else "no worse"
    ends = (("at least", row["min"]), ("at most", row["max"]))
    return " and ".join(f"{words} {limit:.12g}" for words, limit in ends if limit is not None)
