import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.units import format_value, scale_for, to_base


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (59, "us", (59e-6, "s")),
        (1.5, "ms", (1.5e-3, "s")),
        (2, "Gbps", (2e9, "bps")),
        (2, "MiB/s", (2 * 2**20, "B/s")),
        (3, "ops/ms", (3000, "ops/s")),
        (7, "widgets", (7, "widgets")),
    ],
)
def test_to_base(value, unit, expected):
    assert to_base(value, unit) == expected


@given(st.integers(0, 10**7))
def test_microseconds_are_exact(count):
    assert to_base(count, "us") == (float(f"{count}e-6"), "s")


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (11680498.355, "pps", "11.68 Mpps"),
        (7849294894.6, "bps", "7.849 Gbps"),
        (999_999, "pps", "1 Mpps"),
        (-2500, "cps", "-2.5 kcps"),
        (59e-6, "s", "59 µs"),
        (2.5e-10, "s", "0.25 ns"),
        (12345.6, "s", "12,346 s"),
        (-0.0, "s", "0 s"),
        (40001, "requests", "40,001 requests"),
        (0.5, "", "0.5"),
        (None, "pps", "\N{EN DASH}"),
        (math.nan, "pps", "\N{EN DASH}"),
    ],
)
def test_format_value(value, unit, text):
    assert format_value(value, unit) == text


@given(st.floats(1e-12, 1e18), st.sampled_from(["pps", "bps", "s", "B/s", "packets"]))
def test_the_number_and_its_label_agree(value, unit):
    number, label = format_value(value, unit).split()
    assert to_base(float(number.replace(",", "")), label) == (pytest.approx(value, rel=1e-3, abs=0), unit)
    divisor, label = scale_for(value, unit)
    assert to_base(value / divisor, label) == (pytest.approx(value, rel=1e-12, abs=0), unit)
