"""How much a simulated lab's files hold besides the rates."""

from typing import NamedTuple


class FileDetail(NamedTuple):
    """The defaults are the demo's, whose files are light so that it starts quickly."""

    has_telemetry: bool = True
    idle_nodes: int = 0
    """Further nodes of the main thread, which only add lines to the telemetry."""
    extra_nodes: tuple[tuple[str, float], ...] = ()
    """Further nodes that every packet passes in VPP, with their clocks per packet."""
    telemetry_level: int = 1
    """zlib's level of compression."""
    dense_histograms: bool = False
    """A count for every microsecond, as TRex reports, in place of a few typical latencies."""
    has_environment: bool = True
    """Whether a run starts with the agent's record of the machine."""


DEMO_DETAIL = FileDetail()
# As CSIT writes them: 25 nodes in the main thread, about 11 in a worker, the best compression, and no agent.
CSIT_DETAIL = FileDetail(
    idle_nodes=23,
    extra_nodes=(("ip4-load-balance", 9), ("interface-output", 6), ("port1-output", 7), ("port1-tx", 18)),
    telemetry_level=9,
    dense_histograms=True,
    has_environment=False,
)
