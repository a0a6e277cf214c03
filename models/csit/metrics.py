"""The metrics of CSIT's tests, and which of them raise alerts by default."""

from benchlake.models.metric_info import MetricInfo

DIRECTIONS = ("forward", "reverse")
LOADS = (0, 10, 50, 90)
"""The loads at which latency is measured, in percent of PDR."""
_RATE_LABELS = {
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
CSIT_METRICS: dict[str, MetricInfo] = {
    **{metric: MetricInfo(label, "throughput") for metric, label in _RATE_LABELS.items()},
    **{f"{metric}_bandwidth": MetricInfo(f"{label} bandwidth", "bandwidth") for metric, label in _RATE_LABELS.items()},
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

MAIN_RATES = ("mrr", "ndr", "pdr", "soak", "hoststack_rate")
WATCHED_METRICS = (*MAIN_RATES, "latency_forward_50_avg", "latency_reverse_50_avg")
WATCHED_WITHOUT_RATE = "hoststack_bandwidth"
"""Watched only in a test that has none of MAIN_RATES."""
