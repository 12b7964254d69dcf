"""Writes numbers with only the digits that their intervals support."""

import math

UNDEFINED = "–"
_ROUNDING = 1e-6  # an interval this narrow is a single point, blurred by single-precision replicates


def decimals(value: float, low: float | None = None, high: float | None = None) -> int:
    """Down to the first digit of the interval's half-width, or the second when that is a 1."""
    if low is not None and high is not None and high - low > _ROUNDING * abs(value):
        return min(10, max(int(high - low < 10), math.ceil(-math.log10((high - low) / 4) - 1e-9)))
    if value == round(value):
        return 0
    return min(10, max(0, 3 - math.floor(math.log10(abs(value)))))


def format_value(value: float | None, low: float | None = None, high: float | None = None) -> str:
    return UNDEFINED if value is None else _fixed(value, decimals(value, low, high))


def format_interval(value: float | None, low: float | None, high: float | None) -> str:
    """`0.89 to 0.93`, or nothing without an interval."""
    if value is None or low is None or high is None:
        return ""
    places = decimals(value, low, high)
    return f"{_fixed(low, places)} to {_fixed(high, places)}"


def format_p(p: float | None) -> str:
    if p is None:
        return UNDEFINED
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def _fixed(number: float, places: int) -> str:
    if abs(number) >= 1e15:  # a float holds no more digits than these
        return f"{number:.3g}".replace("-", "−")
    return f"{number:z,.{places}f}".replace("-", "−")
