"""Base units for storage, and scaled units for people."""

import math
from typing import NamedTuple


class Scale(NamedTuple):
    """Divide a value in its base unit by `divisor`, and show it with `label`."""

    divisor: float
    label: str


_DECIMAL = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_BINARY = {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
_RATES = ("pps", "cps", "rps", "bps", "ops/s", "items/s")
_RATE_NAMES = (*_RATES, "qps", "tps", "fps", "iops", "flops", "gflops")
_BYTES = ("B", "B/s")
_PER_SECOND = {"ns": 1e9, "us": 1e6, "\N{MICRO SIGN}s": 1e6, "\N{GREEK SMALL LETTER MU}s": 1e6, "ms": 1e3}
_PER_SECOND |= {"nsec": 1e9, "usec": 1e6, "msec": 1e3, "nanoseconds": 1e9, "microseconds": 1e6, "milliseconds": 1e3}
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "min": 60.0, "hr": 3600.0, "day": 86400.0}

# unit: (base unit, multiplier, divisor). Small units divide, as 1e6 is exact in binary and 1e-6 is not.
_CONVERSIONS = {
    **{prefix + base: (base, size, 1.0) for base in _RATES + _BYTES for prefix, size in _DECIMAL.items()},
    **{"K" + base: (base, 1e3, 1.0) for base in _RATES},
    **{prefix + base: (base, size, 1.0) for base in _BYTES for prefix, size in _BINARY.items()},
    **{unit: ("s", 1.0, count) for unit, count in _PER_SECOND.items()},
    **{f"ops/{unit}": ("ops/s", count, 1.0) for unit, count in _PER_SECOND.items()},
    **{f"{unit}/op": ("s", 1.0, count) for unit, count in _PER_SECOND.items()},
    **{unit: ("s", count, 1.0) for name, count in _SECONDS.items() for unit in (name, f"{name}/op")},
    **{f"ops/{unit}": ("ops/s", 1.0, count) for unit, count in _SECONDS.items()},
    **{f"{prefix}bit{end}": ("bps", size, 1.0) for prefix, size in _DECIMAL.items() for end in ("/s", "s/s", "s/sec")},
    **dict.fromkeys(("B/op", "bytes"), ("B", 1.0, 1.0)),
    **{"K" + base: (base, 1e3, 1.0) for base in _BYTES},
}

# Smallest first.
_SCALES = {
    **{base: [Scale(size, prefix + base) for prefix, size in _DECIMAL.items()] for base in _RATES + _BYTES},
    "s": [Scale(1e-9, "ns"), Scale(1e-6, "\N{MICRO SIGN}s"), Scale(1e-3, "ms"), Scale(1.0, "s")],
}
_SIGNIFICANT_DIGITS = 4


def conversion(unit: str) -> tuple[str, float, float]:
    """The base unit, and what to multiply and then divide a value by. An unknown unit is its own base."""
    return _CONVERSIONS.get(unit) or (unit, 1.0, 1.0)


def is_rate(unit: str) -> bool:
    base = conversion(unit)[0]
    return base.lower().endswith(("/s", "/sec", "/second", "/min", "hz")) or base.lower() in _RATE_NAMES


def to_base(value: float, unit: str) -> tuple[float, str]:
    """The same quantity in its base unit."""
    base, multiplier, divisor = conversion(unit)
    return value * multiplier / divisor, base


def scale_for(magnitude: float, unit: str) -> Scale:
    """The scale that shows values of about this size, in a base unit, with one to three digits before the point."""
    scales = _SCALES.get(unit)
    if not scales or not magnitude or not math.isfinite(magnitude):
        return Scale(1.0, unit)
    return next((scale for scale in reversed(scales) if abs(magnitude) >= scale.divisor), scales[0])


def format_value(value: float | None, unit: str) -> str:
    """A value with its unit, such as `11.68 Mpps`; a dash where there is no finite value."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    # The scale follows the rounded value, or 999,999 pps would read 1,000 kpps.
    rounded = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    divisor, label = scale_for(rounded, unit)
    scaled = value / divisor or 0.0  # Never "-0".
    number = f"{scaled:,.0f}" if 999.95 <= abs(scaled) < 1e15 else f"{rounded / divisor or 0.0:.{_SIGNIFICANT_DIGITS}g}"
    return f"{number} {label}".rstrip()
