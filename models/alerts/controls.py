"""When a series that shows no change counts as having held steady."""

from enum import IntEnum

import numpy as np
import polars as pl

from benchlake.models.alerts.counts import is_side_count
from benchlake.models.alerts.scope import Trait
from benchlake.models.arrays import Positions
from benchlake.models.metrics import describe

# A series has a say only if a change of the group's size would be this many standard errors in it.
STANDARD_ERRORS = 2.5
# A series followed the change if it moved at least this share of the way. Otherwise it held steady.
FOLLOWED = 0.5


class MetricKind(IntEnum):
    """Only series of one kind speak for each other: steady allocations or latencies say nothing of a rate."""

    MAIN = 0
    LATENCY = 1
    COUNT = 2


def kinds_of(metrics: pl.Series) -> Positions:
    """The MetricKind of each metric."""
    names = Trait.of(metrics)
    return np.array([_kind_of(name or "") for name in names.values], np.intp)[names.codes]


def _kind_of(metric: str) -> MetricKind:
    if is_side_count(metric):
        return MetricKind.COUNT
    return MetricKind.LATENCY if describe(metric).family == "latency" else MetricKind.MAIN
