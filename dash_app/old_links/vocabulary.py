"""CSIT-Dash's words for a selection, as filters."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from benchlake.dash_app.old_links.permalink import PermalinkError
from benchlake.dash_app.old_links.states import Area, ReleaseSeries, Series, Side
from benchlake.models.selection import Selection

Filters = dict[str, str]


class Measurement(NamedTuple):
    test_type: str
    metrics: tuple[str, ...]
    """What CSIT-Dash draws. It compares the first."""


_LATENCY = "latency_forward_50_avg"
_REQUESTS = Measurement("hoststack", ("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"))
MEASUREMENTS = {
    "mrr": Measurement("mrr", ("mrr", "mrr_bandwidth")),
    "ndr": Measurement("ndrpdr", ("ndr", "ndr_bandwidth")),
    "pdr": Measurement("ndrpdr", ("pdr", "pdr_bandwidth", _LATENCY)),
    "latency": Measurement("ndrpdr", (_LATENCY,)),
    "soak": Measurement("soak", ("soak", "soak_bandwidth")),
    "bps": Measurement("hoststack", ("hoststack_bandwidth",)),
    "cps": _REQUESTS,
    "rps": _REQUESTS,
}
_INFRA = re.compile(r"(?P<testbed>.+)-(?P<nic>\d+ge\d+p\w+)-(?P<driver>.+)")


def selection_of(filters: Filters) -> Selection:
    return Selection.parse(filters.items())


def either(values: Iterable[str]) -> str:
    return ",".join(dict.fromkeys(piece for value in values for piece in value.split(",")))


def series_filters(series: Series) -> Filters:
    measurement = _measurement(series.testtype)
    filters = _infra(series.phy) | {"dut": series.dut, "area": series.area, "test": series.test}
    filters |= _layout(series.dut, [series.framesize], [series.core]) | _types([series.testtype])
    filters |= {"metric": either(measurement.metrics)}
    if isinstance(series, ReleaseSeries):
        filters |= _release("iterative", series.rls, series.dutver)
    else:
        filters |= {"stream": "trending"}
    return filters | ({"host": either(series.host)} if series.host else {})


def side_filters(side: Side) -> Filters:
    release, _, version = side.dutver.partition("-")
    filters = _infra(side.infra) | {"dut": side.dut} | _layout(side.dut, side.frmsize, side.core) | _types(side.ttype)
    filters |= {"metric": either(_measurement(name).metrics[0] for name in side.ttype)}
    return {key: value for key, value in (filters | _release("iterative", release, version)).items() if value}


def area_filters(area: Area) -> Filters:
    return _infra(area.phy) | {"dut": area.dut, "area": area.area} | _release("coverage", area.rls, area.dutver)


def release_name(text: str) -> str:
    return text.removeprefix("rls") or text


def _release(kind: str, release: str, version: str) -> Filters:
    return {"kind": kind, "release": release_name(release), "dut_version": version}


def _infra(text: str) -> Filters:
    if not (parts := _INFRA.fullmatch(text.lower())):
        raise PermalinkError(f"{text!r} is not a testbed, a NIC and a driver")
    return parts.groupdict()


def _layout(dut: str, frame_sizes: list[str], cores: list[str]) -> Filters:
    """The ids of TRex's tests have no count of cores, and CSIT-Dash makes one up."""
    return {"frame_size": either(frame_sizes).lower()} | ({} if dut == "trex" else {"cores": either(cores).lower()})


def _types(names: list[str]) -> Filters:
    """The host stack's three types are one here, and only the end of a test's id tells them apart."""
    types = either(_measurement(name).test_type for name in names)
    endings = " or ".join(f"-{name.lower()}" for name in names)
    return {"test_type": types} | ({"search": endings} if types == "hoststack" else {})


def _measurement(name: str) -> Measurement:
    if name.lower() not in MEASUREMENTS:
        raise PermalinkError(f"{name!r} is none of the test types {', '.join(MEASUREMENTS)}")
    return MEASUREMENTS[name.lower()]
