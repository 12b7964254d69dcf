"""The one rule for the digits of a metric's value, so that a number reads the same wherever it stands.

A value has three decimals up to 1, and three significant digits from there on: 0.803, 1.39, 70.9 and 1,278.
It gets more only where those would hide its interval, its difference from a neighbour, or the number itself.
"""

import math

UNDEFINED = "–"
_MOST_DECIMALS = 12
_DUST = 5e-13  # what arithmetic leaves of a zero
_ROUNDING = 1e-6  # an interval this narrow is a single point, blurred by single-precision replicates


def decimals(value: float, low: float | None = None, high: float | None = None) -> int:
    """A whole number without an interval, such as a count, has none."""
    if low is None or high is None:
        return 0 if value == round(value) else _usual(abs(value))
    reach = (high - low) / 2
    places = _usual(max(abs(value), reach))  # a value near zero is written like the ends of its interval
    return max(places, _showing(reach)) if reach > max(_ROUNDING * abs(value), _DUST) else places


def _usual(size: float) -> int:
    if _ROUNDING < 1 - size <= 0.0005:  # three decimals would call it perfect
        return _showing(1 - size)
    if _DUST < size < 0.01:
        return min(_MOST_DECIMALS, _showing(size) + 1)
    return 3 - sum(size > step for step in (1 + _ROUNDING, 9.995, 99.95))


def _showing(size: float) -> int:
    """The decimals that reach a small number's first digit."""
    return min(_MOST_DECIMALS, math.ceil(-math.log10(size) - 1e-9))


def format_like(number: float, value: float, low: float | None, high: float | None) -> str:
    """A number to the digits of a value that stands beside it."""
    return _fixed(number, decimals(value, low, high))


def format_pair(value: float, other: float) -> tuple[str, str]:
    """Two numbers to the same digits, which are enough to tell them apart."""
    places = max(decimals(value), decimals(other))
    if not math.isclose(value, other, rel_tol=1e-12):
        places = max(places, _showing(abs(value - other)))
    return _fixed(value, places), _fixed(other, places)


def format_gap(gap: float, low: float | None = None, high: float | None = None) -> str:
    """A difference, with the digits that keep it from reading as none."""
    return _fixed(gap, max(decimals(gap, low, high), _showing(abs(gap)) if abs(gap) > _DUST else 0))


def format_value(value: float | None, low: float | None = None, high: float | None = None) -> str:
    return UNDEFINED if value is None else _fixed(value, decimals(value, low, high))


def format_interval(value: float | None, low: float | None, high: float | None) -> str:
    """`0.89 to 0.93`, or nothing without an interval."""
    if value is None or low is None or high is None:
        return ""
    places = decimals(value, low, high)
    return f"{_fixed(low, places)} to {_fixed(high, places)}"


def format_estimate(value: float | None, low: float | None, high: float | None) -> str:
    """`0.91 (0.89 to 0.93)`, or just the value without an interval."""
    interval = format_interval(value, low, high)
    return format_value(value, low, high) + (f" ({interval})" if interval else "")


def format_p(p: float | None) -> str:
    if p is None:
        return UNDEFINED
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def _fixed(number: float, places: int) -> str:
    if abs(number) >= 1e15:  # a float holds no more digits than these
        return f"{number:.3g}".replace("-", "−")
    return f"{number:z,.{places}f}".replace("-", "−")
