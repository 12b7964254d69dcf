import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from tests.engine.common import evaluate, row

TRUTH, SAID = [0, 0, 0, 1, 1, 1, 2, 2, 2, 2], [0, 0, 1, 1, 0, 2, 2, 2, 1, 1]
WORDS = ["low", "medium", "high"]
KAPPAS = ["cohen_kappa", "sklearn.metrics.cohen_kappa_score"]


def kappa(name, spelt, dataset=None, **options):
    frame = pl.DataFrame({"y": [spelt[code] for code in TRUTH], "said": [spelt[code] for code in SAID]})
    return row(evaluate(frame, {"m": {"prediction": "said"}}, [{name: options}], dataset, uncertainty=False).metrics)


@pytest.mark.parametrize("name", KAPPAS)
def test_words_have_no_order_of_their_own(name):
    found = kappa(name, WORDS, weights="quadratic")
    assert found["value"] is None
    assert "`classes`" in found["note"]
    assert kappa(name, WORDS)["value"] == pytest.approx(cohen_kappa_score(TRUTH, SAID))


@pytest.mark.parametrize("name", KAPPAS)
@pytest.mark.parametrize(
    ("spelt", "dataset"),
    [
        (WORDS, {"classes": WORDS}),
        ([2, 1, 3], {"classes": [2, 1, 3]}),
        ([8, 9, 10], None),
        ([0, 1, 2], {"labels": dict(enumerate(WORDS))}),
    ],
)
def test_declared_classes_and_numbers_give_the_order(name, spelt, dataset):
    expected = cohen_kappa_score(TRUTH, SAID, weights="quadratic")
    assert kappa(name, spelt, dataset, weights="quadratic")["value"] == pytest.approx(expected)
