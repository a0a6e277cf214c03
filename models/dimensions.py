"""What tests are told apart by: the parts of CSIT's names, a test's suite, and the parameters of any tool.

Filters, menus, comparisons, charts and alert titles all take their dimensions from here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from benchlake.models import parameters


@dataclass(frozen=True)
class Dimension:
    key: str
    """Its filter key."""
    label: str
    """Its name in a menu or a column's header."""
    plural: str
    """Its name after a count, as in "4 frame sizes"."""
    source: str | None = None
    """The column that `read` takes its text from. Without one, the column named `key` holds the values."""
    read: Callable[[str], str | None] | None = None

    def values(self, rows: pl.DataFrame) -> pl.Series:
        """Its value in each row of `snapshot.results`, `tests` or `series`; null where the test has none."""
        if self.source is None or self.read is None:
            return rows[self.key]
        texts = rows[self.source].cast(pl.String)
        found = {text: self.read(text) for text in texts.drop_nulls().unique()}
        return texts.replace_strict(found, default=None, return_dtype=pl.String).alias(self.key)


DIMENSIONS = (
    Dimension("area", "Area", "areas"),
    Dimension("testbed", "Testbed", "testbeds"),
    Dimension("dut", "DUT", "duts"),
    Dimension("driver", "Driver", "drivers"),
    Dimension("nic", "NIC", "nics"),
    Dimension("frame_size", "Frame size", "frame sizes"),
    Dimension("cores", "Cores", "core counts"),
    Dimension("test_type", "Type", "test types"),
    Dimension("suite", "Suite", "suites"),
)


def parameter_dimension(name: str) -> Dimension:
    return Dimension(
        key=f"{parameters.PREFIX}{name}",
        label=name,
        plural=f"values of {name}",
        source="parameters",
        read=lambda text: parameters.decode(text).get(name),
    )


def dimensions_of(rows: pl.DataFrame) -> list[Dimension]:
    """DIMENSIONS, and one for each parameter that some of these tests have, in alphabetical order."""
    names = {name for text in rows["parameters"].unique() for name in parameters.decode(text)}
    return [*DIMENSIONS, *map(parameter_dimension, sorted(names))]
