import numpy as np
import pytest
from scipy import stats

from evalreport.gates.drops import Drop, assess


def assessed(sizes, allowed, false_alarms):
    """The first is the overall check."""
    drops = [Drop(size, allowed, at == 0, error=0.01, freedom=100) for at, size in enumerate(sizes)]
    assess(drops, false_alarms)
    return drops


def test_p_is_the_one_sided_tail_beyond_the_allowance():
    (finding,) = assessed([0.05], 0.02, 0.01)
    assert finding.failed
    assert finding.p == pytest.approx(stats.t.sf(3, 100), rel=0.01)


def test_all_checks_together_keep_to_the_rate_of_false_alarms():
    sizes = 0.01 * np.random.default_rng(0).standard_t(100, size=(2000, 21))
    alarms = [any(found.failed for found in assessed(night, 0, 0.1)) for night in sizes]
    assert 0.07 < np.mean(alarms) < 0.115


def test_the_detectable_drop_is_caught_four_times_in_five():
    detectable = assessed([0], 0.02, 0.01)[0].detectable
    sizes = detectable + 0.01 * np.random.default_rng(0).standard_t(100, size=1500)
    caught = [assessed([size], 0.02, 0.01)[0].failed for size in sizes]
    assert np.mean(caught) == pytest.approx(0.8, abs=0.03)
