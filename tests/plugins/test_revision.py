import pytest

from evalreport.common import plugins
from evalreport.metrics.base import METRICS
from evalreport.metrics.function import function_metric
from evalreport.metrics.revision import revision
from tests.history.nights import Project, failures
from tests.plugins.sources import ERROR_COST

FILES = {
    "own.py": '''
from functools import partial

import polars as pl
import rates
from rates import DISCOUNT

from evalreport import RowMetric

MARGIN = 0.31
UNUSED = 0.32
LOST = pl.col("revenue") * 0.33

def scaled(by):
    def scale(value):
        return value * by
    return scale

class Tax:
    def on(self, value):
        return value * 0.34

TAX, halved = Tax(), scaled(0.35)

class Own(RowMetric):
    """Its help."""
    name = "own"
    better = "lower"
    version = 1
    fee: float = 0.36
    extra = pl.lit(0.37)

    def compute(self, row):
        # a comment
        return TAX.on(halved(LOST * MARGIN)) + self.fee + self.extra + rates.rate() + DISCOUNT + 0.38

def _score(truth, guess, power):
    return 0.39**power

score = partial(_score, power=0.41)
''',
    "rates.py": "import polars as pl\nDISCOUNT = pl.lit(0.42)\ndef rate():\n    return 0.43\n",
}


@pytest.fixture
def revisions(tmp_path):
    def revisions(old="", new=""):
        assert any(old in source for source in FILES.values())
        for name, source in FILES.items():
            (tmp_path / name).write_text(source.replace(old, new))
        with plugins.imported([tmp_path / "own.py"]):
            return revision(METRICS.get("own")()), revision(function_metric("own.score", {}))

    return revisions


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("version = 1", "version = 2"),
        ('"lower"', '"higher"'),
        *((f"0.{number}", "0.99") for number in (31, 33, 34, 35, 36, 37, 38, 42, 43)),
    ],
)
def test_a_change_of_meaning_is_noticed_wherever_it_is_written(revisions, old, new):
    (before, function_before), (after, function_after) = revisions(), revisions(old, new)
    assert before != after and function_before == function_after


@pytest.mark.parametrize("old", ["0.39", "0.41"])
def test_a_change_to_a_function_is_noticed(revisions, old):
    assert revisions()[1] != revisions(old, "0.99")[1]


@pytest.mark.parametrize(
    ("old", "new"), [("a comment", "another"), ("Its help", "Help"), ("0.32", "0.99"), (" * ", "*"), ("\n\n", "\n\n\n")]
)
def test_comments_layout_and_unused_code_do_not_count(revisions, old, new):
    assert revisions() == revisions(old, new)


def test_a_gate_does_not_compare_across_a_change(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "error_cost.py").write_text(ERROR_COST)
    project.night(plugins=["error_cost.py"], metrics=["error_cost"], gates=[{"metric": "error_cost", "max_drop": 0}])
    (tmp_path / "error_cost.py").write_text(ERROR_COST.replace("5.0", "1.0"))
    assert [gate["outcome"] for gate in failures(project.night())] == ["incomparable"]
