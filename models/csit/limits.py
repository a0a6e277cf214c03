"""What a NIC, its link and its PCIe slot can carry. A test at such a limit does not show what the software costs."""

from typing import NamedTuple

import polars as pl

# Ethernet's preamble and the gap between frames.
_FRAME_OVERHEAD_BYTES = 20
# The mean of CSIT's mix: seven frames of 64 bytes, four of 570 and one of 1518.
IMIX_BYTES = 353.83
# A measured rate is never exactly the limit, so one within about 3% of it counts.
AT_LIMIT = 0.97


class NicLimits(NamedTuple):
    """What a NIC can carry in one direction."""

    link_gbps: float
    cap_gbps: float
    cap_pps: float
    """The caps are the most that CSIT offers."""
    pcie_gbps: float | None = None
    """For both directions together; known for the NICs of 2022."""


NICS = {
    "10ge2p1x710": NicLimits(10, 10, 14_880_952, 100),
    "40ge2p1xl710": NicLimits(40, 24.5, 18_750_000, 100),
    "25ge2p1xxv710": NicLimits(25, 24.5, 18_750_000, 100),
    **dict.fromkeys(("25ge2p1e810xxv", "25ge2p1e822cq", "25ge2p1e823c"), NicLimits(25, 24.5, 29_000_000)),
    "100ge2p1e810cq": NicLimits(100, 100, 58_500_000, 100),
    "100ge2p1cx556a": NicLimits(100, 100, 148_809_523, 50),
    "100ge2p1cx6dx": NicLimits(100, 100, 148_809_523),
    **dict.fromkeys(("200ge2p1cx7veat", "200ge6p3cx7veat"), NicLimits(200, 200, 297_619_046)),
    "100ge2p1a063": NicLimits(100, 100, 195_312_500),
    "50ge1p1ena": NicLimits(50, 10, 1_500_000),
    "100ge1p1ena": NicLimits(100, 10, 3_000_000),
    "200ge1p1ena": NicLimits(200, 16, 6_000_000),
    "1ge1p82540em": NicLimits(1, 0.1, 14_880_952),
}


def _nic_limit(name: str) -> pl.Expr:
    """A field of `NicLimits`, by the `nic` column."""
    figures = {code: float(figure) for code, nic in NICS.items() if (figure := getattr(nic, name))}
    return pl.col("nic").cast(pl.String).replace_strict(figures, default=None, return_dtype=pl.Float64)


def _wire_bits() -> pl.Expr:
    """The bits that a packet takes on the wire, by the `frame_size` column."""
    size = pl.col("frame_size").cast(pl.String)
    octets = (
        pl.when(size == "imix").then(IMIX_BYTES).otherwise(size.str.strip_suffix("b").cast(pl.Float64, strict=False))
    )
    return (octets + _FRAME_OVERHEAD_BYTES) * 8


def directions() -> pl.Expr:
    """In how many directions traffic flows, by the `test` column."""
    return pl.when(pl.col("test").cast(pl.String).str.contains(r"\budir\b")).then(1).otherwise(2)


def is_at_limit(rate: pl.Expr) -> pl.Expr:
    """Whether a rate is about the most that CSIT offers, by the `test`, `nic`, `frame_size` and `unit` columns."""
    one_way = pl.min_horizontal(_nic_limit("cap_pps"), _nic_limit("cap_gbps") * 1e9 / _wire_bits())
    limit = directions() * one_way
    is_near = rate.is_between(AT_LIMIT * limit, limit / AT_LIMIT)
    return ((pl.col("unit") == "pps") & is_near).fill_null(False)


def packet_limits() -> dict[str, pl.Expr]:
    """Each limit in packets a second over all directions, by `test`, `nic` and `frame_size`. Null if unknown."""
    return {
        "nic_limit": directions() * _nic_limit("cap_pps"),
        "link_limit": directions() * _nic_limit("link_gbps") * 1e9 / _wire_bits(),
        "pcie_limit": _nic_limit("pcie_gbps") * 1e9 / _wire_bits(),
    }
