import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.engine.common import binary, evaluate, row

FRAME = binary(100).with_columns(other=1 - pl.col("b"), margin=8 * pl.col("a") - 4)


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize(
    ("model", "negative", "positive"),
    [
        ({"scores": {"0": "other", "1": "a"}}, FRAME["other"], FRAME["a"]),
        ({"score": "a"}, 1 - FRAME["a"], FRAME["a"]),
        ({"score": "margin"}, -FRAME["margin"], FRAME["margin"]),
    ],
    ids=["its own column", "a probability", "a margin"],
)
def test_an_average_over_two_classes_ranks_the_negative_one_by_its_own_score(model, negative, positive, average):
    found = evaluate(FRAME, {"m": model}, [{"roc_auc": {"average": average}}], uncertainty=False).metrics
    expected = roc_auc_score(np.eye(2)[FRAME["y"]], np.column_stack([negative, positive]), average=average)
    assert row(found)["value"] == pytest.approx(expected, abs=1e-12)
