"""Translates CSIT-Dash's selections into filters."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from benchlake.dash_app.old_links.permalink import PermalinkError
from benchlake.dash_app.old_links.states import LinkedArea, LinkedReleaseSeries, LinkedSeries, LinkedSide
from benchlake.models.selection import Selection

Filters = dict[str, str]
"""A value for each filter key. Commas separate alternatives."""


class CsitDashTestType(NamedTuple):
    """What one of CSIT-Dash's test types is here: a value of `test_type`, and some metrics."""

    test_type: str
    metrics: tuple[str, ...]
    """The metrics that CSIT-Dash draws. Its comparisons use only the first."""


_LATENCY = "latency_forward_50_avg"
_HOSTSTACK_REQUESTS = CsitDashTestType("hoststack", ("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"))
TEST_TYPES = {
    "mrr": CsitDashTestType("mrr", ("mrr", "mrr_bandwidth")),
    "ndr": CsitDashTestType("ndrpdr", ("ndr", "ndr_bandwidth")),
    "pdr": CsitDashTestType("ndrpdr", ("pdr", "pdr_bandwidth", _LATENCY)),
    "latency": CsitDashTestType("ndrpdr", (_LATENCY,)),
    "soak": CsitDashTestType("soak", ("soak", "soak_bandwidth")),
    "bps": CsitDashTestType("hoststack", ("hoststack_bandwidth",)),
    "cps": _HOSTSTACK_REQUESTS,
    "rps": _HOSTSTACK_REQUESTS,
}
# In `3n-icx-100ge2p1e810cq-avf`, the testbed has hyphens of its own, so the NIC's speed and ports mark where it ends.
_INFRA = re.compile(r"(?P<testbed>.+)-(?P<nic>\d+ge\d+p\w+)-(?P<driver>.+)")


def selection_of(filters: Filters) -> Selection:
    return Selection.parse(filters.items())


def any_of(values: Iterable[str]) -> str:
    """One filter value that matches any of `values`: `a,b` and `b,c` give `a,b,c`."""
    return ",".join(dict.fromkeys(piece for value in values for piece in value.split(",")))


def series_filters(series: LinkedSeries) -> Filters:
    """The filters that select one series of a trending or report link."""
    metrics = _test_type(series.testtype).metrics
    filters = _infra_filters(series.phy)
    filters |= {"dut": series.dut, "area": series.area, "test": series.test}
    filters |= _size_and_core_filters(series.dut, [series.framesize], [series.core])
    filters |= _type_filters([series.testtype])
    filters["metric"] = any_of(metrics)
    if isinstance(series, LinkedReleaseSeries):
        filters |= _release_filters("iterative", series.rls, series.dutver)
    else:
        filters["stream"] = "trending"
    if series.host:
        filters["host"] = any_of(series.host)
    return filters


def side_filters(side: LinkedSide) -> Filters:
    """The filters that select one side of a comparison."""
    release, _, version = side.dutver.partition("-")
    filters = _infra_filters(side.infra)
    filters["dut"] = side.dut
    filters |= _size_and_core_filters(side.dut, side.frmsize, side.core)
    filters |= _type_filters(side.ttype)
    filters["metric"] = any_of(_test_type(name).metrics[0] for name in side.ttype)
    filters |= _release_filters("iterative", release, version)
    return {key: value for key, value in filters.items() if value}


def area_filters(area: LinkedArea) -> Filters:
    """The filters that select the tests of a coverage link."""
    filters = _infra_filters(area.phy) | {"dut": area.dut, "area": area.area}
    return filters | _release_filters("coverage", area.rls, area.dutver)


def release_name(text: str) -> str:
    """A release as filters name it: `rls2606` gives `2606`."""
    return text.removeprefix("rls") or text


def _release_filters(kind: str, release: str, version: str) -> Filters:
    return {"kind": kind, "release": release_name(release), "dut_version": version}


def _infra_filters(text: str) -> Filters:
    """The `testbed`, `nic` and `driver` that CSIT-Dash writes as one word."""
    if not (parts := _INFRA.fullmatch(text.lower())):
        raise PermalinkError(f"{text!r} is not a testbed, a NIC and a driver")
    return parts.groupdict()


def _size_and_core_filters(dut: str, frame_sizes: list[str], cores: list[str]) -> Filters:
    filters = {"frame_size": any_of(frame_sizes).lower()}
    # The ids of TRex's tests have no count of cores, and CSIT-Dash makes one up.
    if dut != "trex":
        filters["cores"] = any_of(cores).lower()
    return filters


def _type_filters(names: list[str]) -> Filters:
    filters = {"test_type": any_of(_test_type(name).test_type for name in names)}
    # The host stack's three types are one here, and only the end of a test's id tells them apart.
    if filters["test_type"] == "hoststack":
        filters["search"] = " or ".join(f"-{name.lower()}" for name in names)
    return filters


def _test_type(name: str) -> CsitDashTestType:
    if name.lower() not in TEST_TYPES:
        raise PermalinkError(f"{name!r} is none of the test types {', '.join(TEST_TYPES)}")
    return TEST_TYPES[name.lower()]
