"""What a CSIT test id says: `tests.<dut>.<perf|device>[.<area>...].<suite>.<case>`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from benchlake.models.records import Dimensions

_FEWEST_PARTS = 5  # an id without an area
# The last word of a test's name is its type, except for these.
_TEST_TYPES = {"bps": "hoststack", "cps": "hoststack", "rps": "hoststack", "scapy": "device"}
# A name without a driver means DPDK's, except on these testbeds.
_DEFAULT_DRIVERS = {"3n-oct": "octeon"}
_MULTIPLIERS = {"": 1, "k": 1_000, "m": 1_000_000}

_NIC = re.compile(r"(?:\d+n(?:\d+l)?-)?(\d+ge\d+p\d[a-z0-9]*)(?:-|$)")
_FRAME_AND_CORES = re.compile(r"(\d+k?b|imix[a-z0-9_]*)-(?:(?:\d+t)?(\d+c))?-")
# A test's own name opens with its encapsulation, so a word before that is a driver, even a new one.
_DRIVER = re.compile(r"(avf|rdma|mlx5|af[-_]xdp|(?!eth|dot1)[a-z][a-z0-9_]*(?=-(?:eth|dot1)))-")

# What stands before the model in a NIC's code: the speed, and the numbers of ports and cards.
_NIC_PORTS = re.compile(r"^\d+ge\d+p(?:\d(?=[a-z]))?")
_THREADS_TAG = re.compile(r"\d+t\d+c")

# The first match wins. Twelve digits times a million still fit in 64 bits.
_COUNT = r"(?<!\d)(?P<count>\d{1,12})(?P<multiplier>[km]?)"
_SCALES = [
    (re.compile(pattern), unit)
    for pattern, unit in [
        (rf"-s{_COUNT}(?:-|$)", "sessions"),
        (rf"{_COUNT}(?:tnl|tun)", "tunnels"),
        (rf"scale{_COUNT}mac", "MACs"),
        (rf"ip[46]scale{_COUNT}(?:-|$)", "routes"),
        (rf"{_COUNT}flows", "flows"),
        (rf"scale1cl{_COUNT}s", "streams"),
        (rf"scale{_COUNT}cl", "clients"),
        (rf"-{_COUNT}ch(?:-|$)", "chains"),
        (rf"-{_COUNT}pl(?:-|$)", "pipelines"),
    ]
]


@lru_cache(maxsize=32_768)
def parse_test_id(test_id: str, testbed: str) -> Dimensions:
    """Split an id into columns. Words that fit no column stay in `test`, as does all of another tool's id."""
    parts = test_id.lower().split(".")
    if len(parts) < _FEWEST_PARTS or parts[0] != "tests" or parts[2] not in ("perf", "device") or not all(parts):
        return Dimensions(test=test_id)
    _, dut, _, *areas, suite, case = parts
    nic = _NIC.match(suite)
    layout = _FRAME_AND_CORES.match(case)
    name, _, suffix = case[layout.end() if layout else 0 :].rpartition("-")
    if not (name and suffix and (nic or layout)):
        return Dimensions(test=test_id)
    driver, test = _split_driver(name, testbed)
    scale, scale_unit = _scale_of(test)
    return Dimensions(
        test=test,
        test_type=_TEST_TYPES.get(suffix, suffix),
        dut=dut,
        area=".".join(areas) or dut,
        suite=suite,
        nic=nic[1] if nic else None,
        driver=driver,
        frame_size=layout[1] if layout else None,
        cores=layout[2] if layout else None,
        scale=scale,
        scale_unit=scale_unit,
    )


def long_names(test_id: str, tags: Iterable[str]) -> list[str]:
    """What CSIT calls the test in `test_name_long`, such as `e810cq-64b-1c-avf-ethip4-ip4base`. Other tools have none.

    Until March 2024 the name had the number of threads too (`2t1c`), which only a tag tells. Tags are in lower case.
    """
    parsed = parse_test_id(test_id, "")
    if not parsed.nic:
        return []
    case = test_id.lower().rpartition(".")[2]
    if parsed.test_type != "hoststack":
        case = case.rpartition("-")[0]
    name = f"{_NIC_PORTS.sub('', parsed.nic)}-{case}"
    threads = filter(_THREADS_TAG.fullmatch, tags)
    return [name, *(name.replace(f"-{parsed.cores}-", f"-{tag}-", 1) for tag in threads)]


def _split_driver(name: str, testbed: str) -> tuple[str, str]:
    """The driver, and the test's name without it."""
    if (driver := _DRIVER.match(name)) and driver.end() < len(name):
        return driver[1].replace("-", "_"), name[driver.end() :]
    return _DEFAULT_DRIVERS.get(testbed, "dpdk"), name


def _scale_of(test: str) -> tuple[int | None, str | None]:
    """How many of what a test sets up, such as (2000000, "routes"). Both are None if it has no scale."""
    for pattern, unit in _SCALES:
        if match := pattern.search(test):
            return int(match["count"]) * _MULTIPLIERS[match["multiplier"]], unit
    return None, None


def scale_family(test: str) -> str:
    """What tests that differ only in scale have in common, such as `ethip4-ip4scale*-rnd`."""
    for pattern, _ in _SCALES:
        if match := pattern.search(test):
            family = f"{test[: match.start('count')]}*{test[match.end('multiplier') :]}"
            # The number of sessions is set through the number of hosts.
            return re.sub(r"-h\d+(-p\d+-s\*)", r"-h*\1", family)
    return test
