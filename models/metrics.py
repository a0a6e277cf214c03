"""The metrics that benchlake knows by name: what to call them, and which belong together."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from benchlake.models.records import Better
from benchlake.models.unit_spellings import TIME_SHARE, Conversion, conversion, split_unit
from benchlake.models.units import is_rate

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

_UNNAMED = "value"

_MISHAPS = ("errors", "failures", "misses", "drops", "retransmits", "timeouts", "retries", "faults")
_DIRECTION_WORDS: dict[str, Better] = {
    **dict.fromkeys(("time", "latency", "duration", "memory", "size", "allocs", "allocations"), "lower"),
    **dict.fromkeys((*_MISHAPS, "error", "failure", "loss", "miss"), "lower"),
    **dict.fromkeys(("throughput", "bandwidth", "speed", "speedup", "accuracy", "hits"), "higher"),
}
# What a unit spends, as in `cycles` or `cycles/B`. `mb` is not converted, but is a size whether of bits or of bytes.
_SPENT = re.compile(r"s|[kmgt]?i?b|bits|cycles|clocks|clks|instructions|[kmu]?[jw]", re.IGNORECASE)
# Rates that do not say what they count.
_BARE_RATES = ("/s", "1/s", "#/s", "count/s", "counts/s", "events/s", "hz")
_DATA_RATES = ("B/s", "bps")
# `dropped_frames` or `packets_lost` counts what went wrong, wherever the word stands.
_WENT_WRONG = re.compile(
    r"\b(?:dropped|lost|failed|failing|errored|missed|discarded|rejected|refused|aborted|corrupt(?:ed)?|retransmitted"
    r"|retried|timed ?out|throttled|stalled|evicted|leaked|wasted|unsuccessful|alloc(?:ation)? rate)\b"
)
# `rx_drops`, `errors_total` and `error_rate` end in a cost and words that only count it. `error_handling` does not.
_ENDS_IN_COST = re.compile(
    r"\b(?:(?:err|error|fail|failure|drop|discard|retransmit|retransmission|timeout|fault|exception|collision|overrun"
    r"|underrun|overflow|eviction|stall|pause|interrupt|restart|reject|rejection|abort|deadlock|conflict)s?"
    r"|(?:miss|loss|crash|(?:context|ctx) ?switch)(?:es)?|retry|retries|[45]xx)"
    r"(?: (?:total|count|sum|rate|ratio|avg|mean|median|min|max|peak|p\d+|\d+|rx|tx|in|out|per|s|sec|second|minute"
    r"|[fpqrt]ps|packets|pkts|frames|requests|responses|messages|events))*$"
)
# With one of these, the name is that of useful work: `rate_without_drops`, or CSIT's `partial_drop_rate`.
_QUALIFIERS = frozenset({"no", "non", "not", "zero", "partial", "with", "without", "at", "on", "under", "after"})
_WORD = re.compile(r"[45]xx|p\d+|[a-z]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")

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
    return "time" if conversion(unit).base == "s" else "throughput" if is_rate(unit) else _UNNAMED


def present_measure(metric: str, unit: str) -> tuple[str, Conversion]:
    """The name and the conversion that a stored measurement would get if its file were read today.

    A lake keeps a unit as written if its spelling was not known then, and calls such a measurement `value` by default.
    """
    found = conversion(unit)
    return main_metric(unit) if metric == _UNNAMED and found.base != unit else metric, found


@lru_cache(maxsize=1024)
def usual_direction(metric: str, unit: str) -> Better | None:
    """Which way is better: by the unit if it has a direction, or else by the name. None if neither says."""
    if is_cost_rate(metric, unit):
        return "lower"
    if better := unit_direction(unit):
        return better
    if not _DIRECTION_WORDS.keys().isdisjoint(_words(f"{metric} {unit}")):
        return named_direction(f"{metric} {unit}")
    return "lower" if _counts_costs(metric, unit) else "higher" if is_rate(unit) else None


def is_cost_rate(metric: str, unit: str) -> bool:
    """Whether a rate counts what is spent or goes wrong, as `lost_packets` in `pps` and `gc` in `ms/s` do."""
    if not is_rate(unit) or named_direction(metric) == "higher":
        return False
    base = conversion(unit).base
    return base == TIME_SHARE or _counts_costs(metric, unit) or _counts_costs(split_unit(base)[0], unit)


def _counts_costs(name: str, unit: str) -> bool:
    words = _words(name)
    if not _QUALIFIERS.isdisjoint(words) or any(_DIRECTION_WORDS.get(word) == "higher" for word in words):
        return False
    text = " ".join(words)
    # Mishaps are not counted in bytes: `cache_misses` in `GB/s` is how fast memory is read when the cache misses.
    return bool(_WENT_WRONG.search(text) or (_ENDS_IN_COST.search(text) and conversion(unit).base not in _DATA_RATES))


def unit_direction(unit: str) -> Better | None:
    """Lower for what is spent or goes wrong, and higher for work done in a time. None for `%`, `1/s` and the like."""
    base = conversion(unit).base
    amount, per = split_unit(base)
    if named := named_direction(amount):
        return named
    if is_rate(base):
        is_unclear = base.lower() in _BARE_RATES or conversion(amount).base == "s"
        return None if is_unclear else "higher"
    # Simulations count their speed in `ns/day`, and processors theirs in `instructions/cycle`.
    if per and (conversion(per).base == "s" or per.lower() in ("cycle", "clock", "clk")):
        return None
    return "lower" if per == "op" or _SPENT.fullmatch(conversion(amount).base) else None


def named_direction(name: str) -> Better | None:
    """The direction of words such as `latency` or `throughput` in a name, if they agree."""
    found = {_DIRECTION_WORDS[word] for word in _words(name) if word in _DIRECTION_WORDS}
    return found.pop() if len(found) == 1 else None


def _words(name: str) -> list[str]:
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())
