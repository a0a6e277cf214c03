"""Exact counts, such as allocations. They have little or no noise, so they are watched beside a test's main metric."""

import numpy as np
import polars as pl

from benchlake.models.arrays import Floats, Integers, Mask
from benchlake.models.metrics import COUNTER_PREFIX

ALLOCATIONS = "allocs_per_op"
ALLOCATION_METRICS = (ALLOCATIONS, "bytes_per_op")
LEAST_ALLOCATED = 0.5
"""Less than this many bytes or allocations is no change. JMH divides its own few bytes among the operations."""
# Fewer runs cannot show that a counter repeats itself.
FEWEST_RUNS = 3
# Noise makes a run differ from both of its neighbours. In an exact counter, only changes in successive runs do.
MOST_LONE_SHARE = 0.1
# Averaging over a different number of iterations changes the last digits.
SAME_WITHIN = 1e-4

_METRIC = pl.col("metric").cast(pl.String)
IS_COUNTER = _METRIC.str.starts_with(COUNTER_PREFIX)
_IS_ALLOCATION = _METRIC.is_in(ALLOCATION_METRICS)
IS_SIDE_COUNT = IS_COUNTER | _IS_ALLOCATION
"""As `is_side_count`, by the column `metric`."""
IS_KNOWN_COUNT = _IS_ALLOCATION | _METRIC.str.contains(
    rf"(?i)^{COUNTER_PREFIX}(instructions|insns|allocs|allocations)(:[uk]+|/op|_per_(op|iter))?$"
)
"""True for a metric whose name says that it counts allocations or instructions."""
HAS_UNIT_OF_COUNT = pl.col("unit").cast(pl.String).str.contains(r"(?i)^(allocs|allocations|count|instructions)(/op)?$")


def is_side_count(metric: str) -> bool:
    """True for the metrics that tools count beside their main one. Such a count can change without the time."""
    return metric in ALLOCATION_METRICS or metric.startswith(COUNTER_PREFIX)


def is_too_small(before: pl.Expr, after: pl.Expr) -> pl.Expr:
    """True where allocations differ by less than LEAST_ALLOCATED, however many percent that is."""
    return (_IS_ALLOCATION & ((after - before).abs() < LEAST_ALLOCATED)).fill_null(False)


def are_exact(values: Floats, counts: Integers) -> Mask:
    """For each series, whether its values repeat from run to run. They lie end to end, `counts` of each."""
    series = np.repeat(np.arange(len(counts)), counts)
    repeats_previous = np.zeros(len(values), bool)
    repeats_previous[1:] = np.isclose(values[1:], values[:-1], rtol=SAME_WITHIN, atol=0) & (series[1:] == series[:-1])
    is_lone = ~repeats_previous & ~np.roll(repeats_previous, -1)
    is_lone[np.cumsum(counts) - 1] = False  # the newest run may be the first at a new level
    lone = np.bincount(series[is_lone], minlength=len(counts))
    is_exact: Mask = (counts >= FEWEST_RUNS) & (lone <= MOST_LONE_SHARE * counts)
    return is_exact
