import pytest

from evalreport.results.digits import format_interval, format_p, format_pair, format_value


@pytest.mark.parametrize(
    ("numbers", "value", "interval"),
    [
        ((0.91234, 0.861, 0.949), "0.912", "0.861 to 0.949"),
        ((0.91234, 0.9101, 0.9146), "0.912", "0.910 to 0.915"),
        ((-0.001, -0.06, 0.058), "−0.001", "−0.060 to 0.058"),
        ((0.91234, 0.9121, 0.9126), "0.9123", "0.9121 to 0.9126"),
        ((1.0, 0.912, 1.0), "1.000", "0.912 to 1.000"),
        ((0.99972, 0.9812, 1.0), "0.9997", "0.9812 to 1.0000"),
        ((0.0, -1e-17, 2e-17), "0.000", "0.000 to 0.000"),
        ((44.27, 40.1, 49.96), "44.3", "40.1 to 50.0"),
        ((0.01, -3.41, 3.62), "0.01", "−3.41 to 3.62"),
        ((0.000123, None, None), "0.00012", ""),
        ((1234.5, 1100.2, 1400.7), "1,234", "1,100 to 1,401"),
        ((0.5, 0.5, 0.5 + 1e-9), "0.500", "0.500 to 0.500"),
        ((0.5, 0.49999994, 0.5), "0.500", "0.500 to 0.500"),
        ((561.6277, None, None), "562", ""),
        ((47.0, None, None), "47", ""),
        ((None, None, None), "–", ""),
    ],
)
def test_a_value_has_three_digits_unless_its_interval_needs_more(numbers, value, interval):
    assert (format_value(*numbers), format_interval(*numbers)) == (value, interval)


def test_a_pair_has_the_digits_that_tell_it_apart():
    assert format_pair(0.79996, 0.8) == ("0.79996", "0.80000")
    assert format_pair(0.7, 0.8) == ("0.700", "0.800")
    assert format_pair(12, 15) == ("12", "15")


def test_p_is_never_shown_as_zero():
    assert [format_p(p) for p in (0, 0.0274, 0.5)] == ["< 0.001", "0.027", "0.50"]
