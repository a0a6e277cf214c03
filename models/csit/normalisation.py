"""Scaling results to what a 2 GHz processor would give. A testbed of unknown frequency is left as measured."""

from collections.abc import Iterable, Mapping

import polars as pl

from benchlake.models.metrics import METRICS

# CSIT's choice, so that normalised figures agree with its reports.
REFERENCE_GHZ = 2.0
_TESTBEDS_BY_GHZ = {
    2.0: ("3n-icxd", "2n-dnv", "3n-dnv"),
    2.2: ("3n-srf", "3n-snr", "3n-tsh"),
    2.3: ("2n-emr", "3n-emr", "2n-clx"),
    2.4: ("2n-gnr", "3n-gnr"),
    2.5: ("3n-oct", "2n-skx", "3n-skx", "2n-tx2"),
    2.6: ("2n-icx", "3n-icx"),
    2.8: ("2n-spr", "3na-spr", "3nb-spr"),
    2.9: ("2n-zn2",),
    3.0: ("3n-alt",),
    3.3: ("2n-grc",),
    3.4: ("1n-aws", "2n-aws"),
    3.5: ("2n-c6in", "2n-c7gn", "2n-c8gn"),
}
CSIT_GHZ = {testbed: ghz for ghz, testbeds in _TESTBEDS_BY_GHZ.items() for testbed in testbeds}
# Rates grow with the clock and delays shrink. Counts, and metrics that benchlake does not know, stay as they are.
_FAMILY_POWERS = {"throughput": 1, "bandwidth": 1, "latency": -1}
_POWERS = {name: _FAMILY_POWERS.get(info.family, 0) for name, info in METRICS.items()}


def factor(configured: Mapping[str, float]) -> pl.Expr:
    """What to multiply a value by, from the columns `testbed` and `metric`. `configured` is `Settings.frequencies`.

    It is 1 for a metric that does not follow the clock, and otherwise null where the frequency is unknown.
    """
    testbed = pl.col("testbed").cast(pl.String).str.to_lowercase()
    ghz = testbed.replace_strict(_frequencies(configured), default=None, return_dtype=pl.Float64)
    power = pl.col("metric").cast(pl.String).replace_strict(_POWERS, default=0, return_dtype=pl.Int8)
    return pl.when(power > 0).then(REFERENCE_GHZ / ghz).when(power < 0).then(ghz / REFERENCE_GHZ).otherwise(1.0)


def normalised(value: pl.Expr, configured: Mapping[str, float]) -> pl.Expr:
    """`value` at 2 GHz, or as measured where the frequency is unknown. Name those with `unknown_testbeds`."""
    return value * factor(configured).fill_null(1.0)


def unknown_testbeds(testbeds: Iterable[str | None], configured: Mapping[str, float]) -> list[str]:
    """The sorted names of those testbeds whose frequency is not known."""
    known = _frequencies(configured)
    return sorted({name or "(no testbed)" for name in testbeds if (name or "").lower() not in known})


def _frequencies(configured: Mapping[str, float]) -> dict[str, float]:
    return CSIT_GHZ | {name.lower(): float(ghz) for name, ghz in configured.items()}
