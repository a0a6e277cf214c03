"""Simulated testbeds and test suites, named as CSIT names them, and those of the demo."""

from dataclasses import dataclass, replace
from functools import cached_property

from benchlake.etl.testbed.simulator import story

TYPE_OF_SUFFIX = {"bps": "hoststack", "cps": "hoststack", "rps": "hoststack", "scapy": "device"}
DRIVER_TAGS = {"": "DRV_VFIO_PCI", "avf": "DRV_AVF", "mlx5": "DRV_MLX5_CORE"}
# The frame sizes that are not a plain number of bytes. That of IMIX is the mean of its mix.
FRAME_BYTES = {"imix": 353.83, "128kb": 131072.0}
FRAME_OVERHEAD_BYTES = 20  # Ethernet's preamble and the gap between frames


@dataclass(frozen=True)
class SimulatedNic:
    """A network card. Its limits are for one direction."""

    code: str
    model: str
    native_driver: str
    link_bps: float
    cap_pps: float


@dataclass(frozen=True)
class Machines:
    """One set of hosts, the traffic generator last."""

    name: str
    hosts: tuple[str, ...]
    speed: float = 1.0  # a factor on every rate
    memory_gib: int = 512


@dataclass(frozen=True)
class Testbed:
    """A topology and a processor. Its sibling sets of machines take turns to run its jobs."""

    name: str
    hertz: float
    nic: SimulatedNic
    siblings: tuple[Machines, ...]


def _hosts(*numbers: int) -> tuple[str, ...]:
    return tuple(f"192.0.2.{number}" for number in numbers)  # a range reserved for examples


E810 = SimulatedNic("100ge2p1e810cq", "Intel-E810CQ", "avf", 100e9, 58.5e6)
CX7 = SimulatedNic("200ge2p1cx7veat", "Mellanox-CX7VEAT", "mlx5", 200e9, 297_619_046)
ICX2 = Testbed(
    story.SIBLINGS_TESTBED,
    2.6e9,
    E810,
    (Machines("sim-t21", _hosts(11, 12)), Machines("sim-t22", _hosts(13, 14), story.SLOWER_SIBLING_SPEED, 256)),
)
ICX3 = Testbed("3n-icx", 2.6e9, E810, (Machines("sim-t31", _hosts(21, 22, 23)),))
SPR2 = Testbed("2n-spr", 2.8e9, CX7, (Machines("sim-t23", _hosts(31, 32), 1.06),))
SPR1 = Testbed("1n-spr", 2.8e9, E810, (Machines("sim-t11", _hosts(41)),))
TESTBEDS = (ICX2, ICX3, SPR2)


@dataclass(frozen=True)
class Suite:
    """One configuration, which is tested with each of its frame sizes and numbers of cores."""

    area: str
    test: str
    graph: str  # a key of forwarding.GRAPHS
    cores: tuple[int, ...] = (1,)
    frames: tuple[str, ...] = ("64b",)
    scale: int = 1  # routes, tunnels or sessions
    functions: int = 0  # containers or VMs in the path
    suffix: str = "mrr"
    result: str = ""  # a key of results.RESULTS, where the suffix does not say it
    native: bool = True  # the NIC's own driver rather than DPDK's
    dut: str = "vpp"
    only_on: str = ""  # the start of a testbed's name
    noise: float = 0.004  # the relative deviation of a rate from run to run

    def runs_on(self, testbed: Testbed) -> bool:
        return testbed.name.startswith(self.only_on)


@dataclass(frozen=True)
class Case:
    """One test on one testbed."""

    testbed: Testbed
    suite: Suite
    frame: str
    cores: int

    @property
    def driver(self) -> str:
        """The driver's word in the test's name, which is empty for DPDK's."""
        nic = self.testbed.nic
        return nic.native_driver if self.suite.dut == "vpp" and (self.suite.native or nic is CX7) else ""

    @property
    def short_name(self) -> str:
        return f"{self.driver}-{self.suite.test}".lstrip("-")

    @property
    def test_type(self) -> str:
        return TYPE_OF_SUFFIX.get(self.suite.suffix, self.suite.suffix)

    @property
    def frame_bytes(self) -> float:
        return FRAME_BYTES.get(self.frame) or float(self.frame[:-1])

    @property
    def wire_bits(self) -> float:
        """The bits that one packet takes on the wire."""
        return (self.frame_bytes + FRAME_OVERHEAD_BYTES) * 8

    @property
    def size_and_cores(self) -> str:
        """The start of the test's name. TRex's tests have no number of cores."""
        return f"{self.frame}-" if self.suite.dut == "trex" else f"{self.frame}-{self.cores}c"

    @property
    def _topology(self) -> str:
        """The start of the suite's name, which CSIT leaves out on testbeds of three nodes."""
        if self.suite.dut == "trex":
            return "1n1l-"
        if self.testbed.name.startswith("3n"):
            return ""
        return "2n-" if self.suite.area.startswith("nfv_density") else "2n1l-"

    @cached_property
    def test_id(self) -> str:
        name = f"{self.short_name}-{self.suite.suffix}"
        parts = (
            f"tests.{self.suite.dut}",
            "device" if self.test_type == "device" else "perf",
            self.suite.area,
            f"{self._topology}{self.testbed.nic.code}-{name}",
            f"{self.size_and_cores}-{name}",
        )
        return ".".join(filter(None, parts))

    @cached_property
    def tags(self) -> list[str]:
        words = (self.test_type, self.frame, self.suite.graph, "scale" if self.suite.scale > 1 else "base")
        cores = [f"{self.cores}C", f"{self.cores}T{self.cores}C"] if self.cores else []
        hardware = (DRIVER_TAGS[self.driver], f"NIC_{self.testbed.nic.model}")
        return sorted({story.TAG, self.suite.test, *map(str.upper, words), *cores, *hardware})


def cases(testbed: Testbed, suites: tuple[Suite, ...]) -> tuple[Case, ...]:
    """Return the tests that those suites have on the testbed."""
    return tuple(
        Case(testbed, suite, frame, cores)
        for suite in suites
        if suite.runs_on(testbed)
        for frame in suite.frames
        for cores in suite.cores
    )


def with_suffix(suffix: str, *suites: Suite) -> tuple[Suite, ...]:
    """Return the same suites as another type of test, such as `ndrpdr`."""
    return tuple(replace(suite, suffix=suffix) for suite in suites)


def _ipsec_suite(tunnels: int, cores: tuple[int, ...] = (1,)) -> Suite:
    test = f"ethip4ipsec{tunnels}tnlsw-ip4base-int-aes256gcm"
    return Suite("crypto", test, "ipsec", cores, ("1518b",), scale=tunnels, only_on="3n")


def _chain_suite(chains: int, length: int) -> Suite:
    count = chains * length
    test = f"eth-l2bd-{chains}ch-{2 * count}mif-{count}dcr1t-vppip4"
    return Suite("nfv_density.dcr_memif.chain", test, "memif", frames=("imix",), functions=count, only_on="2n-icx")


def _hoststack_suite(test: str, frame: str, suffix: str, result: str, only_on: str) -> Suite:
    return Suite("hoststack", test, "tcp", (1,), (frame,), suffix=suffix, result=result, native=False, only_on=only_on)


def _device_suite(area: str, test: str, frame: str = "64b") -> Suite:
    return Suite(area, test, "ip4", (0,), (frame,), suffix="scapy", native=False)


IP4 = Suite("ip4", "ethip4-ip4base", "ip4", (1, 2, 4))
IP6 = Suite("ip6", "ethip6-ip6base", "ip6", (1, 2, 4), ("78b",))
IP6_2M = Suite("ip6", "ethip6-ip6scale2m", "ip6", frames=("78b",), scale=2_000_000)
L2XC = Suite("l2", "eth-l2xcbase", "l2xc")
MEMIF = Suite("container_memif", "eth-l2xcbase-eth-2memif-1dcr", "memif", (1, 2), native=False, only_on="2n")
GSO = Suite("gso", "ethip4-ip4base-2tap-iperf3", "gso", frames=("128kb",), result="gso", native=False, only_on="2n-icx")

# What each of the demo's jobs runs.
DAILY = (
    IP4,
    replace(IP4, cores=(1,), native=False, only_on="2n-icx"),
    replace(IP4, cores=(2,), frames=("1518b",)),  # at the link's limit
    Suite("ip4", "ethip4-ip4scale20k", "ip4", scale=20_000),
    Suite("ip4", "ethip4-ip4scale200k", "ip4", scale=200_000),
    Suite("ip4", "ethip4-ip4scale2m", "ip4", scale=2_000_000),
    Suite("ip4", "ethip4udp-nat44ed-h1024-p63-s64512-udir", "nat44", (1, 2), scale=64_512, only_on="2n"),
    IP6,
    Suite("ip6", "ethip6-ip6scale20k", "ip6", frames=("78b",), scale=20_000),
    Suite("ip6", "ethip6-ip6scale200k", "ip6", frames=("78b",), scale=200_000),
    IP6_2M,
    replace(L2XC, cores=(1, 2)),
    Suite("l2", "eth-l2bdbasemaclrn", "l2bd", (1, 2)),
    MEMIF,
    Suite("ip4_tunnels", "ethip4vxlan-l2xcbase", "vxlan", only_on="3n"),
    _ipsec_suite(4, (1, 2)),
    _ipsec_suite(1000),
    _ipsec_suite(10000),
    GSO,
)
NDRPDR = with_suffix(
    "ndrpdr", IP4, replace(IP6, cores=(1, 2)), IP6_2M, L2XC, replace(MEMIF, cores=(1,)), _ipsec_suite(4)
)
SOAK = with_suffix("soak", replace(IP4, cores=(1,)), replace(IP6, cores=(1,)), L2XC)
HOSTSTACK = (
    _hoststack_suite("eth-ip4tcpbase-ldpreload-iperf3", "1460b", "bps", "iperf3", "3n"),
    _hoststack_suite("eth-ip4tcpbase-vperf", "1460b", "bps", "vperf", "3n"),
    _hoststack_suite("eth-ip4tcphttp-ldpreload-nginx-1_21_5", "0b", "cps", "nginx", "2n-spr"),
    _hoststack_suite("eth-ip4tcphttp-ldpreload-nginx-1_21_5", "2048b", "rps", "nginx", "2n-spr"),
)
DPDK = (
    Suite("", "eth-l2xcbase-testpmd", "testpmd", (1, 2), dut="dpdk"),
    Suite("", "ethip4-ip4base-l3fwd", "l3fwd", (1, 2), dut="dpdk"),
)
TREX = with_suffix(
    "ndrpdr",
    Suite("ip4", "ethip4-ip4base-tg", "loopback", (0,), dut="trex"),
    Suite("ip6", "ethip6-ip6base-tg", "loopback", (0,), ("78b",), dut="trex"),
)
RELEASE_ONLY = (
    *(_chain_suite(chains, length) for chains in (1, 2, 4) for length in (1, 2, 4) if chains * length <= 8),
    *with_suffix("reconf", replace(_ipsec_suite(40, (1, 2)), test="ethip4ipsec40tnlsw-1atnl-ip4base-int-aes256gcm")),
    Suite("ip4_tunnels", "ethip4--ethip4udpgeneve-1tun-ip4base", "geneve", only_on="2n"),
    Suite("ip4_tunnels", "ethip4lispip4-ip4base", "lisp", only_on="3n"),
)
ITERATIVE = DAILY + NDRPDR + SOAK + HOSTSTACK + RELEASE_ONLY
COVERAGE = with_suffix(
    "ndrpdr",
    *(
        replace(suite, cores=(1,), frames=(suite.frames[0], "imix"))
        for suite in DAILY + RELEASE_ONLY[-2:]
        if suite.native and suite.frames != ("1518b",)
    ),
    _ipsec_suite(4),
    _ipsec_suite(10000),
)
PER_PATCH = (replace(IP4, cores=(1,)), replace(IP6, cores=(1,)), IP6_2M, L2XC)
DEVICE = (
    _device_suite("ip4", "ethip4-ip4base"),
    _device_suite("ip4", "ethip4tcp-nat44ed"),
    _device_suite("ip6", "ethip6-ip6base", "78b"),
    _device_suite("l2bd", "ethip4-l2bdbasemaclrn"),
    _device_suite("l2xc", "ethip4-l2xcbase"),
)
