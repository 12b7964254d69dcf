"""Arranges a run's gates for the page: the trouble first, and the rest folded away."""

from dataclasses import dataclass

from evalreport.gates.outcome import Standing, checks, gate_standing
from evalreport.report.formats import UNDEFINED, number
from evalreport.results.digits import format_pair, format_value
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_TONES = {"failed": "bad", "warned": "warn", "incomplete": "", "unjudged": "", "passed": "good"}
_MOST_OVERALL_SHOWN = 6


@dataclass(frozen=True)
class GateGroup:
    """One gate of the config, with its checks."""

    rule: str
    standing: Standing
    shown: list[TableRow]
    passed: list[TableRow]
    skipped: list[TableRow]
    spares_a_flag: bool
    """Whether it passed although its analysis flagged something that it covers."""

    @property
    def tone(self) -> str:
        return _TONES[self.standing]


def gate_groups(results: Results) -> list[GateGroup]:
    gates = checks(results).partition_by("gate")
    groups = [_group(rows.to_dicts(), gate_standing(rows), results) for rows in gates]
    return sorted(groups, key=lambda group: list(_TONES).index(group.standing))


def _group(rows: list[TableRow], standing: Standing, results: Results) -> GateGroup:
    table = results.analyses.get(rows[0]["metric"]) if rows[0]["key"] is None else None
    flagged = set() if table is None else set(table.filter("flagged").select("dataset", "model").rows())
    broken = sorted((row for row in rows if not row["passed"]), key=lambda row: row["p"] or 0)
    overall = [row for row in rows if row["passed"] and row["overall"]][:_MOST_OVERALL_SHOWN]
    rest = [row for row in rows if row["passed"] and row not in overall]
    return GateGroup(
        rows[0]["rule"],
        standing,
        broken + overall,
        [row for row in rest if row["outcome"] == "passed"],
        [row for row in rest if row["outcome"] != "passed"],
        standing == "passed" and any((row["dataset"], row["model"]) in flagged and not row["slice"] for row in rows),
    )


def gate_figures(row: TableRow) -> dict[str, str]:
    """A check's numbers, to the same digits as its message."""
    value, reference, change = number(row["value"]), number(row["reference"]), UNDEFINED
    if (drop := row["drop"]) is not None:
        value, reference = format_pair(row["value"], row["reference"])
        change = f"{format_value(abs(drop))} {'worse' if drop > 0 else 'better'}" if drop else "none"
    elif (bounds := [row[end] for end in ("min", "max") if row[end] is not None]) and row["value"] is not None:
        value = format_pair(row["value"], min(bounds, key=lambda bound: abs(bound - row["value"])))[0]
    detectable = UNDEFINED if row["detectable"] is None else format_value(row["detectable"])
    return {"value": value, "reference": reference, "change": change, "detectable": detectable, "limit": _limit(row)}


def _limit(row: TableRow) -> str:
    if row["max_drop"] is not None:
        return f"at most {row['max_drop']:.12g} worse" if row["max_drop"] else "no worse"
    ends = (("at least", row["min"]), ("at most", row["max"]))
    return " and ".join(f"{words} {limit:.12g}" for words, limit in ends if limit is not None)
