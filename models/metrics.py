"""The metrics that benchlake knows by name: what to call them, and which belong together."""

from typing import Literal, NamedTuple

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
}


def describe(metric: str) -> MetricInfo:
    """A metric's label and family. An unknown metric goes by its name."""
    return METRICS.get(metric) or MetricInfo(metric, "other")
