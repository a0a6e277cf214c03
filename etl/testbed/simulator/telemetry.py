"""VPP's counters for one second of traffic, in CSIT's compressed line format."""

import base64
import zlib
from datetime import datetime
from functools import lru_cache
from random import Random

from benchlake.etl.testbed.simulator.forwarding import Forwarding, Node
from benchlake.etl.testbed.simulator.lab import Machines

FULL_VECTOR = 256
POLLING_IPC = 1.6
LEVEL_9_HEADER = b"\x78\xda"  # CSIT's streams start so. The level in a zlib header is only a remark.
COUNT = "%.1f"
RATIO = "%.4g"
RUNTIME = {"calls": COUNT, "vectors": COUNT, "suspends": COUNT, "clocks": RATIO, "vectors_calls": RATIO}
PERFMON = {
    "inst_and_clock.calls": COUNT,
    "inst_and_clock.packets": COUNT,
    "inst_and_clock.packets_per_call": RATIO,
    "inst_and_clock.clocks_per_packets": RATIO,
    "inst_and_clock.instructions_per_packets": RATIO,
    "inst_and_clock.ipc": RATIO,
    **{f"cache_hierarchy.l{level}_{outcome}": RATIO for level in (1, 2, 3) for outcome in ("hit", "miss")},
}
# Nodes of the main thread, with many clocks and no packets: state, then the values of RUNTIME.
HOUSEKEEPING = {"fib-walk": ("any wait", (0, 0, 1, 7300, 0)), "unix-epoll-input": ("polling", (96, 0, 0, 121000, 0))}


def capture(forwarding: Forwarding, loads: dict[str, float], machines: Machines, time: datetime, random: Random) -> str:
    """The telemetry of every DUT at each load, given in packets per second by its `rate` label."""
    names = tuple(node.name for node in forwarding.nodes)
    stamp = f" {int(time.timestamp() * 1000)}\n"
    blocks = [
        _layout(f"hostname='{machines.name}-sut{dut}',hook='DUT{dut}',rate='{label}'", names, forwarding.cores)
        % _values(forwarding, rate, random)
        for dut in range(1, len(machines.hosts))
        for label, rate in loads.items()
    ]
    stream = zlib.compress("".join(blocks).replace("\n", stamp)[:-1].encode(), 1)
    return base64.b64encode(LEVEL_9_HEADER + stream[2:]).decode()


@lru_cache(maxsize=256)
def _layout(source: str, names: tuple[str, ...], workers: int) -> str:
    """The lines of one capture, with a placeholder for each of `_values`."""
    lines = []
    for name, (state, values) in HOUSEKEEPING.items():
        labels = f"{source},node_name='{name}',state='{state}',thread_id='0',thread_lcore='1',thread_name='vpp_main'"
        lines += [f"vpp.runtime.{metric}{{{labels}}} {v:.1f}\n" for metric, v in zip(RUNTIME, values, strict=True)]
    for worker in range(workers):
        thread = f"thread_id='{worker + 1}'"
        title = f"thread_name='vpp_wk_{worker}'"
        for name in names:
            node = f"{source},node_name='{name}'"
            state = "polling" if name == names[0] else "active"
            labels = f"{node},state='{state}',{thread},thread_lcore='{worker + 2}',{title}"
            lines += [f"vpp.runtime.{metric}{{{labels}}} {form}\n" for metric, form in RUNTIME.items()]
            lines += [f"vpp.{metric}{{{node},{thread},{title}}} {form}\n" for metric, form in PERFMON.items()]
    return "".join(lines)


def _values(forwarding: Forwarding, rate: float, random: Random) -> tuple[float, ...]:
    # A worker never sleeps: the time that packets leave free is spent polling, and vectors shrink.
    budget = forwarding.cores * forwarding.hertz / rate
    idle = max(budget - forwarding.clocks, 0)
    vector = FULL_VECTOR / (1 + 40 * idle / budget)
    poll, *others = forwarding.nodes
    nodes = [Node(poll.name, poll.clocks + idle, poll.instructions + idle * POLLING_IPC, poll.misses), *others]
    values: list[float] = []
    for _ in range(forwarding.cores):
        share = random.gauss(1, 0.001)
        calls = round(rate / forwarding.cores * share / vector)
        packets = round(calls * vector)
        for _, mean_clocks, instructions, misses in nodes:
            clocks = mean_clocks / share
            values += (calls, packets, 0, clocks, vector)
            values += (calls, packets, vector, clocks, instructions, instructions / clocks)
            values += (instructions * 0.3, misses, misses * 0.7, misses * 0.3, misses * 0.27, misses * 0.03)
    return tuple(values)
