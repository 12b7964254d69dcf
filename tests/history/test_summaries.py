from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evalreport.history.summaries import text
from tests.history.nights import DROP, rows

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    "words",
    [
        "</script>",
        "a|b",
        "[x](y)",
        "**b** _i_ `c` ~~s~~",
        "# h",
        "12. x",
        "- x",
        "a\\",
        "&amp;",
        "roc_auc",
        "@team #1",
    ],
)
def test_users_text_stays_text_in_markdown(words):
    tokens = MARKDOWN.parse(text(words))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(part.type, part.content.replace("\u200b", "")) for part in tokens[1].children] == [("text", words)]


def test_a_metric_at_k_can_be_searched_for_and_an_address_is_no_link():
    assert [text(words) == words for words in ("nDCG@10.", "me@10.example.org", "@10")] == [True, False, False]


def test_the_summary_and_the_test_report_explain_a_failure(project):
    regions = ("north", "<b>&|\x07")
    warn = {"metric": "recall", "min": 1, "severity": "warn"}
    project.night(rows(regions=regions), gates=[DROP | {"slices": True}, warn])
    project.night(rows(1, regions=regions, broken=regions[1]))

    page = MARKDOWN.render((project.report / "summary.md").read_text())
    for expected in (
        "a gate failed",
        "region=&lt;b&gt;&amp;|",
        "Gate warns: Recall",
        "The data changed",
        "<td>model</td>",
    ):
        assert expected in page

    suite = ElementTree.parse(project.report / "junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["5", "2", "0", "1"]
    assert (
        "region=<b>&|"
        in suite.findall("testcase/failure")[-1].get("message") + suite.findall("testcase/failure")[0].text
    )


def test_the_summary_has_room_for_a_gated_metric(project):
    metrics = ["roc_auc", "f1", "accuracy", "precision", "recall", "mcc", "brier"]
    project.night(metrics=metrics, gates=[{"metric": "brier", "max": 1}])
    assert "| Model | ROC AUC | Brier score | F1 |" in (project.report / "summary.md").read_text()
