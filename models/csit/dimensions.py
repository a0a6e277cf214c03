"""CSIT's rows of the table of dimensions, and how its tests pair up when they differ in one of them.

`test_names` parses the values from a test id at ingest. Other tools' tests have none of them.
"""

import re

from benchlake.models.csit.test_names import parse_test_id
from benchlake.models.dimension import Aspect, Dimension, NameLength

DUT = Dimension("dut", "DUT", "duts", aspect=Aspect.SUBJECT, menu_rank=1, named_from=NameLength.COMPLETE)
AREA = Dimension("area", "Area", "areas", aspect=Aspect.SUBJECT, menu_rank=2)
NIC = Dimension("nic", "NIC", "nics", menu_rank=1, named_from=NameLength.DETAILED)
DRIVER = Dimension(
    "driver",
    "Driver",
    "drivers",
    menu_rank=2,
    named_from=NameLength.USUAL,
    respell=lambda text: text.replace("-", "_"),  # ids have both af-xdp and af_xdp
)
# The values of these three are short and occur inside other names, as `1c` does in the NIC `100ge2p1cx7`.
FRAME_SIZE = Dimension(
    "frame_size",
    "Frame size",
    "frame sizes",
    menu_rank=3,
    named_from=NameLength.BRIEF,
    short_label="Frame",
    is_whole_word=True,
)
CORES = Dimension("cores", "Cores", "core counts", menu_rank=4, named_from=NameLength.BRIEF, is_whole_word=True)
TEST_TYPE = Dimension("test_type", "Type", "test types", aspect=Aspect.METHOD, is_whole_word=True)

_TOPOLOGY = re.compile(r"^\d+n(?:\d+l)?-")
_THREADS = re.compile(r"^([^-]+-)\d+t(?=\d+c-)")


def reduced_id(test_id: str, testbed: str, differing: frozenset[str]) -> str | None:
    """A CSIT id less the words that stand for these filter keys, or None for another tool's id.

    The rest of the id stays, since two ids can share all their parsed columns.
    """
    parsed = parse_test_id(test_id, testbed)
    if parsed.suite is None:
        return None
    _, dut, kind, *areas, suite, case = test_id.lower().split(".")
    if differing & {"testbed", "nic"}:
        suite = _TOPOLOGY.sub("", suite)
    if differing & {"testbed", "cores"}:
        case = _THREADS.sub(r"\1", case)
    if differing & {"test_type", "metric"}:
        suite = suite.rpartition("-")[0]
        case = case.rpartition("-")[0]
    if "test" in differing:
        suite = "" if "nic" in differing else parsed.nic or ""
    for key in ("test", "nic", "driver", "frame_size", "cores"):
        if key in differing and (word := getattr(parsed, key)):
            suite = _without(word, suite)
            case = _without(word, case)
    kept = {"dut": dut, "kind": kind, "area": "/".join(areas), "suite": suite, "case": case}
    return ".".join(text for key, text in kept.items() if key not in differing)


def _without(word: str, name: str) -> str:
    for spelling in (word, word.replace("_", "-")):
        if f"-{spelling}-" in f"-{name}-":
            return f"-{name}-".replace(f"-{spelling}-", "-", 1).strip("-")
    return name
