import pytest

from evalreport.results.digits import format_interval, format_p, format_value


@pytest.mark.parametrize(
    ("numbers", "value", "interval"),
    [
        ((0.91234, 0.861, 0.949), "0.91", "0.86 to 0.95"),
        ((0.91234, 0.9101, 0.9146), "0.912", "0.910 to 0.915"),
        ((-0.001, -0.06, 0.058), "0.00", "−0.06 to 0.06"),
        ((1234.5, 1100.2, 1400.7), "1,234", "1,100 to 1,401"),
        ((0.5, 0.5, 0.5 + 1e-9), "0.5000", "0.5000 to 0.5000"),
        ((0.5, 0.49999994, 0.5), "0.5000", "0.5000 to 0.5000"),
        ((561.6277, None, None), "561.6", ""),
        ((47.0, None, None), "47", ""),
        ((None, None, None), "–", ""),
    ],
)
def test_only_supported_digits_are_shown(numbers, value, interval):
    assert (format_value(*numbers), format_interval(*numbers)) == (value, interval)


def test_p_is_never_shown_as_zero():
    assert [format_p(p) for p in (0, 0.0274, 0.5)] == ["< 0.001", "0.027", "0.50"]
