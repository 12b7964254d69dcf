"""Flagged slices and analyses as sentences, the same on the page, in summary.md and in the terminal."""

import polars as pl

from evalreport.report import formats
from evalreport.results.records import Conclusion, Verdict
from evalreport.results.results import Results
from evalreport.results.tables import TableRow


def flagged_slices(results: Results, verdict: Verdict, metric: str | None = None) -> list[TableRow]:
    """Those on one metric, by default the verdict's: the better models first, and the surest first for each."""
    own = {"dataset": verdict.dataset, "metric": metric or verdict.metric}
    task = next(one for one in results.tasks if (one.dataset, one.kind) == (verdict.dataset, verdict.kind))
    order = list(dict.fromkeys([*verdict.ranking, *(model.name for model in task.models)]))
    flagged = results.slices.filter("flagged", pl.col("model").is_in(order), **own)
    values = results.metrics.filter(pl.col("class").is_null(), **own).select(
        "model", "slice", "n", "value", "low", "high"
    )
    return sorted(
        flagged.join(values, ["model", "slice"]).to_dicts(), key=lambda row: (order.index(row["model"]), row["p"])
    )


def slice_sentence(results: Results, row: TableRow) -> str:
    """Whose metric, how much worse, and than what."""
    gap, rest = (formats.value_like(amount, row) for amount in (abs(row["value"] - row["rest"]), row["rest"]))
    return (
        f"The {results.metric_title(row['metric'])} of {row['model']} is {formats.value(row)} where {row['slice']}, "
        f"which is {gap} worse than its {rest} on the other rows."
    )


def flag_messages(results: Results, conclusion: Conclusion, model: str | None = None) -> list[str]:
    """A sentence for each flagged row of an analysis, or of one model in it, the surest first."""
    rows = results.rows_of(conclusion).filter("flagged").sort("adjusted_p", maintain_order=True)
    return (rows if model is None else rows.filter(model=model))["message"].to_list()


def tells_of_a_flag(results: Results, conclusion: Conclusion) -> bool:
    """Whether the finding is itself the bad news. It may be about a good model while a worse one is flagged."""
    return any(message in conclusion.finding for message in flag_messages(results, conclusion))


def findings(results: Results, verdict: Verdict, most: int) -> list[str]:
    """What a text says of one task after the verdict: its flagged slices, and what each analysis concluded."""
    slices = flagged_slices(results, verdict)
    lines = [f"⚑ {slice_sentence(results, row)}" for row in slices[:most]]
    lines += [f"⚑ The report has {len(slices) - most:,} more."] * (len(slices) > most)
    for one in results.conclusions:
        if (one.dataset, one.kind) == (verdict.dataset, verdict.kind):
            lines.append(f"{'⚑ ' * tells_of_a_flag(results, one)}{one.heading}: {one.finding}")
            further = [message for message in flag_messages(results, one) if message not in one.finding]
            lines += [f"⚑ {one.heading}: {message}" for message in further[: most - 1]]
    return lines
