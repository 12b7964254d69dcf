import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalreport
from evalreport import RefusedError
from tests.engine.common import binary

PLUGIN = '''
from dataclasses import dataclass

from evalreport import Analysis, Inputs, Need, Statistic, UndefinedError


@dataclass(frozen=True)
class Total(Statistic):
    column: str
    scale: float = 1

    def tally(self, batch, model, survey):
        return batch.columns[self.column].sum() / self.scale


class Share(Analysis):
    """A column's total, as a share of the reference's."""

    name = "share"
    column: str
    reference: str

    def inputs(self):
        return Inputs(columns=[self.column], reference=self.reference)

    def needs(self, study):
        yield Need(None, Total(self.column, study.learned or 1))

    def learn(self, study, gathered):
        return gathered.tally(None, Total(self.column))

    def conclude(self, study, gathered):
        yield {"value": gathered.tally(None, Total(self.column, study.learned))}


class Given(Analysis):
    """Repeats the p-values that it is given."""

    name = "given"
    p: list[float] = []
    trouble: str = ""

    def conclude(self, study, gathered):
        if self.trouble:
            raise (UndefinedError if self.trouble == "thin" else KeyError)(self.trouble)
        for model in study.models:
            yield from ({"model": model.name, "value": p, "p": p} for p in self.p)
'''


@pytest.fixture
def config(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)

    def make(*analyses, **top):
        return {
            "datasets": {"new": {"target": "y"}, "old": {"target": "y"}},
            "models": {"a": {"score": "a"}, "b": {"score": "b"}},
            "metrics": ["accuracy"],
            "uncertainty": {"replicates": 50},
            "report": {"sections": []},
            "plugins": [str(tmp_path / "mine.py")],
            "analyses": list(analyses),
        } | top

    return make


DATA = {"new": binary(100, 1), "old": binary(300, 2)}


def test_the_reference_is_counted_first_and_the_results_keep_the_configs_order(config):
    results = evalreport.evaluate(config({"share": {"column": "w", "reference": "old"}}), DATA)
    assert [task.dataset for task in results.tasks] == ["new", "old"]
    [row] = results.analyses["share"].to_dicts()
    assert (row["dataset"], row["model"], row["flagged"], row["judged"]) == ("new", None, False, False)
    assert row["value"] == pytest.approx(DATA["new"]["w"].sum() / DATA["old"]["w"].sum())


def test_flags_are_corrected_over_all_datasets_and_models(config):
    everywhere, alone = {"given": {"p": [0.02]}}, {"given": {"p": [0.02], "as": "one", "dataset": "old", "model": "b"}}
    found = evalreport.evaluate(config(everywhere, alone), DATA).analyses
    assert found["given"].select("adjusted_p", "flagged").rows() == [(0.08, False)] * 4
    assert found["one"].select("dataset", "model", "flagged").rows() == [("old", "b", True)]


def test_it_is_saved_and_drawn_and_opens_without_its_plugin(config, tmp_path):
    results = evalreport.run(config({"given": {"p": [0.001, 0.5]}}), tmp_path / "out", data=DATA)
    folder = tmp_path / "out/report"
    assert len(json.loads((folder / "results.json").read_text())["analyses"]["given"]) == 8
    assert "a: value 0.0010, p 0.001. 2 rows are flagged." in (folder / "index.html").read_text()
    saved = evalreport.read_results(folder)
    assert_frame_equal(saved.analyses["given"], results.analyses["given"])
    assert saved._repr_html_().count("aria-label=&quot;flagged&quot;") == 6


def test_one_that_breaks_fails_the_run_and_one_without_evidence_does_not(config):
    thin = evalreport.evaluate(config({"given": {"trouble": "thin"}}), DATA)
    assert (thin.status, thin.conclusions[0].finding) == ("passed", "Not judged: thin.")
    broken = evalreport.evaluate(config({"given": {"trouble": "bug"}}), DATA)
    assert broken.status == "error" and broken.failures[0].message.startswith("KeyError: ")
    assert "(mine.py, line" in broken.failures[0].message
    assert broken.metrics.filter(pl.col("value").is_not_null()).height


@pytest.mark.parametrize(
    ("analyses", "message"),
    [
        (["givn"], "Unknown analysis 'givn'. Did you mean 'given'"),
        (["given", "given"], "listed twice"),
        ([{"given": {"q": 1}}], "The analysis 'given' has no option 'q'. It takes: p, trouble, as, dataset, model"),
        ([{"given": {"model": "c"}}], "no model named 'c'"),
        ([{"share": {"column": "nope", "reference": "old"}}], "has no column 'nope'"),
        ([{"share": {"column": "w", "reference": "olde"}}], "no dataset named 'olde'. Did you mean 'old'"),
        ([{"share": {"column": "w", "reference": "old", "dataset": "old"}}], "needs another dataset"),
        ([{"share": {"column": "w", "reference": name, "as": name}} for name in DATA], "each other's reference"),
    ],
)
def test_mistakes_are_refused(config, analyses, message):
    with pytest.raises(RefusedError, match=message):
        evalreport.evaluate(config(*analyses), DATA)


@pytest.mark.parametrize(
    ("p", "gates", "outcomes"),
    [
        (0.009, [], ["failed"]),
        (0.03, [], ["passed"]),  # flagged at 5%, which is more than the gates' 1%
        (0.009, [{"metric": "accuracy", "max_drop": 1, "dataset": "new", "model": "a"}], ["passed", "first"]),
    ],
)
def test_a_gate_spends_its_share_of_the_false_alarms(config, p, gates, outcomes):
    analysis = {"given": {"p": [p], "dataset": "new", "model": "a"}}
    results = evalreport.evaluate(config(analysis, gates=[{"analysis": "given"}, *gates]), DATA)
    assert results.analyses["given"]["flagged"].all()
    assert results.gates["outcome"].to_list() == outcomes


def test_flags_reach_the_summary_and_junit(config, tmp_path):
    gates = [{"analysis": "given", "model": "b", "dataset": "old"}]
    results = evalreport.run(config({"given": {"p": [1e-5]}}, gates=gates), tmp_path / "out", data=DATA)
    assert (results.status, results.gates.select("dataset", "model").rows()) == ("failed", [("old", "b")])
    assert "⚑ Given on old: a: value 0.000010, p &lt; 0.001" in (tmp_path / "out/report/summary.md").read_text()
    junit = (tmp_path / "out/report/junit.xml").read_text()
    assert junit.count("<failure") == 1 and junit.count('<skipped message="Flagged: ') == 2


def test_a_gate_on_an_analysis_that_judged_nothing_says_so(config, tmp_path):
    evalreport.run(config({"given": {"trouble": "thin"}}, gates=[{"analysis": "given"}]), tmp_path / "out", data=DATA)
    summary = (tmp_path / "out/report/summary.md").read_text()
    assert "could judge nothing: thin" in summary and "passed" not in summary


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"analysis": "givn"}, "no analysis 'givn'. Did you mean 'given'"),
        ({"analysis": "given", "min": 1}, "takes no `min`"),
        ({"min": 1}, "needs `metric` or `analysis`"),
        ({"analysis": "given", "model": "b"}, "matches nothing"),
    ],
)
def test_a_gate_that_could_never_fail_is_refused(config, gate, message):
    with pytest.raises(RefusedError, match=message):
        evalreport.evaluate(config({"given": {"p": [0.5], "model": "a"}}, gates=[gate]), DATA)
