"""What telemetry counters mean: their unit, which way is better, and how several samples become one figure."""

from typing import Literal, NamedTuple

COST_PREFIX = "cost."
PACKETS = "vpp.runtime.vectors"


class Counter(NamedTuple):
    label: str
    unit: str = ""
    better: Literal["lower", "higher"] | None = None
    combine: Literal["sum", "by packets", "mean"] = "mean"


_LEVELS = (1, 2, 3)
COSTS = {
    "cost.clocks": Counter("Clocks per received packet", "clocks", "lower", "sum"),
    "cost.instructions": Counter("Instructions per received packet", "instructions", "lower", "sum"),
    "cost.ipc": Counter("Instructions per clock", "IPC", "higher", "by packets"),
    **{f"cost.l{n}_miss": Counter(f"L{n} misses per received packet", "misses", "lower", "sum") for n in _LEVELS},
    "cost.vector_size": Counter("Vector size", "packets", None, "by packets"),
    "cost.visits": Counter("Visits per received packet", "visits", None, "sum"),
    "cost.imbalance": Counter("Busiest worker over the mean", "times", "lower", "by packets"),
}
"""The columns of the costs table."""
_SAMPLED = {
    "vpp.runtime.calls": Counter("Calls", "calls", None, "sum"),
    PACKETS: Counter("Vectors", "packets", None, "sum"),
    "vpp.runtime.suspends": Counter("Suspends", "suspends", None, "sum"),
    "vpp.runtime.clocks": Counter("Clocks", "clocks", "lower", "by packets"),
    "vpp.runtime.nanoseconds": Counter("Nanoseconds", "ns", "lower", "by packets"),
    "vpp.runtime.vectors_calls": Counter("Vectors/Call", "packets", None, "by packets"),
    "vpp.inst_and_clock.calls": Counter("Calls", "calls", None, "sum"),
    "vpp.inst_and_clock.packets": Counter("Packets", "packets", None, "sum"),
    "vpp.inst_and_clock.packets_per_call": Counter("Packets per call", "packets", None, "by packets"),
    "vpp.inst_and_clock.clocks_per_packets": Counter("Clocks per packet", "clocks", "lower", "by packets"),
    "vpp.inst_and_clock.instructions_per_packets": Counter("Instructions", "instructions", "lower", "by packets"),
    "vpp.inst_and_clock.ipc": Counter("IPC", "IPC", "higher", "by packets"),
    **{f"vpp.cache_hierarchy.l{n}_hit": Counter(f"L{n} hits", "hits", None, "by packets") for n in _LEVELS},
    **{f"vpp.cache_hierarchy.l{n}_miss": Counter(f"L{n} misses", "misses", "lower", "by packets") for n in _LEVELS},
}


def describe_counter(name: str) -> Counter:
    """One that is not known is averaged, and has no direction."""
    return COSTS.get(name) or _SAMPLED.get(name) or Counter(name)
