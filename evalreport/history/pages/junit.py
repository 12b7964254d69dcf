"""junit.xml: each model, analysis and check of a gate as a test case, which is what CI systems can display."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalreport.results.results import Results

_MOST_FLAGS = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(results: Results) -> str:
    root = Element("testsuites", name="evalreport")
    started, seconds = results.provenance.started, results.provenance.seconds
    suite = SubElement(
        root, "testsuite", name=results.name, timestamp=f"{started:%Y-%m-%dT%H:%M:%S}", time=f"{seconds:.3f}"
    )
    _add_models(suite, results)
    _add_analyses(suite, results)
    _add_gates(suite, results)
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {count: str(len(list(suite.iter(tag)))) for count, tag in tags.items()}
    indent(root)
    return _NOT_XML.sub("\ufffd", tostring(root, encoding="utf-8", xml_declaration=True).decode()) + "\n"


def _add_models(suite: Element, results: Results) -> None:
    for task in results.tasks:
        for model in task.working_models:
            SubElement(suite, "testcase", classname=f"{results.name}.{task.dataset}", name=f"model {model.name}")
    for failure in results.failures:
        group, name = f"{results.name}.{failure.dataset}", f"{failure.what} {failure.name}"
        case = SubElement(suite, "testcase", classname=group, name=name)
        _add_outcome(case, "error", failure.message)


def _add_analyses(suite: Element, results: Results) -> None:
    """A flag fails a test only through a gate. Without one it shows as a warning does."""
    for one in results.conclusions:
        case = SubElement(suite, "testcase", classname=f"{results.name}.{one.dataset}", name=f"analysis {one.name}")
        rows = results.rows_of(one)
        if flags := rows.filter("flagged")["message"].to_list():
            _add_outcome(case, "skipped", f"Flagged: {one.finding}")
        SubElement(case, "system-out").text = "\n".join(dict.fromkeys([one.finding, *flags[:_MOST_FLAGS]]))


def _add_gates(suite: Element, results: Results) -> None:
    for row in results.gates.iter_rows(named=True):
        place = [row["model"], row["class"] and f"class {row['class']}", row["slice"]]
        name = f"gate {row['gate'] + 1}, {row['rule']}: {', '.join(filter(None, place))}"
        case = SubElement(suite, "testcase", classname=f"{results.name}.{row['dataset']}", name=name)
        if row["outcome"] == "passed":
            SubElement(case, "system-out").text = row["message"]
        elif row["passed"]:
            _add_outcome(case, "skipped", f"The check was not judged: {row['message']}")
        elif row["severity"] == "warn":
            _add_outcome(case, "skipped", f"Warning: {row['message']}")
        else:
            _add_outcome(case, "failure", row["message"])


def _add_outcome(case: Element, tag: str, message: str) -> None:
    """Some CI services show the attribute, and GitLab shows the text."""
    SubElement(case, tag, message=message).text = message
