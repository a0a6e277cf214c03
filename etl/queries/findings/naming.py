"""Titles and anchors for findings that are made of tests or jobs, and not of better or worse rows."""

from hashlib import blake2s

import polars as pl

from benchlake.models.alerts.names import can_list, listed, shortened
from benchlake.models.dimensions import GROUPING

_ANCHOR_BYTES = 8


def names_of(tests: pl.DataFrame) -> str:
    """The names of a few tests, or else their number and their areas; and their testbeds."""
    names = tests.select(pl.coalesce("test", "test_id").cast(pl.String).unique().sort()).to_series().to_list()
    areas = sorted(tests[GROUPING.key].drop_nulls().unique())
    count = tests_text(len(tests))
    if can_list(names):
        subject = listed(names, "") + (f" ({count})" if len(tests) > len(names) else "")
    else:
        subject = f"{count} in {shortened(areas, GROUPING.plural)}" if areas else count
    testbeds = sorted(filter(None, tests["testbed"].unique()))
    return subject + (f" on {listed(testbeds, 'testbeds')}" if testbeds else "")


def tests_text(count: int) -> str:
    return f"{count:,} test{'s' * (count != 1)}"


def anchors_of_tests(tests: pl.DataFrame, versions: list[str]) -> pl.DataFrame:
    names = [f"{testbed}\n{test_id}" for testbed, test_id in tests.select("testbed", "test_id").rows()]
    return anchors_of_names(names, versions)


def anchors_of_names(names: list[str], versions: list[str]) -> pl.DataFrame:
    """`Finding.anchors` for things that have no row. Decisions store them, so the digest must not change."""
    digests = [blake2s(name.encode(), digest_size=_ANCHOR_BYTES).hexdigest() for name in names]
    return pl.DataFrame({"versions": versions, "anchor": digests}).with_columns(size=pl.lit(None, pl.Float64))
