"""One test, wherever and however it is run: on any testbed, and as MRR, NDR and PDR, or soak."""

import polars as pl

from benchlake.etl.queries.measurements import select_points
from benchlake.etl.queries.trends.series import DisplayOptions
from benchlake.etl.snapshot.matching import conditions
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import normalised
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import columns_of
from benchlake.models.selection import Selection

SHARED_BY_RELATIVES = ("test", *columns_of(Aspect.SUBJECT, Aspect.SETUP))
"""The columns in which a test and its relatives agree."""


def relatives(snapshot: Snapshot, test_id: str) -> pl.DataFrame:
    """The rows of `snapshot.tests` that are this test on any testbed and of any test type.

    Ids differ by test type and topology, so the columns parsed from them are compared.
    """
    named = snapshot.tests.filter(conditions(snapshot, Selection((("test_id", test_id),)), ["test_id"]))
    return snapshot.tests.join(
        named.select(SHARED_BY_RELATIVES), SHARED_BY_RELATIVES, "semi", nulls_equal=True, maintain_order="left"
    )


def summaries(
    snapshot: Snapshot, mask: Mask, series: pl.DataFrame, display: DisplayOptions, *, by_release: bool = False
) -> pl.DataFrame:
    """These series with runs, latest, trend, mean, stdev and dut_version, over the flagged results.

    `by_release` gives a row for each release of a series, and leaves out the results that belong to none.
    """
    points = select_points(snapshot, Selection(), series)
    points = points.filter(mask[points["result_index"].to_numpy()])
    if by_release:
        points = points.with_columns(snapshot.results["release"].gather(points["result_index"])).drop_nulls("release")
        series = series.drop("release")
    value = pl.col("value")
    keys = ["series_index", "release"] if by_release else ["series_index"]
    found = points.group_by(keys).agg(
        pl.col("result_index", "trend").last(),
        runs=pl.len(),
        latest=value.last(),
        mean=value.mean(),
        stdev=value.std(0),
    )
    found = found.with_columns(snapshot.results["dut_version"].gather(found["result_index"]))
    rows = series.join(found, "series_index", maintain_order="left")
    if display.frequencies is None:
        return rows
    figures = ("latest", "trend", "mean", "stdev")
    return rows.with_columns(normalised(pl.col(name), display.frequencies) for name in figures)
