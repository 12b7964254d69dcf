"""The gate `{analysis: NAME}`, which fails on a flag."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.metric_titles import capital, readable
from evalreport.common.phrases import counted, listed
from evalreport.config.schema import Config, GateSpec
from evalreport.gates.measurements import periods_of
from evalreport.gates.selection import analysis_named, covers
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_MOST_LISTED = 50


def share_of_false_alarms(config: Config) -> float:
    """Each gated analysis gets an equal share, and so do the `max_drop` gates together."""
    analyses = {analysis_named(config, gate.analysis) for gate in config.gates if gate.analysis}
    return 1 / max(1, len(analyses) + any(gate.max_drop is not None for gate in config.gates))


def flag_checks(results: Results, config: Config, false_alarms: float) -> Iterator[TableRow]:
    """Rows of the gates table: one for each flag that fails a gate, or else one for each dataset and model."""
    for number, spec in enumerate(config.gates):
        if spec.analysis is None:
            continue
        name = analysis_named(config, spec.analysis) or spec.analysis
        scope = (f" for {spec.model}" if spec.model else "") + (f" on {spec.dataset}" if spec.dataset else "")
        scope += " in the latest period" if spec.period else ""
        shared = {"gate": number, "rule": f"no flag from {name}{scope}", "metric": name, "severity": spec.severity}
        checks: list[TableRow] = []
        for dataset, model, rows in _covered(results, name, spec):
            periods = list(periods_of(results.tasks).get(dataset, {}).values())
            if not spec.period:
                checks += _checks(name, dataset, model, rows, false_alarms)
            elif periods:
                judged = {row.get("slice") for row in rows if row["judged"]}
                period = next((label for label in reversed(periods) if label in judged), periods[-1])
                own = [row for row in rows if row.get("slice") == period or _is_left_out(row)]
                checks += [
                    {"slice": period, "period": period} | one
                    for one in _checks(name, dataset, model, own, false_alarms)
                ]
        if not checks and not results.failures:
            raise RefusedError(
                f"{config.where('gates', number)}: '{name}' has no rows{scope}, so the gate matches nothing. "
                "Check the `model` and `dataset` of the gate and of the analysis."
            )
        for check in checks:
            yield shared | check | {"brief": check["message"], "passed": check["outcome"] != "failed", "overall": True}


def _covered(results: Results, name: str, spec: GateSpec) -> Iterator[tuple[str, str | None, Sequence[TableRow]]]:
    for conclusion in results.conclusions:
        if conclusion.name == name and spec.dataset in (None, conclusion.dataset):
            rows = results.rows_of(conclusion)
            models = (one for task in results.tasks if task.dataset == conclusion.dataset for one in task.models)
            has_model = any(covers(spec, conclusion.dataset, one.name) for one in models)
            if rows.is_empty():
                yield conclusion.dataset, None, []
            for own in rows.partition_by("model"):
                model = own["model"][0]
                # A row without a model is about the data, or says why nothing was judged.
                counts = not (spec.model and rows["judged"].any()) or (has_model and own["judged"].any())
                if covers(spec, conclusion.dataset, model) if model else counts:
                    yield conclusion.dataset, model, own.sort(pl.col("adjusted_p"), maintain_order=True).to_dicts()


def _is_left_out(row: TableRow) -> bool:
    """Whether the row says why something was not looked at in any period."""
    return not row["judged"] and row.get("slice") is None and row.get("n") is None


def _checks(name: str, dataset: str, model: str | None, rows: Sequence[TableRow], allowed: float) -> Iterator[TableRow]:
    place: dict[str, Any] = {"dataset": dataset, "model": model}
    subject = capital(readable(name)) + (f" of {model} on {dataset}" if model else f" on {dataset}")
    failed = [row for row in rows if (row["flagged"] if row["adjusted_p"] is None else row["adjusted_p"] <= allowed)]
    for row in failed[:_MOST_LISTED]:
        about = [row.get(field) for field in ("column", "feature", "cluster", "metric", "slice")]
        yield place | {
            "outcome": "failed",
            "message": f"On {dataset}, {readable(name)} raised a flag. {row['message']}",
            "slice": ", ".join(str(part) for part in about if part is not None) or None,
            **{field: row[field] for field in ("value", "p") if isinstance(row.get(field), float)},
        }
    if failed:
        return
    # A row that is its own reference has nothing to be compared with.
    skipped = [row for row in rows if not row["judged"] and row.get("slice", 0) != (row.get("reference") or "")]
    if judged := sum(row["judged"] for row in rows):
        message = f"{subject} raised no flag in {counted(judged, 'test')}."
        if flagged := sum(row["flagged"] for row in rows):
            message = (
                f"{subject} raised {counted(flagged, 'flag')}, but none is sure enough to fail a gate that may raise "
                f"a false alarm in only {100 * allowed:.2g}% of runs."
            )
        if skipped:
            columns = listed([row["column"] for row in skipped if _is_left_out(row) and row.get("column")], 5)
            message += f" {counted(len(skipped), 'other')} could not be judged" + (f" ({columns})." if columns else ".")
        yield place | {"outcome": "passed", "message": message}
    else:
        reason = max(
            (row["note"].rstrip(".") for row in skipped if row["note"]), key=len, default="it has nothing to test"
        )
        yield place | {"outcome": "undefined", "message": f"{subject} could judge nothing: {reason}."}
