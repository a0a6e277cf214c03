"""Several releases in one table, each judged against the one before it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import polars as pl

from benchlake.etl.queries.comparisons import Question, compare
from benchlake.etl.queries.comparisons.sides import ComparisonSide
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.normalisation import factor
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import columns_of
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings

MOST_RELEASES = 6
"""Each further release costs one more comparison, and adds five columns."""
_TEST = ["testbed", "test_id"]
_NAMES = ["testbed", "test_id", "metric", "unit", "better", "test", *columns_of(Aspect.SETUP)]


def side_by_side(snapshot: Snapshot, question: Question, releases: Sequence[str], settings: Settings) -> pl.DataFrame:
    """A row for each measure that any of them has, with the filters and options of `question` but not its sides.

    For a release R the columns are `R mean`, `R stdev`, `R n`, after the first `R change_percent` and `R verdict`, and
    then `R failed` (its failed runs) and `R version`.
    """
    if not 2 <= len(set(releases)) == len(releases) <= MOST_RELEASES:
        raise UsageError(f"choose 2 to {MOST_RELEASES} different releases to stand side by side")
    columns: list[pl.DataFrame] = []
    sides: dict[str, ComparisonSide] = {}
    for before, after in pairwise(releases):
        ref = Selection((("release", before),))
        cmp = Selection((("release", after),))
        comparison = compare(snapshot, replace(question, ref=ref, cmp=cmp), settings)
        sides |= dict(zip((before, after), comparison.sides, strict=True))
        if not columns:
            columns.append(_release_columns(snapshot, _figures(comparison.sides[0]), before))
        changes = comparison.rows.select("change_percent", "verdict", series_index="cmp_series")
        changes = changes.unique("series_index", keep="first")
        figures = _figures(comparison.sides[1]).join(changes, "series_index", "left")
        columns.append(_release_columns(snapshot, figures, after))
    key = [*_NAMES, "occurrence"]
    rows = reduce(lambda left, right: left.join(right, key, "full", nulls_equal=True, coalesce=True), columns)
    # A test that never passed in any of them has no measure, and still gets a row.
    names = [name for name in _NAMES if name in snapshot.tests]
    failing = pl.concat(side.tests.filter(pl.col("failed") > 0).select(names) for side in sides.values())
    never = failing.unique(_TEST).join(rows, _TEST, "anti", nulls_equal=True)
    rows = pl.concat([rows, never], how="diagonal")
    for release, side in sides.items():
        tests = side.tests.group_by(_TEST).agg(pl.col("failed").sum(), pl.col("version").min())
        rows = rows.join(
            tests.select(*_TEST, pl.exclude(_TEST).name.prefix(f"{release} ")), _TEST, "left", nulls_equal=True
        )
    is_scaled = factor(settings.frequencies).fill_null(1) != 1 if question.normalise else pl.lit(False)
    rows = rows.with_columns(normalised=is_scaled)
    return rows.sort("testbed", "test_id", "metric", "unit", "occurrence").drop("occurrence")


def _figures(side: ComparisonSide) -> pl.DataFrame:
    return side.series.select("series_index", "mean", "stdev", "n")


def _release_columns(snapshot: Snapshot, figures: pl.DataFrame, release: str) -> pl.DataFrame:
    """The series' names, and their figures with the release in front of each column's name.

    `occurrence` keeps apart the series that one release has in several streams.
    """
    figures = figures.sort("series_index")
    names = snapshot.series.select(_NAMES)[figures["series_index"]]
    occurrence = pl.col("series_index").rank("ordinal").over("testbed", "test_id", "metric", "unit")
    own = pl.exclude(*_NAMES, "series_index").name.prefix(f"{release} ")
    return names.hstack(figures).select(*_NAMES, own, occurrence=occurrence)
