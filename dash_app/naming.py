"""Short names for series that are shown together: only what differs between them."""

from collections.abc import Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple

from benchlake.dash_app.links import link
from benchlake.models import parameters
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import (
    named_in,
    stored_columns,
)
from benchlake.models.metrics import describe
from benchlake.models.parameterised import ParameterisedTest, base_name

Series = Mapping[str, Any]

SEPARATOR = " · "
PLACE = ("testbed", *stored_columns(named_in(NameLength.COMPLETE)))
"""The columns that say where and how a test ran."""


class Names(NamedTuple):
    own: list[str]
    shared: str


def short_names(series: Sequence[Series]) -> Names:
    """For each series the parts of its name that tell it from the others, and the parts that all of them share."""
    parameter_names = sorted({name for row in series for name in _parameters(row)})
    parts = [_name_parts(row, parameter_names) for row in series]
    differs = [len(set(column)) > 1 for column in zip(*parts, strict=True)]
    # A part that follows from those before it, as a NIC may from its testbed, tells nothing apart.
    kinds = [len({tuple(row[:length]) for row in parts}) for length in range(len(differs) + 1)]
    needed = [before < after for before, after in pairwise(kinds)]
    # A reader cannot infer a parameter or the metric, so those are named whenever they differ.
    for place in (*range(1, 1 + len(parameter_names)), -1):
        needed[place] = differs[place]
    own = [joined(*compress(row, needed)) for row in parts]
    # Two ids can share all their parsed columns.
    own = [joined(row["test_id"], name) if own.count(name) > 1 else name for row, name in zip(series, own, strict=True)]
    shared = joined(*(part for part, wanted in zip(parts[0], differs, strict=True) if not wanted))
    return Names(own, shared)


def full_name(series: Series) -> str:
    """A name that can stand alone, as in a hover text."""
    return joined(series["test"], series["testbed"], *dimension_words(series, NameLength.USUAL))


def place_name(series: Series) -> str:
    """Where and how a test ran, to stand below its own name."""
    return joined(series["testbed"], *dimension_words(series, NameLength.COMPLETE), _stream(series))


def dimension_words(row: Series, length: NameLength) -> list[str | None]:
    """A test's values of the dimensions that a name of this length has."""
    return [dimension.value(row) for dimension in named_in(length)]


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


def _name_parts(row: Series, parameter_names: Sequence[str]) -> list[str | None]:
    own = _parameters(row)
    return [
        row["test"] and base_name(ParameterisedTest(row["test"], own, row.get("suite"))),
        *(f"{name}={own[name]}" if name in own else None for name in parameter_names),
        row["testbed"],
        *dimension_words(row, NameLength.COMPLETE),
        _stream(row),
        row.get("host_set"),
        describe(row["metric"]).label,
    ]


def _parameters(row: Series) -> Mapping[str, str]:
    return parameters.decode(row.get("parameters"))


def _stream(series: Series) -> str | None:
    return None if series["stream"] == "trending" else str(series["stream"])
