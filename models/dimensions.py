"""The table of dimensions: the parts of CSIT's names, a test's testbed and suite, and the parameters of any tool.

Filter keys, menus, search, names, comparisons and alert titles all follow from it.
"""

from collections.abc import Iterable
from functools import cache
from math import inf
from typing import TYPE_CHECKING

from benchlake.models import parameters
from benchlake.models.csit import dimensions as csit
from benchlake.models.dimension import Aspect, Dimension, NameLength

if TYPE_CHECKING:
    import polars as pl

TESTBED = Dimension("testbed", "Testbed", "testbeds", aspect=Aspect.LOCATION)
# CSIT has about one suite for each test, so a menu of them would repeat the menu of tests.
SUITE = Dimension("suite", "Suite", "suites", aspect=Aspect.LOCATION, unlisted_with=csit.AREA.key)

DIMENSIONS = (
    csit.AREA,
    TESTBED,
    csit.DUT,
    csit.DRIVER,
    csit.NIC,
    csit.FRAME_SIZE,
    csit.CORES,
    csit.TEST_TYPE,
    SUITE,
)
"""In the order in which an alert's scope prefers them. Parameters differ from lake to lake; see `dimensions_of`."""

BY_KEY = {dimension.key: dimension for dimension in DIMENSIONS}
GROUPING = csit.AREA
"""Summaries and reports have a row or a part for each of its values on each testbed. It must be a stored column."""
VERSIONED = csit.DUT
"""Each of its values numbers its own versions. It must be a stored column."""

_OTHER_LABELS = {"dut_version": "Version"}


def of_aspects(*aspects: Aspect) -> tuple[Dimension, ...]:
    """The dimensions of these aspects, one aspect after the other, and within each in the order of the menus."""
    ranked = sorted(DIMENSIONS, key=lambda dimension: dimension.menu_rank or inf)
    return tuple(dimension for aspect in aspects for dimension in ranked if dimension.aspect is aspect)


def keys_of(*aspects: Aspect) -> tuple[str, ...]:
    """The filter keys of `of_aspects`."""
    return tuple(dimension.key for dimension in of_aspects(*aspects))


def columns_of(*aspects: Aspect) -> tuple[str, ...]:
    """Those of `keys_of` that are columns of the snapshot."""
    return stored_columns(of_aspects(*aspects))


def stored_columns(dimensions: Iterable[Dimension]) -> tuple[str, ...]:
    """The keys of those that are columns of the snapshot, and not read from another column."""
    return tuple(dimension.key for dimension in dimensions if dimension.source is None)


@cache
def named_in(length: NameLength) -> tuple[Dimension, ...]:
    """The dimensions whose values follow a test's own name in a name of this length, in that order."""
    shortest_first = (each for each in NameLength if each <= length)
    return tuple(dimension for each in shortest_first for dimension in DIMENSIONS if dimension.named_from is each)


def label_of(key: str) -> str:
    """What menus, chips and headers call any filter key."""
    if key in BY_KEY:
        return BY_KEY[key].label
    if is_parameter_key(key):
        return key[len(parameters.PREFIX) :]
    return _OTHER_LABELS.get(key, key.replace("_", " ").capitalize())


def is_parameter_key(key: str) -> bool:
    """Whether a filter key is `param.NAME`, in any letter case."""
    return key.lower().startswith(parameters.PREFIX)


def parameter_dimension(name: str) -> Dimension:
    """The dimension of the parameter with exactly this name."""
    return Dimension(
        key=f"{parameters.PREFIX}{name}",
        label=name,
        plural=f"values of {name}",
        source="parameters",
        read=lambda text: parameters.decode(text).get(name),
    )


def dimensions_of(rows: "pl.DataFrame") -> list[Dimension]:
    """DIMENSIONS, and one for each parameter that some of these tests have, in alphabetical order."""
    names = {name for text in rows["parameters"].unique() for name in parameters.decode(text)}
    return [*DIMENSIONS, *map(parameter_dimension, sorted(names))]
