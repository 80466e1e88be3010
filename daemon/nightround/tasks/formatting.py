"""The one way in which an error is written for a person."""

import math


def format_error(value: float, unit: str | None, tolerance: float | None = None, bare: bool = False) -> str:
    """A percentage where `unit` is None, with digits enough to show a tenth of the tolerance.

    `bare` leaves out the unit, for the first end of a range.

    >>> format_error(0.123, None), format_error(0.123, None, 0.1), format_error(0.123, "m/s", 0.1)
    ('12.3%', '12%', '0.12 m/s')
    """
    if unit is None:
        digits = _decimals(100 * tolerance) if tolerance else 1
        return f"{100 * value:.{digits}f}{'' if bare else '%'}"
    fixed = tolerance and abs(value) <= 1e6 * tolerance
    number = f"{value:.{_decimals(tolerance)}f}" if fixed and tolerance else f"{value:.3g}"
    return number if bare else f"{number} {unit}".rstrip()


def _decimals(tolerance: float) -> int:
    return max(0, 1 - math.floor(math.log10(tolerance) + 1e-9))
