"""The names of series and tests on pages, and the links to tests, builds and jobs."""

from collections.abc import Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple

from benchlake.dash_app.links import link
from benchlake.models import parameters
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import named_in, stored_columns
from benchlake.models.metrics import describe
from benchlake.models.parameterised import ParameterisedTest, base_name

NamedRow = Mapping[str, Any]
"""A row of any table that has the columns which a name or a link is made from."""

SEPARATOR = " · "
PLACE_COLUMNS = ("testbed", *stored_columns(named_in(NameLength.COMPLETE)))
"""The columns that say where and how a test ran."""


class ShortNames(NamedTuple):
    own: list[str]
    """For each series, the parts of its name that tell it from the others."""
    shared: str
    """The parts that all of them have in common."""


def short_names(series: Sequence[NamedRow]) -> ShortNames:
    """Short names for series that are shown together, with only what differs between them."""
    parameter_names = sorted({name for row in series for name in _parameters(row)})
    parts = [_name_parts(row, parameter_names) for row in series]
    differs = [len(set(column)) > 1 for column in zip(*parts, strict=True)]
    needed = _distinguishing_parts(parts)
    # A reader cannot infer a parameter or the metric, so those are named whenever they differ.
    parameter_positions = range(1, 1 + len(parameter_names))
    metric_position = -1
    for position in (*parameter_positions, metric_position):
        needed[position] = differs[position]
    own = [joined(*compress(row, needed)) for row in parts]
    # Two ids can share all their parsed columns. Only the id itself then tells them apart.
    own = [joined(row["test_id"], name) if own.count(name) > 1 else name for row, name in zip(series, own, strict=True)]
    shared = joined(*(part for part, is_different in zip(parts[0], differs, strict=True) if not is_different))
    return ShortNames(own, shared)


def full_name(series: NamedRow) -> str:
    """A name that can stand alone, as in a hover text."""
    return joined(series["test"], series["testbed"], *dimension_words(series, NameLength.USUAL))


def place_name(series: NamedRow) -> str:
    """Where and how a test ran, to stand below its own name."""
    return joined(series["testbed"], *dimension_words(series, NameLength.COMPLETE), _stream_name(series))


def dimension_words(row: NamedRow, length: NameLength) -> list[str | None]:
    """A test's values of the dimensions that a name of this length has."""
    return [dimension.value(row) for dimension in named_in(length)]


def joined(*parts: str | None) -> str:
    """The parts that are not empty, with SEPARATOR between them."""
    return SEPARATOR.join(part for part in parts if part)


def link_to_test(series: NamedRow, **keys: object) -> str:
    """The address of a test's own page. `keys` are added to its query."""
    return link(
        "/test", test_id=series["test_id"], testbed=series["testbed"] or None, stream=_stream_name(series), **keys
    )


def link_to_build(run: NamedRow, **keys: object) -> str:
    """The address of a build's page. `run` is any row with `job` and `build`."""
    return link("/build", job=run["job"], build=run["build"], **keys)


def link_to_job(run: NamedRow, **keys: object) -> str:
    """The address of a job's page. `run` is any row with `job`."""
    return link("/jobs", job=run["job"], **keys)


def _distinguishing_parts(names: Sequence[Sequence[str | None]]) -> list[bool]:
    """For each position in the names, whether it tells apart any that the positions before it do not.

    A part that follows from those before it, as a NIC may from its testbed, tells nothing apart.
    """
    lengths = range(len(names[0]) + 1)
    distinct_prefixes = [len({tuple(name[:length]) for name in names}) for length in lengths]
    return [before < after for before, after in pairwise(distinct_prefixes)]


def _name_parts(row: NamedRow, parameter_names: Sequence[str]) -> list[str | None]:
    """Every part that a series' name can have: the test first, then each parameter, and the metric last."""
    own = _parameters(row)
    return [
        row["test"] and base_name(ParameterisedTest(row["test"], own, row.get("suite"))),
        *(f"{name}={own[name]}" if name in own else None for name in parameter_names),
        row["testbed"],
        *dimension_words(row, NameLength.COMPLETE),
        _stream_name(row),
        row.get("host_set"),
        describe(row["metric"]).label,
    ]


def _parameters(row: NamedRow) -> Mapping[str, str]:
    return parameters.decode(row.get("parameters"))


def _stream_name(series: NamedRow) -> str | None:
    """The stream, or None for trending, which names and links leave out."""
    return None if series["stream"] == "trending" else str(series["stream"])
