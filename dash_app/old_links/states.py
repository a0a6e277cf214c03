"""What each page of CSIT-Dash keeps in its permalink, under CSIT's own names."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MOST_SERIES = 200
MOST_PANELS = 20

# A blank filter would select everything.
Name = Annotated[str, Meta(max_length=200, pattern=r"[^\s,]")]
Names = Annotated[list[Name], Meta(max_length=200)]
Ticks = list[list[bool | str | None] | None]
"""For each telemetry panel, a list with something true in it if the box is ticked."""


class Series(Struct):
    dut: Name
    phy: Name
    area: Name
    test: Name
    framesize: Name
    core: Name
    testtype: Name
    host: Names | None = None


class ReleaseSeries(Series, kw_only=True):
    rls: Name
    dutver: Name


class Panel(Struct):
    """Both are keyed by the number of a line in the chart."""

    metric: dict[str, Name]
    labels: dict[str, list[tuple[Name, str]]]


class Trending(Struct):
    store_sel: Annotated[list[Series], Meta(max_length=MOST_SERIES)] = []
    norm: Names = []
    trials: Names = field(name="show-trials", default_factory=list)
    telemetry: Annotated[list[Panel], Meta(max_length=MOST_PANELS)] = []
    ignore_host: Ticks = field(name="ignore-host", default_factory=list)


class Report(Struct):
    store_sel: Annotated[list[ReleaseSeries], Meta(max_length=MOST_SERIES)] = []
    norm: Names = []


class Side(Struct):
    dut: Name
    dutver: Name
    """With the release in front: `rls2606-26.06-release`."""
    infra: Name
    core: Names
    frmsize: Names
    ttype: Names


class Reference(Struct):
    selection: Side


class Compared(Struct):
    parameter: Literal["dutver", "infra", "frmsize", "core", "ttype"]
    value: Name


class Sides(Struct):
    reference: Reference
    compare: Compared


class Comparisons(Struct):
    selected: Sides | None = None
    norm: Names = []
    outliers: Names = []


class Area(Struct):
    rls: Name
    dut: Name
    dutver: Name
    phy: Name
    area: Name


class Coverage(Struct):
    selection: Area | None = None


class Stats(Struct):
    job: Name | None = None


class News(Struct):
    period: Literal["period-last", "period-short", "period-long"] = "period-short"


class Query(Struct):
    datatype: Literal["trending", "iterative", "coverage"]
    dut: Name
    release: str | None = None
    regexp: Annotated[str, Meta(max_length=1000)] | None = None


class Search(Struct):
    selection: Query | None = None
