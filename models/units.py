"""Base units for storage, and scaled units for people."""

import math
from typing import NamedTuple

from benchlake.models.unit_spellings import NAMED_RATES, conversion

__all__ = ["Scale", "conversion", "format_value", "is_rate", "scale_for", "to_base"]


class Scale(NamedTuple):
    """Divide a value in its base unit by `divisor`, and show it with `label`."""

    divisor: float
    label: str


_DECIMAL = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXED = (*NAMED_RATES, "ops/s", "items/s", "B", "B/s")

# Smallest first.
_SCALES = {
    **{base: [Scale(size, prefix + base) for prefix, size in _DECIMAL.items()] for base in _PREFIXED},
    "s": [Scale(1e-9, "ns"), Scale(1e-6, "\N{MICRO SIGN}s"), Scale(1e-3, "ms"), Scale(1.0, "s")],
}
_SIGNIFICANT_DIGITS = 4  # enough to show a change of 0.1%
# Numbers in this range are written out, as in 12,346. The first rounds to 1,000; from the second on, a float no
# longer has all their digits.
_SMALLEST_WRITTEN_OUT = 999.95
_LARGEST_WRITTEN_OUT = 1e15


def is_rate(unit: str) -> bool:
    """True if the unit is an amount in a time, such as `Mpps` or `req/min`."""
    base = conversion(unit).base.lower()
    return base.endswith(("/s", "/sec", "/second", "/min", "hz")) or base in NAMED_RATES


def to_base(value: float, unit: str) -> tuple[float, str]:
    """The same quantity in its base unit."""
    base, multiplier, divisor = conversion(unit)
    return value * multiplier / divisor, base


def scale_for(magnitude: float, unit: str) -> Scale:
    """The scale that shows values of about this size, in a base unit, with one to three digits before the point."""
    amount, _, per = unit.partition("/")
    scales = _SCALES.get(unit)
    if not scales and amount in ("s", "B"):
        # Such as `s/req` and `B/item`: only the part before the slash is scaled.
        scales = [Scale(divisor, f"{label}/{per}") for divisor, label in _SCALES[amount]]
    if not scales or not magnitude or not math.isfinite(magnitude):
        return Scale(1.0, unit)
    for scale in reversed(scales):
        if abs(magnitude) >= scale.divisor:
            return scale
    return scales[0]


def format_value(value: float | None, unit: str) -> str:
    """A value with its unit, such as `11.68 Mpps`; a dash where there is no finite value."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    # The scale follows the rounded value, or 999,999 pps would read 1,000 kpps.
    rounded = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    divisor, label = scale_for(rounded, unit)
    scaled = value / divisor or 0.0  # Never "-0".
    if _SMALLEST_WRITTEN_OUT <= abs(scaled) < _LARGEST_WRITTEN_OUT:
        number = f"{scaled:,.0f}"
    else:
        number = f"{rounded / divisor or 0.0:.{_SIGNIFICANT_DIGITS}g}"
    return f"{number} {label}".rstrip()
