"""Any number of testbeds and tests, for a lab of a given size."""

from dataclasses import replace
from itertools import count, islice
from random import Random

from benchlake.etl.testbed.simulator import lab

CORES = (1, 2, 4)
# The least and the most deviation of a test's rate from run to run. Each suite draws its own.
NOISE_RANGE = (0.002, 0.012)
GIGAHERTZ = {"icx": 2.6, "spr": 2.8, "emr": 2.3, "gnr": 2.4, "zn2": 2.9, "alt": 3.0, "srf": 2.2}
CX6 = lab.SimulatedNic("100ge2p1cx6dx", "Mellanox-CX6DX", "mlx5", 100e9, 148_809_523)
NICS = (lab.E810, lab.E810, CX6)
# Suites are made from each of these in turn. `{}` takes the size of the table, in thousands.
FAMILIES = (
    lab.Suite("ip4", "ethip4-ip4scale{}k", "ip4"),
    lab.Suite("ip6", "ethip6-ip6scale{}k", "ip6", frames=("78b",)),
    lab.Suite("l2", "eth-l2bdscale{}kmaclrn", "l2bd"),
    lab.Suite("crypto", "ethip4ipsec{}000tnlsw-ip4base-int-aes256gcm", "ipsec", frames=("1518b",)),
    lab.Suite("container_memif", "eth-l2bdscale{}kmaclrn-eth-2memif-1dcr", "memif"),
    lab.Suite("ip4_tunnels", "ethip4vxlan-l2bdscale{}kmaclrn", "vxlan"),
    lab.Suite("ip4", "ethip4udp-ip4scale{}k-nat44ed", "nat44"),
)


def make_testbeds(number: int) -> list[lab.Testbed]:
    """Return 3n-icx, 2n-icx, 3n-spr and so on. When the processors run out, they repeat as icx2, spr2 and so on."""
    kinds = (
        (nodes, f"{processor}{repeat if repeat > 1 else ''}", gigahertz)
        for repeat in count(1)
        for processor, gigahertz in GIGAHERTZ.items()
        for nodes in (3, 2)
    )
    testbeds = []
    for index, (nodes, processor, gigahertz) in enumerate(islice(kinds, number)):
        siblings = tuple(_make_machines(2 * index + sibling, nodes) for sibling in range(2))
        testbeds.append(lab.Testbed(f"{nodes}n-{processor}", gigahertz * 1e9, NICS[index % len(NICS)], siblings))
    return testbeds


def _make_machines(number: int, nodes: int) -> lab.Machines:
    # 198.18.0.0/15 is reserved for benchmarks. Each set of machines has four addresses of it.
    subnet, first = divmod(4 * number, 256)
    return lab.Machines(f"sim-t{number + 1}", tuple(f"198.18.{subnet}.{first + node}" for node in range(nodes)))


def make_suites(tests: int, seed: int) -> tuple[lab.Suite, ...]:
    """Return MRR suites that hold exactly `tests` tests. More tests only add to those of a smaller number."""
    random = Random(f"{seed}/suites")
    suites = []
    for index, first_test in enumerate(range(0, tests, len(CORES))):
        variant, position = divmod(index, len(FAMILIES))
        family = FAMILIES[position]
        thousands = (variant + 1) ** 2
        suite = replace(
            family,
            test=family.test.format(thousands),
            scale=1000 * thousands,
            cores=CORES[: tests - first_test],
            native=variant % 3 == 0,
            noise=random.uniform(*NOISE_RANGE),
        )
        suites.append(suite)
    return tuple(suites)
