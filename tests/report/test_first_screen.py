from evalreport.report.page import render_page
from tests.report.pages import binary_rows, run, section, table_rows, text

BARE = {"metrics": ["roc_auc", "recall"], "report": {"sections": []}}


def test_breached_gates_mark_their_cells_and_warnings_are_told_from_failures():
    gates = [
        {"metric": "roc_auc", "min": 0.99, "severity": "warn"},
        {"metric": "roc_auc", "min": 0.99, "model": "old"},
        {"metric": "recall", "min": 0.1},
    ]
    summary = section(render_page(run(binary_rows(), gates=gates, **BARE)), "summary")
    _, new, old, _ = table_rows(summary)
    assert new[1].endswith("! gate warns")
    assert old[1].endswith("✕ gate failed")
    assert "gate" not in new[-1] + old[-1]
    assert text(summary).index("Gate failed ROC AUC of old") < text(summary).index("Gate warns ROC AUC of")


def test_a_lone_model_has_a_bar_only_when_the_baseline_shares_its_scale():
    rows = binary_rows().with_columns(guess=binary_rows(seed=1)["new"])
    strong, weak = (
        section(render_page(run(rows, {"m": {"score": score}}, **BARE)), "summary") for score in ("new", "guess")
    )
    assert [len(row) for row in table_rows(strong)] == [3, 3, 3]
    assert weak.count('class="whisker"') == 2
