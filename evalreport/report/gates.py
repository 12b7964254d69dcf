"""Arranges a run's gates for the page: the trouble first, and the rest folded away."""

from dataclasses import dataclass

from evalreport.gates.wording import amount, pair
from evalreport.report.formats import UNDEFINED, number
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_TONES = ("bad", "warn", "good", "")
_MOST_OVERALL_SHOWN = 6


@dataclass(frozen=True)
class GateGroup:
    """One gate of the config, with its checks."""

    rule: str
    tone: str
    shown: list[TableRow]
    passed: list[TableRow]
    skipped: list[TableRow]


def gate_groups(results: Results) -> list[GateGroup]:
    groups = [_group(rows.to_dicts()) for rows in results.gates.partition_by("gate")]
    return sorted(groups, key=lambda group: _TONES.index(group.tone))


def _group(rows: list[TableRow]) -> GateGroup:
    broken = sorted((row for row in rows if not row["passed"]), key=lambda row: row["p"] or 0)
    overall = [row for row in rows if row["passed"] and row["slice"] is None][:_MOST_OVERALL_SHOWN]
    rest = [row for row in rows if row["passed"] and row not in overall]
    if broken:
        tone = "warn" if rows[0]["severity"] == "warn" else "bad"
    else:
        tone = "good" if any(row["outcome"] == "passed" for row in rows) else ""
    return GateGroup(
        rows[0]["rule"],
        tone,
        broken + overall,
        [row for row in rest if row["outcome"] == "passed"],
        [row for row in rest if row["outcome"] != "passed"],
    )


def gate_figures(row: TableRow) -> dict[str, str]:
    """A check's numbers, to the same digits as its message."""
    value, reference, change = number(row["value"]), number(row["reference"]), UNDEFINED
    if (drop := row["drop"]) is not None:
        value, reference = pair(row["value"], row["reference"])
        change = f"{amount(abs(drop))} {'worse' if drop > 0 else 'better'}" if drop else "none"
    detectable = UNDEFINED if row["detectable"] is None else amount(row["detectable"])
    return {"value": value, "reference": reference, "change": change, "detectable": detectable}
