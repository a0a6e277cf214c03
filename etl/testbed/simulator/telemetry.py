"""VPP's counters for one second of traffic, in CSIT's compressed line format."""

import base64
import zlib
from datetime import datetime
from functools import lru_cache
from random import Random

from benchlake.etl.testbed.simulator.forwarding import Forwarding, SimulatedNode
from benchlake.etl.testbed.simulator.schedule import ScheduledRun

FULL_VECTOR = 256  # the most packets that VPP handles in one call of a node
POLLING_IPC = 1.6  # instructions per clock while a worker polls in vain
BALANCE_NOISE = 0.001  # how unevenly the workers share the packets
LEVEL_9_HEADER = b"\x78\xda"  # CSIT's streams start so. The level in a zlib header is only a remark.
# How each metric is printed, in the order of its lines.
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


def capture_telemetry(
    run: ScheduledRun, forwarding: Forwarding, loads: dict[str, float], time: datetime, random: Random
) -> str:
    """Return the encoded telemetry of every DUT at each load. `loads` has packets per second by `rate` label."""
    machines = run.machines
    names = tuple(node.name for node in forwarding.nodes)
    blocks = []
    for dut in range(1, len(machines.hosts)):  # the last host is the traffic generator
        for label, rate in loads.items():
            source = f"hostname='{machines.name}-sut{dut}',hook='DUT{dut}',rate='{label}'"
            template = _line_template(source, names, forwarding.cores, run.detail.idle_nodes)
            blocks.append(template % _counter_values(forwarding, rate, random))
    line_end = f" {int(time.timestamp() * 1000)}\n"
    text = "".join(blocks).replace("\n", line_end).removesuffix("\n")
    stream = zlib.compress(text.encode(), run.detail.telemetry_level)
    return base64.b64encode(LEVEL_9_HEADER + stream[len(LEVEL_9_HEADER) :]).decode()


@lru_cache(maxsize=256)
def _line_template(source: str, names: tuple[str, ...], workers: int, idle_nodes: int) -> str:
    """Return the lines of one capture without their times, with a placeholder for each of `_counter_values`."""
    idle = {f"idle-process-{number}": ("event wait", (0, 0, 0, 0, 0)) for number in range(idle_nodes)}
    lines = []
    for name, (state, values) in (HOUSEKEEPING | idle).items():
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


def _counter_values(forwarding: Forwarding, rate: float, random: Random) -> tuple[float, ...]:
    """Return the values of RUNTIME and PERFMON for each node of each worker, at that rate."""
    # A worker never sleeps: the time that packets leave free is spent polling, and vectors shrink.
    budget = forwarding.cores * forwarding.hertz / rate
    idle = max(budget - forwarding.clocks, 0)
    vector = FULL_VECTOR / (1 + 40 * idle / budget)
    poll, *others = forwarding.nodes
    nodes = [SimulatedNode(poll.name, poll.clocks + idle, poll.instructions + idle * POLLING_IPC, poll.misses), *others]
    values: list[float] = []
    for _ in range(forwarding.cores):
        share = random.gauss(1, BALANCE_NOISE)
        calls = round(rate / forwarding.cores * share / vector)
        packets = round(calls * vector)
        for _, mean_clocks, instructions, misses in nodes:
            clocks = mean_clocks / share
            values += (calls, packets, 0, clocks, vector)
            values += (calls, packets, vector, clocks, instructions, instructions / clocks)
            # Hits and misses of each cache level. What one level misses, the next one hits or misses.
            values += (instructions * 0.3, misses, misses * 0.7, misses * 0.3, misses * 0.27, misses * 0.03)
    return tuple(values)
