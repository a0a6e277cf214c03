"""The metrics that benchlake knows by name: what to call them, and which belong together."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from models.records import Better
from models.units import conversion, is_rate

Family = Literal["throughput", "bandwidth", "latency", "other"]

DIRECTIONS = ("forward", "reverse")
LOADS = (0, 10, 50, 90)
"""The loads at which latency is measured, in percent of PDR."""


class MetricInfo(NamedTuple):
    """How a metric is presented."""

    label: str
    family: Family


_RATES = {
    "mrr": "MRR",
    "ndr": "NDR",
    "pdr": "PDR",
    "soak": "Soak",
    "ndr_upper": "NDR upper bound",
    "pdr_upper": "PDR upper bound",
    "soak_upper": "Soak upper bound",
    "reconf_rate": "Reconfiguration rate",
}
_LATENCY_STATISTICS = {"min": "Min", "avg": "Mean", "max": "Max", "p50": "P50", "p90": "P90", "p99": "P99"}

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
"""What tools measure beside their main metric, which like any metric of one's own is not listed here."""
COUNTER = "counter:"
"""Begins the name of a tool's custom counter. Its file does not say which way is better, so it is not watched."""

_COSTS = frozenset({"s", "B", "cycles", "instructions", "allocs", "errors", "J", "W"})
_DIRECTION_WORDS: dict[str, Better] = {
    **dict.fromkeys(("time", "latency", "duration", "memory", "size", "allocs", "allocations"), "lower"),
    **dict.fromkeys(("error", "errors", "failures", "loss", "miss", "misses", "drops", "retransmits"), "lower"),
    **dict.fromkeys(("throughput", "bandwidth", "speed", "speedup", "accuracy", "hits"), "higher"),
}

METRICS: dict[str, MetricInfo] = {
    **{metric: MetricInfo(label, "throughput") for metric, label in _RATES.items()},
    **{f"{metric}_bandwidth": MetricInfo(f"{label} bandwidth", "bandwidth") for metric, label in _RATES.items()},
    **{
        f"latency_{direction}_{load}_{statistic}": MetricInfo(f"{label} latency, {direction}, {load}% load", "latency")
        for direction in DIRECTIONS
        for load in LOADS
        for statistic, label in _LATENCY_STATISTICS.items()
    },
    "reconf_loss_time": MetricInfo("Reconfiguration loss time", "other"),
    "reconf_loss_packets": MetricInfo("Reconfiguration lost packets", "other"),
    "hoststack_rate": MetricInfo("Host stack rate", "throughput"),
    "hoststack_bandwidth": MetricInfo("Host stack bandwidth", "bandwidth"),
    "hoststack_latency": MetricInfo("Host stack latency", "latency"),
    "hoststack_duration": MetricInfo("Transfer time", "other"),
    "hoststack_retransmits": MetricInfo("Retransmits", "other"),
    "hoststack_completed_requests": MetricInfo("Completed requests", "other"),
    "hoststack_failed_requests": MetricInfo("Failed requests", "other"),
    **{metric: MetricInfo(label, "other") for metric, label in SIDE_METRICS.items()},
}


def describe(metric: str) -> MetricInfo:
    """A metric's label and family. An unknown metric goes by its name."""
    return METRICS.get(metric) or MetricInfo(metric, "other")


@lru_cache(maxsize=256)
def main_metric(unit: str) -> str:
    """The name for a measurement that has only a unit."""
    return "time" if conversion(unit)[0] == "s" else "throughput" if is_rate(unit) else "value"


@lru_cache(maxsize=1024)
def usual_direction(metric: str, unit: str) -> Better | None:
    """Which way is better, where the unit or the name leaves no doubt."""
    if conversion(unit)[0] in _COSTS:
        return "lower"
    named = {_DIRECTION_WORDS.get(word) for word in re.findall("[a-z]+", f"{metric} {unit}".lower())} - {None}
    if named:
        return named.pop() if len(named) == 1 else None
    return "higher" if is_rate(unit) else "lower" if unit.endswith("/op") else None
