"""What VPP's counters mean: their unit, which way is better, and how several samples become one figure."""

from typing import Literal, NamedTuple

COST_PREFIX = "cost."
PACKETS = "vpp.runtime.vectors"


class CounterInfo(NamedTuple):
    """How a counter is shown. `combine` says how its samples become one; "by packets" is a weighted mean."""

    label: str
    unit: str = ""
    better: Literal["lower", "higher"] | None = None
    combine: Literal["sum", "by packets", "mean"] = "mean"


_CACHE_LEVELS = (1, 2, 3)
COSTS = {
    "cost.clocks": CounterInfo("Clocks per received packet", "clocks", "lower", "sum"),
    "cost.instructions": CounterInfo("Instructions per received packet", "instructions", "lower", "sum"),
    "cost.ipc": CounterInfo("Instructions per clock", "IPC", "higher", "by packets"),
    **{
        f"cost.l{n}_miss": CounterInfo(f"L{n} misses per received packet", "misses", "lower", "sum")
        for n in _CACHE_LEVELS
    },
    "cost.vector_size": CounterInfo("Vector size", "packets", None, "by packets"),
    "cost.visits": CounterInfo("Visits per received packet", "visits", None, "sum"),
    "cost.imbalance": CounterInfo("Busiest worker over the mean", "times", "lower", "by packets"),
}
"""The columns of the costs table."""
_RAW_COUNTERS = {
    "vpp.runtime.calls": CounterInfo("Calls", "calls", None, "sum"),
    PACKETS: CounterInfo("Vectors", "packets", None, "sum"),
    "vpp.runtime.suspends": CounterInfo("Suspends", "suspends", None, "sum"),
    "vpp.runtime.clocks": CounterInfo("Clocks", "clocks", "lower", "by packets"),
    "vpp.runtime.nanoseconds": CounterInfo("Nanoseconds", "ns", "lower", "by packets"),
    "vpp.runtime.vectors_calls": CounterInfo("Vectors/Call", "packets", None, "by packets"),
    "vpp.inst_and_clock.calls": CounterInfo("Calls", "calls", None, "sum"),
    "vpp.inst_and_clock.packets": CounterInfo("Packets", "packets", None, "sum"),
    "vpp.inst_and_clock.packets_per_call": CounterInfo("Packets per call", "packets", None, "by packets"),
    "vpp.inst_and_clock.clocks_per_packets": CounterInfo("Clocks per packet", "clocks", "lower", "by packets"),
    "vpp.inst_and_clock.instructions_per_packets": CounterInfo("Instructions", "instructions", "lower", "by packets"),
    "vpp.inst_and_clock.ipc": CounterInfo("IPC", "IPC", "higher", "by packets"),
    **{f"vpp.cache_hierarchy.l{n}_hit": CounterInfo(f"L{n} hits", "hits", None, "by packets") for n in _CACHE_LEVELS},
    **{
        f"vpp.cache_hierarchy.l{n}_miss": CounterInfo(f"L{n} misses", "misses", "lower", "by packets")
        for n in _CACHE_LEVELS
    },
}


def describe_counter(name: str) -> CounterInfo:
    """A counter's label, unit and direction. An unknown one goes by its name, and is averaged."""
    return COSTS.get(name) or _RAW_COUNTERS.get(name) or CounterInfo(name)
