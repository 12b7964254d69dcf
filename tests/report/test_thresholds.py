import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evalreport.statistics.scores.cuts import round_steps, shortest_between

numbers = st.floats(-1e300, 1e300, allow_nan=False) | st.floats(0, 1)


@given(st.lists(numbers, min_size=2, unique=True))
def test_a_threshold_between_two_scores_parts_them(scores):
    ascending = np.unique(scores)
    found = shortest_between(ascending[:-1], ascending[1:])
    assert ((ascending[:-1] < found) & (found <= ascending[1:])).all()


def test_thresholds_are_short():
    found = shortest_between(np.array([0.4821, 0.29, -0.3, 0.99991]), np.array([0.5377, 0.3, 0.2, 0.99997]))
    assert [repr(one) for one in found.tolist()] == ["0.5", "0.3", "0.0", "0.99994"]


@given(numbers, numbers, st.integers(10, 200))
def test_round_steps_cover_the_range(one, other, most):
    low, high = sorted([one, other])
    steps = round_steps(low, high, most)
    assert steps[0] <= low < steps[1]
    assert steps[-2] <= high < steps[-1]
    assert len(steps) <= most + 3
