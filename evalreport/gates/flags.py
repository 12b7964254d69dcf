"""The gate `{analysis: NAME}`, which fails on a flag."""

from collections.abc import Iterator, Sequence

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import capital, counted, listed, readable
from evalreport.config.schema import Config, GateSpec
from evalreport.gates.selection import analysis_named, covers, periods_of, scope_in_words
from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_MOST_LISTED = 50


def flag_checks(results: Results, config: Config, false_alarms: float) -> Iterator[TableRow]:
    """Rows of the gates table: one for each flag that fails a gate, or else one for each dataset and model."""
    for number, spec in ((number, spec) for number, spec in enumerate(config.gates) if spec.analysis):
        name, scope, checks = str(analysis_named(config, str(spec.analysis))), scope_in_words(spec), list[TableRow]()
        for place, rows in _covered(results, name, spec):
            if spec.period:
                if not (periods := list(periods_of(results.tasks, place["dataset"]).values())):
                    continue
                judged = {row.get("slice") for row in rows if row["judged"]}
                period = next((label for label in reversed(periods) if label in judged), periods[-1])
                place |= {"slice": period, "period": period}
                rows = [row for row in rows if row.get("slice") == period or _is_left_out(row)]
            checks += _checks(name, place, rows, false_alarms)
        if not checks and not results.failures:
            raise RefusedError(
                f"{config.where('gates', number)}: '{name}' has no rows{scope}, so the gate matches nothing. "
                "Check the `model` and `dataset` of the gate and of the analysis."
            )
        shared = {"gate": number, "rule": f"no flag from {name}{scope}", "metric": name, "severity": spec.severity}
        yield from (shared | check for check in checks)


def _covered(results: Results, name: str, spec: GateSpec) -> Iterator[tuple[TableRow, list[TableRow]]]:
    """Each dataset and model that the gate covers, with its rows, the surest first."""
    for conclusion in results.conclusions:
        if conclusion.name == name and spec.dataset in (None, conclusion.dataset):
            dataset, rows = conclusion.dataset, results.rows_of(conclusion)
            models = (one for task in results.tasks if task.dataset == dataset for one in task.models)
            has_model = any(covers(spec, dataset, one.name) for one in models)
            for own in rows.partition_by("model") or [rows]:
                model = own["model"].item(0) if own.height else None
                # A row without a model is about the data, or says why nothing was judged.
                counts = not (spec.model and rows["judged"].any()) or (has_model and own["judged"].any())
                if covers(spec, dataset, model) if model else counts:
                    yield {"dataset": dataset, "model": model}, own.sort("adjusted_p", maintain_order=True).to_dicts()


def _is_left_out(row: TableRow) -> bool:
    """Whether the row says why something was not looked at in any period."""
    return not row["judged"] and row.get("slice") is None and row.get("n") is None


def _checks(name: str, place: TableRow, rows: Sequence[TableRow], allowed: float) -> Iterator[TableRow]:
    dataset, model = place["dataset"], place["model"]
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
        notes = (row["note"].rstrip(".") for row in skipped if row["note"])
        reason = max(notes, key=len, default="it has nothing to test")
        yield place | {"outcome": "undefined", "message": f"{subject} could judge nothing: {reason}."}
