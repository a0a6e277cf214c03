"""The metrics that benchlake knows by name: what to call them, and which belong together."""

from functools import lru_cache

from benchlake.models.csit.metrics import CSIT_METRICS
from benchlake.models.metric_info import MetricInfo
from benchlake.models.unit_spellings import Conversion, conversion
from benchlake.models.units import is_rate

SIDE_METRICS = {
    "cpu_time": "CPU time",
    "user_time": "User time",
    "system_time": "System time",
    "peak_memory": "Peak memory",
    "bytes_per_op": "Allocated bytes",
    "allocs_per_op": "Allocations",
    "bytes_per_second": "Bytes per second",
    "items_per_second": "Items per second",
    "sent_throughput": "Sent throughput",
    "retransmits": "TCP retransmits",
    "udp_jitter": "UDP jitter",
    "udp_loss": "UDP loss",
}
"""Labels for what tools measure beside their main metric."""
METRICS: dict[str, MetricInfo] = {
    **CSIT_METRICS,
    **{metric: MetricInfo(label, "other") for metric, label in SIDE_METRICS.items()},
}
"""A tool's main metric and a user's own metrics are not listed: they go by their names."""
COUNTER_PREFIX = "counter:"
"""Begins the name of a tool's custom counter. It is watched only if it is exact; see `alerts.counts`."""

_UNNAMED = "value"
LATENCY_METRICS = [metric for metric, info in METRICS.items() if info.family == "latency"]


def describe(metric: str) -> MetricInfo:
    """A metric's label and family. An unknown metric goes by its name."""
    return METRICS.get(metric) or MetricInfo(metric, "other")


@lru_cache(maxsize=256)
def main_metric(unit: str) -> str:
    """The name for a measurement that has only a unit."""
    if conversion(unit).base == "s":
        return "time"
    return "throughput" if is_rate(unit) else _UNNAMED


def respell_measure(metric: str, unit: str) -> tuple[str, Conversion]:
    """The name and the conversion that a stored measurement would get if its file were read today.

    A lake keeps a unit as written if its spelling was not known then, and calls such a measurement `value` by default.
    """
    found = conversion(unit)
    needs_name = metric == _UNNAMED and found.base != unit
    return (main_metric(unit) if needs_name else metric), found
