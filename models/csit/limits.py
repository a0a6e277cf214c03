"""What a NIC, its link and its PCIe slot can carry. A test at such a limit does not show what the software costs."""

from typing import NamedTuple

import polars as pl

FRAME_OVERHEAD_BYTES = 20
IMIX_BYTES = 353.83
AT_LIMIT = 0.97


class Nic(NamedTuple):
    """Figures for one direction."""

    link_gbps: float
    cap_gbps: float
    cap_pps: float
    """The caps are the most that CSIT offers."""
    pcie_gbps: float | None = None
    """For both directions together; known for the NICs of 2022."""


NICS = {
    "10ge2p1x710": Nic(10, 10, 14_880_952, 100),
    "40ge2p1xl710": Nic(40, 24.5, 18_750_000, 100),
    "25ge2p1xxv710": Nic(25, 24.5, 18_750_000, 100),
    **dict.fromkeys(("25ge2p1e810xxv", "25ge2p1e822cq", "25ge2p1e823c"), Nic(25, 24.5, 29_000_000)),
    "100ge2p1e810cq": Nic(100, 100, 58_500_000, 100),
    "100ge2p1cx556a": Nic(100, 100, 148_809_523, 50),
    "100ge2p1cx6dx": Nic(100, 100, 148_809_523),
    **dict.fromkeys(("200ge2p1cx7veat", "200ge6p3cx7veat"), Nic(200, 200, 297_619_046)),
    "100ge2p1a063": Nic(100, 100, 195_312_500),
    "50ge1p1ena": Nic(50, 10, 1_500_000),
    "100ge1p1ena": Nic(100, 10, 3_000_000),
    "200ge1p1ena": Nic(200, 16, 6_000_000),
    "1ge1p82540em": Nic(1, 0.1, 14_880_952),
}


def nic_figure(name: str) -> pl.Expr:
    """A field of `Nic`, by the `nic` column."""
    figures = {code: float(figure) for code, nic in NICS.items() if (figure := getattr(nic, name))}
    return pl.col("nic").cast(pl.String).replace_strict(figures, default=None, return_dtype=pl.Float64)


def wire_bits() -> pl.Expr:
    """The bits that a packet takes on the wire, by the `frame_size` column."""
    size = pl.col("frame_size").cast(pl.String)
    octets = (
        pl.when(size == "imix").then(IMIX_BYTES).otherwise(size.str.strip_suffix("b").cast(pl.Float64, strict=False))
    )
    return (octets + FRAME_OVERHEAD_BYTES) * 8


def directions() -> pl.Expr:
    """In how many directions traffic flows, by the `test` column."""
    return pl.when(pl.col("test").cast(pl.String).str.contains(r"\budir\b")).then(1).otherwise(2)


def is_at_limit(rate: pl.Expr) -> pl.Expr:
    """Whether a rate is about all that is offered, by the `test`, `nic`, `frame_size` and `unit` columns."""
    limit = directions() * pl.min_horizontal(nic_figure("cap_pps"), nic_figure("cap_gbps") * 1e9 / wire_bits())
    return ((pl.col("unit") == "pps") & rate.is_between(AT_LIMIT * limit, limit / AT_LIMIT)).fill_null(False)


def packet_limits() -> dict[str, pl.Expr]:
    """Each limit in packets a second over all directions, by `test`, `nic` and `frame_size`. Null if unknown."""
    return {
        "nic_limit": directions() * nic_figure("cap_pps"),
        "link_limit": directions() * nic_figure("link_gbps") * 1e9 / wire_bits(),
        "pcie_limit": nic_figure("pcie_gbps") * 1e9 / wire_bits(),
    }
