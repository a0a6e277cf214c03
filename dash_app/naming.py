"""Short names for series that are shown together: only what differs between them."""

from collections.abc import Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple

from benchlake.dash_app.links import link
from benchlake.models.metrics import describe

Series = Mapping[str, Any]

SEPARATOR = " · "
PLACE = ("testbed", "frame_size", "cores", "driver", "nic", "dut")


class Names(NamedTuple):
    own: list[str]
    shared: str


def short_names(series: Sequence[Series]) -> Names:
    parts = [
        [row["test"], *(row[key] for key in PLACE), _stream(row), row.get("host_set"), describe(row["metric"]).label]
        for row in series
    ]
    differs = [len(set(column)) > 1 for column in zip(*parts, strict=True)]
    # A part that follows from those before it, as a NIC may from its testbed, tells nothing apart.
    kinds = [len({tuple(row[:length]) for row in parts}) for length in range(len(differs) + 1)]
    needed = [*(before < after for before, after in pairwise(kinds[:-1])), differs[-1]]
    own = [joined(*compress(row, needed)) for row in parts]
    # Two ids can share all their parsed columns.
    own = [joined(row["test_id"], name) if own.count(name) > 1 else name for row, name in zip(series, own, strict=True)]
    shared = joined(*(part for part, wanted in zip(parts[0], differs, strict=True) if not wanted))
    return Names(own, shared)


def full_name(series: Series) -> str:
    return joined(*(series[key] for key in ("test", "testbed", "frame_size", "cores", "driver")))


def place_name(series: Series) -> str:
    return joined(*(series[key] for key in PLACE), _stream(series))


def joined(*parts: str | None) -> str:
    return SEPARATOR.join(part for part in parts if part)


def link_to_test(series: Series, **keys: object) -> str:
    """Where a test's name leads."""
    return link("/test", test_id=series["test_id"], testbed=series["testbed"] or None, stream=_stream(series), **keys)


def link_to_build(run: Series, **keys: object) -> str:
    """`run` is any row with `job` and `build`."""
    return link("/build", job=run["job"], build=run["build"], **keys)


def link_to_job(run: Series, **keys: object) -> str:
    return link("/jobs", job=run["job"], **keys)


def _stream(series: Series) -> str | None:
    return None if series["stream"] == "trending" else str(series["stream"])
