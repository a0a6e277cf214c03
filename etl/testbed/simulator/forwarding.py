"""What a packet costs in each graph node. Rates and telemetry both follow from it, so they always agree."""

import math
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from benchlake.etl.testbed.simulator import lab
from benchlake.etl.testbed.simulator.schedule import ScheduledRun

# Relative deviations from run to run. Instructions are nearly exact, and cache misses vary most.
CLOCK_NOISE = 0.006
INSTRUCTION_NOISE = 0.001
MISS_NOISE = 0.02
COST_OF_SHARING = 0.02  # per doubling of the cores


class SimulatedNode(NamedTuple):
    """A graph node and its counters per packet."""

    name: str
    clocks: float
    instructions: float
    misses: float


# Clocks per packet of the nodes between input and output.
GRAPHS: dict[str, dict[str, float]] = {
    "ip4": {"ip4-input-no-checksum": 19, "ip4-lookup": 24, "ip4-rewrite": 23},
    "ip6": {"ip6-input": 21, "ip6-lookup": 44, "ip6-rewrite": 26},
    "l2xc": {"l2-input": 14, "l2-output": 11},
    "l2bd": {"l2-input": 17, "l2-learn": 19, "l2-fwd": 21, "l2-output": 11},
    "nat44": {"ip4-sv-reassembly-feature": 32, "nat44-ed-in2out": 118, "ip4-lookup": 24, "ip4-rewrite": 23},
    "memif": {"l2-input": 27, "l2-output": 21, "memif-input": 74, "memif1/1-tx": 68},
    "vxlan": {"l2-input": 16, "vxlan4-encap": 49, "vxlan4-input": 41, "ip4-rewrite": 23},
    "geneve": {"ip4-lookup": 41, "geneve4-encap": 63, "geneve4-input": 47, "ip4-rewrite": 23},
    "lisp": {"ip4-lookup": 41, "lisp-gpe-ip4-input": 58, "lisp-tunnel-output": 66, "ip4-rewrite": 23},
    "ipsec": {"ip4-lookup": 38, "esp4-encrypt-tun": 820, "esp4-decrypt-tun": 760, "ip4-rewrite": 23},
    "gso": {"virtio-input": 41_000, "ip4-lookup": 210, "tap0-tx": 38_000},
    "tcp": {"tcp4-input": 140, "tcp4-established": 290, "session-queue": 410},
    "testpmd": {},
    "l3fwd": {"lpm": 16},
    "loopback": {},
}
TABLE_NODES = {"ip4-lookup", "ip6-lookup", "nat44-ed-in2out", "esp4-decrypt-tun"}  # slower as their tables grow
# Clocks per packet of a driver's input, output and transmit nodes.
DRIVERS = {
    "avf": {"avf-input": 17, "avf-0/4b/1/0-output": 7, "avf-0/4b/1/0-tx": 19},
    "mlx5": {"dpdk-input": 34, "Ethernet2a/0/0-output": 7, "Ethernet2a/0/0-tx": 27},
    "": {"dpdk-input": 28, "Ethernet4b/0/0-output": 7, "Ethernet4b/0/0-tx": 24},
}


@dataclass(frozen=True)
class Forwarding:
    """How one test performs in one run. The first node polls for input."""

    nodes: list[SimulatedNode]
    hertz: float
    cores: int
    limit: float
    """The packets per second at which the NIC or the link is full, in both directions together."""

    @property
    def clocks(self) -> float:
        """The cost of a packet in the whole graph."""
        return sum(node.clocks for node in self.nodes)

    @property
    def rate(self) -> float:
        """Packets per second: what the cores can do, unless the NIC or the link is full first."""
        return min(self.cores * self.hertz / self.clocks, self.limit)


def simulate_forwarding(run: ScheduledRun, case: lab.Case, random: Random) -> Forwarding:
    """Return the test's costs in that run, with the story's commits and faults and with noise."""
    testbed = run.testbed
    cores = max(case.cores, 1)
    faults = [fault.speed for fault in run.story.faults if fault.covers(run.days_ago, testbed.name, case.test_id)]
    speed = run.machines.speed * math.prod(faults) * random.gauss(1, case.suite.noise)
    slowness = (1 + COST_OF_SHARING * math.log2(cores)) / speed
    changes = [each for each in run.story.code_changes if each.covers(run.code_age, testbed.name, case.test_id)]
    nodes = []
    for name, clocks, instructions, misses in _base_costs(case, run.detail.extra_nodes):
        for change in changes:
            if change.node == name:
                clocks *= change.clocks
                instructions *= change.instructions
                misses *= change.misses
        clocks *= slowness * random.gauss(1, CLOCK_NOISE)
        instructions *= random.gauss(1, INSTRUCTION_NOISE)
        misses *= random.gauss(1, MISS_NOISE)
        nodes.append(SimulatedNode(name, clocks, instructions, misses))
    limit = 2 * min(testbed.nic.cap_pps, testbed.nic.link_bps / case.wire_bits)
    # A test at the limit stays just below it.
    return Forwarding(nodes, testbed.hertz, cores, limit * random.uniform(0.9985, 0.9995))


def _base_costs(case: lab.Case, extra_nodes: tuple[tuple[str, float], ...]) -> list[SimulatedNode]:
    """Return the test's nodes from input to output, before any event or noise."""
    suite = case.suite
    graph = GRAPHS[suite.graph]
    receive, *send = DRIVERS[case.driver].items()
    common = [("ethernet-input", 13), *extra_nodes] if suite.dut == "vpp" else []
    # A packet crosses the graph once for each container in its path, at a little less than the full cost.
    crossings = max(suite.functions, 1) ** 0.8
    nodes = []
    for name, clocks in (receive, *common, *graph.items(), *send):
        work = clocks * (crossings if name in graph else 1)
        stalls = 0.016 * math.log10(suite.scale) ** 2 if name in TABLE_NODES else 0.0
        instructions_per_clock = 2.4 + len(name) % 5 * 0.2  # arbitrary, but a node keeps its own
        misses_per_clock = 0.02 + 0.08 * stalls
        nodes.append(SimulatedNode(name, work * (1 + stalls), work * instructions_per_clock, work * misses_per_clock))
    return nodes
