import numpy as np
import pytest
from scipy import stats

from evalreport.engine.inference.intervals import critical, two_sided_p


@pytest.mark.parametrize("freedom", [1, 29.5, 30, 47.3, 255, 1e6, np.inf])
def test_students_t_equals_scipys(freedom):
    t, tails = np.linspace(-12, 12, 97), np.geomspace(1e-9, 0.999, 60)
    assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(np.abs(t), freedom), rel=1e-6, abs=0)
    assert critical(tails, freedom) == pytest.approx(stats.t.isf(tails, freedom), rel=1e-7)
    assert two_sided_p([np.inf, np.nan], freedom) == pytest.approx([0, np.nan], nan_ok=True, abs=1e-90)
