"""What each page of CSIT-Dash keeps in its permalink. The fields have CSIT's own names.

A class whose name ends in `State` is the whole permalink of one page. A switch, such as `norm` (normalise), is a list
that is empty when the switch is off.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

# Anyone can make up a link, so these bound the work that one can ask for. docs/old-links.md states the first two.
MOST_SERIES = 200
MOST_PANELS = 20
MOST_VALUES = 200
LONGEST_VALUE = 200
LONGEST_REGEXP = 1000

# A value must have more than spaces and commas in it, because a blank filter would select everything.
LinkValue = Annotated[str, Meta(max_length=LONGEST_VALUE, pattern=r"[^\s,]")]
LinkValues = Annotated[list[LinkValue], Meta(max_length=MOST_VALUES)]
PanelTicks = list[list[bool | str | None] | None]
"""For each telemetry panel, a list with something true in it if the box is ticked."""


class LinkedSeries(Struct):
    """One series that was selected on the trending page."""

    dut: LinkValue
    phy: LinkValue
    """The testbed, NIC and driver: `3n-icx-100ge2p1e810cq-avf`."""
    area: LinkValue
    test: LinkValue
    framesize: LinkValue
    core: LinkValue
    testtype: LinkValue
    host: LinkValues | None = None


class LinkedReleaseSeries(LinkedSeries, kw_only=True):
    """One series that was selected on the report page, with its release and the version under test."""

    rls: LinkValue
    dutver: LinkValue


class LinkedPanel(Struct):
    """A telemetry panel: the counter and the labels of each line in its chart, both keyed by the line's number."""

    metric: dict[str, LinkValue]
    labels: dict[str, list[tuple[LinkValue, str]]]


class TrendingState(Struct):
    """The permalink of `/trending/`. `store_sel` holds the selected series."""

    store_sel: Annotated[list[LinkedSeries], Meta(max_length=MOST_SERIES)] = []
    norm: LinkValues = []
    trials: LinkValues = field(name="show-trials", default_factory=list)
    telemetry: Annotated[list[LinkedPanel], Meta(max_length=MOST_PANELS)] = []
    ignore_host: PanelTicks = field(name="ignore-host", default_factory=list)


class ReportState(Struct):
    """The permalink of `/report/`. `store_sel` holds the selected series."""

    store_sel: Annotated[list[LinkedReleaseSeries], Meta(max_length=MOST_SERIES)] = []
    norm: LinkValues = []


class LinkedSide(Struct):
    """The results on one side of a comparison."""

    dut: LinkValue
    dutver: LinkValue
    """With the release in front: `rls2606-26.06-release`."""
    infra: LinkValue
    """The testbed, NIC and driver, as in `LinkedSeries.phy`."""
    core: LinkValues
    frmsize: LinkValues
    ttype: LinkValues


class LinkedReference(Struct):
    selection: LinkedSide


class ChangedParameter(Struct):
    """The one field of `LinkedSide` in which the compared side differs from the reference, and its value there."""

    parameter: Literal["dutver", "infra", "frmsize", "core", "ttype"]
    value: LinkValue


class LinkedComparison(Struct):
    reference: LinkedReference
    compare: ChangedParameter


class ComparisonsState(Struct):
    """The permalink of `/comparisons/`. The switch `outliers` removes outliers."""

    selected: LinkedComparison | None = None
    norm: LinkValues = []
    outliers: LinkValues = []


class LinkedArea(Struct):
    """One area's tests in a release, on one testbed, NIC and driver."""

    rls: LinkValue
    dut: LinkValue
    dutver: LinkValue
    phy: LinkValue
    area: LinkValue


class CoverageState(Struct):
    """The permalink of `/coverage/`."""

    selection: LinkedArea | None = None


class StatsState(Struct):
    """The permalink of `/stats/`."""

    job: LinkValue | None = None


class NewsState(Struct):
    """The permalink of `/news/`. `period-long` is its choice "All Runs"."""

    period: Literal["period-last", "period-short", "period-long"] = "period-short"


class LinkedSearch(Struct):
    """A regular expression, and the kind of data that it was to search."""

    datatype: Literal["trending", "iterative", "coverage"]
    dut: LinkValue
    release: str | None = None
    regexp: Annotated[str, Meta(max_length=LONGEST_REGEXP)] | None = None


class SearchState(Struct):
    """The permalink of `/search/`."""

    selection: LinkedSearch | None = None
