"""A run as CI services show it: summary.md for a pull request or a job's page, and junit.xml for its tests."""

import math
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalreport.common.phrases import capital
from evalreport.gates.drops import ROUNDING
from evalreport.gates.outcome import STANDING_WORDS, count_checks, remedy, standing
from evalreport.report.findings.story import story_of
from evalreport.report.view import View, views_of
from evalreport.results.digits import format_estimate, format_pair, format_value
from evalreport.results.results import Results
from evalreport.results.tables import TableRow, part_of

_SIGNS = {"passed": "✅", "warned": "⚠️", "unjudged": "❔", "incomplete": "❔", "failed": "❌", "error": "💥"}
_MOST_LINES, _MOST_METRICS, _MOST_FINDINGS, _MOST_FLAGS = 20, 6, 16, 100
# An underscore inside a word is plain text already, and metrics' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=/]")  # GitLab runs a line such as /merge
_NUMBERED = re.compile(r"^(\d+)([.)] )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LINKED = re.compile(r"(?<=@)(?=\w)(?!(?<=\w@)\d+\b(?![.-]\w))|(?<=[#!])(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def summaries(results: Results) -> dict[str, str]:
    """By the name of its file."""
    return {"summary.md": summary(results), "junit.xml": junit(results)}


def text(words: str) -> str:
    """Markdown that shows as these very words, and that links to nothing and mentions nobody."""
    inert = _MARKUP.sub(r"\\\g<0>", " ".join(words.split())[:600].translate(_ENTITIES))
    return _LINKED.sub("&#8203;", _NUMBERED.sub(r"\1\\\2", inert))


def summary(results: Results) -> str:
    story, state, title = story_of(results), standing(results), text(results.title)
    blocks = [
        f"## {title}" if state == "ungated" else f"## {_SIGNS[state]} {title}: {STANDING_WORDS[state]}",
        f"**{text(story.headline)}**",
        _list(story.lines(_MOST_FINDINGS)),
        f"**Gates:** {count_checks(results)}" if results.gates.height else "",
        _code_kept(remedy(results)),
        *(block for view in views_of(results)[:_MOST_LINES] for block in _task(view)),
        *_changes(results),
        *(["### Warnings", _list(results.warnings)] if results.warnings else []),
        f"Run {results.run}." if results.run else "",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _list(items: Iterable[str]) -> str:
    lines = [f"- {text(item)}" for item in items]
    rest = [f"- and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + rest)


def _code_kept(sentence: str) -> str:
    """A command between backticks stays code, so that it can be copied."""
    pieces = " ".join(sentence.split()).split("`")
    return f"`{pieces[1]}` {text(pieces[2])}" if len(pieces) == 3 and not pieces[0] else text(sentence)


def _changes(results: Results) -> Iterator[str]:
    for earlier in {one.run: one for one in reversed(results.earlier)}.values():
        yield f"### Since the {earlier.role} run" + (f", {text(earlier.run)}" if earlier.run else "")
        yield _list(change.message for change in earlier.changes)
    if any(earlier.values for earlier in results.earlier):
        yield "A change in the tables may be noise. Only a `max_drop` gate tests it."


def _task(view: View) -> Iterator[str]:
    yield f"### {text(view.label)} ({view.counted(view.task.rows)})"
    yield text(view.readable(view.verdict.headline)) if view.verdict else ""
    models = [model.name for model in view.models[:_MOST_LINES]]
    then = next((one.values for one in view.results.earlier if one.role == "baseline"), {})
    columns = [["Model", "---", *map(text, models)]]
    deciding = {*(one.name for one in view.definitions[:1]), *view.own(view.results.gates)["metric"]}
    for metric in view.definitions[:_MOST_METRICS]:
        cells = [view.overall.get((model, metric.name)) for model in models]
        if metric.name not in deciding:  # as on the console, so that the table fits a comment
            cells = [row and row | {"low": None, "high": None} for row in cells]
        columns.append([text(capital(metric.title)), "---:", *(_cell(row, then, metric.better) for row in cells)])
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
    if len(view.models) > _MOST_LINES:
        yield f"The best {_MOST_LINES} of {len(view.models):,} models."


def _cell(row: TableRow | None, baseline: dict[str, float], better: str | None) -> str:
    if row is None:
        return "–"
    shown, then = format_estimate(row["value"], row["low"], row["high"]), baseline.get(row["key"])
    if then is None or row["value"] is None:
        return shown
    if math.isclose(row["value"], then, rel_tol=ROUNDING):
        return f"{shown}<br>the same as the baseline"
    rose = row["value"] > then
    direction = ("higher" if rose else "lower") if not better else "better" if rose == (better == "higher") else "worse"
    change, before = format_value(abs(row["value"] - then)), format_pair(row["value"], then)[1]
    return f"{shown}<br>{change} {direction} than the baseline ({before})"


def junit(results: Results) -> str:
    """Each model, analysis and check of a gate is a test case."""
    root = Element("testsuites", name="evalreport")
    started, seconds = f"{results.provenance.started:%Y-%m-%dT%H:%M:%S}", f"{results.provenance.seconds:.3f}"
    suite = SubElement(root, "testsuite", name=results.name, timestamp=started, time=seconds)
    for dataset, name, messages in _test_cases(results):
        case = SubElement(suite, "testcase", classname=f"{results.name}.{dataset}", name=name)
        for tag, message in messages.items():  # some services show the attribute, and GitLab shows the text
            SubElement(case, tag, {} if tag == "system-out" else {"message": message}).text = message
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {count: str(len(list(suite.iter(tag)))) for count, tag in tags.items()}
    indent(root)
    return _NOT_XML.sub("\ufffd", tostring(root, encoding="utf-8", xml_declaration=True).decode()) + "\n"


def _test_cases(results: Results) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each one's dataset and name, and its messages by their tags."""
    for task in results.tasks:
        yield from ((task.dataset, f"model {model.name}", {}) for model in task.working_models)
    for failure in results.failures:
        yield failure.dataset, f"{failure.what} {failure.name}", {"error": failure.message}
    for one in results.conclusions:  # a flag fails a test only through a gate, and otherwise shows as a warning does
        flags = results.rows_of(one).filter("flagged")["message"].to_list()
        told = {"system-out": "\n".join(dict.fromkeys([one.finding, *flags[:_MOST_FLAGS]]))}
        yield one.dataset, f"analysis {one.name}", ({"skipped": f"Flagged: {one.finding}"} if flags else {}) | told
    for row in results.gates.to_dicts():
        if row["passed"]:
            tag, start = ("system-out", "") if row["outcome"] == "passed" else ("skipped", "The check was not judged: ")
        else:
            tag, start = ("skipped", "Warning: ") if row["severity"] == "warn" else ("failure", "")
        place = ", ".join(filter(None, [row["model"], part_of(row)]))
        yield row["dataset"], f"gate {row['gate'] + 1}, {row['rule']}: {place}", {tag: start + row["message"]}
