"""summary.md: a run in a few lines, for a pull request or a CI job's page."""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from evalreport.gates.outcome import broken_gates
from evalreport.gates.wording import NOT_JUDGED, estimate
from evalreport.results.results import Results

_HEADINGS = {
    "passed": "✅ {}: passed",
    "failed": "❌ {}: a gate failed",
    "error": "💥 {}: part of the run failed",
}
_MOST_LINES, _MOST_METRICS = 20, 6
# An underscore inside a word is plain text already, and metrics' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]")
_NUMBERED = re.compile(r"^(\d+)([.)] )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LINKED = re.compile(r"(?<=@)(?=\w)|(?<=#)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)")


def text(words: str) -> str:
    """Markdown that shows as these very words, and that links to nothing and mentions nobody."""
    inert = _MARKUP.sub(r"\\\g<0>", " ".join(words.split())[:600].translate(_ENTITIES))
    return _LINKED.sub("&#8203;", _NUMBERED.sub(r"\1\\\2", inert))


def summary(results: Results) -> str:
    blocks = [
        "## " + _HEADINGS[results.status].format(text(results.title)),
        _list(f"The {f.what} {f.name} failed on {f.dataset}: {f.message}" for f in results.failures),
        *_gates(results),
        *_leaderboards(results),
        *(["### Warnings", _list(results.warnings)] if results.warnings else []),
        f"Run {results.run}." if results.run else "",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _list(items: Iterable[str]) -> str:
    lines = [f"- {text(item)}" for item in items]
    rest = [f"- and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + rest)


def _gates(results: Results) -> Iterator[str]:
    if results.gates.is_empty():
        return
    broken = broken_gates(results)
    skipped = results.gates.filter(pl.col("passed"), pl.col("outcome") != "passed")
    judged = results.gates.height - skipped.height
    yield f"**Gates:** {judged - broken.height:,} of {judged:,} checks passed." if judged else "**Gates**"
    yield _list(
        f"{'Warning: ' * (severity == 'warn')}{message}"
        for severity, message in broken.select("severity", "message").rows()
    )
    if counts := skipped["outcome"].value_counts().sort("outcome").rows():
        yield f"Not judged: {', '.join(f'{count:,} {NOT_JUDGED[outcome]}' for outcome, count in counts)}."
    if not broken.is_empty():
        for earlier in results.earlier:
            yield f"Since the {earlier.role} run, {text(earlier.run)}:"
            yield _list(change.message for change in earlier.changes)


def _leaderboards(results: Results) -> Iterator[str]:
    overall = results.metrics.filter(pl.col("class").is_null(), pl.col("slice").is_null())
    verdicts = {(verdict.dataset, verdict.kind): verdict for verdict in results.verdicts}
    gated = set(results.gates["metric"])
    for task in results.tasks[:_MOST_LINES]:
        rows = overall.filter(pl.col("dataset") == task.dataset).select("model", "metric", "value", "low", "high")
        cells = {(model, metric): estimate(*numbers) for model, metric, *numbers in rows.rows()}
        verdict = verdicts.get((task.dataset, task.kind))
        models = [*dict.fromkeys([*(verdict.ranking if verdict else ()), *(m.name for m in task.models)])]
        metrics = [d.name for d in results.definitions if any((model, d.name) in cells for model in models)]
        metrics = sorted(metrics, key=lambda name: (name != metrics[0], name not in gated))[:_MOST_METRICS]
        yield f"### {text(task.dataset)} ({task.rows:,} rows)"
        yield text(verdict.headline) if verdict else ""
        lines = [_line(["Model", *map(text, metrics)]), _line(["---", *["---:"] * len(metrics)])]
        lines += [
            _line([text(model), *(cells.get((model, metric), "–") for metric in metrics)])
            for model in models[:_MOST_LINES]
        ]
        yield "\n".join(lines)
        if len(models) > _MOST_LINES:
            yield f"The best {_MOST_LINES} of {len(models):,} models."


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
