"""How far a release's results lie apart: between the runs of one test, and between its ways of finding a rate."""

import polars as pl

from benchlake.etl.queries.releases.values import Frequencies, release_series, series_statistics
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import columns_of
from benchlake.models.metrics import METRICS
from benchlake.models.selection import SERIES_KEYS, Selection

RATES = ("mrr", "pdr", "ndr", "soak")
FEWEST_RUNS = 3
"""Two runs say too little about a deviation to rank tests by it."""
_MAIN_METRICS = (*RATES, "hoststack_rate", "hoststack_bandwidth")
_SAME_TEST = ("release", "version", "testbed", "stem", "unit")
_DESCRIPTION = ("test_id", "stream", *columns_of(Aspect.SUBJECT), "test", *columns_of(Aspect.SETUP))
# A test's id without its type, which ends both the suite's name and the case's.
_STEM = pl.col("test_id").cast(pl.String).str.replace_all(r"-(?:mrr|ndrpdr|soak)(\.|$)", "${1}").alias("stem")


def repeated_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The series with at least FEWEST_RUNS runs.

    Unless the selection names metrics, latencies and other secondary metrics are left out.
    """
    series = release_series(snapshot, selection).filter(pl.col("count") >= FEWEST_RUNS)
    # The main metric of another tool, and the metrics that users name themselves, are not in METRICS.
    is_unlisted = ~pl.col("metric").is_in(list(METRICS))
    is_main = pl.col("metric").is_in(_MAIN_METRICS) | is_unlisted
    return series if any(map(selection.values, SERIES_KEYS)) else series.filter(is_main)


def least_repeatable(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`series_statistics` with the deviation and the range in percent of the mean, the greatest deviation first."""
    rows = series_statistics(snapshot, selection, repeated_series(snapshot, selection))
    size = pl.col("mean").abs()
    return (
        rows.filter(pl.col("runs") >= FEWEST_RUNS)
        .with_columns(
            deviation_percent=_percent(pl.col("stdev"), size),
            range_percent=_percent(pl.col("max") - pl.col("min"), size),
        )
        .sort("deviation_percent", descending=True, nulls_last=True, maintain_order=True)
    )


def rate_statistics(
    snapshot: Snapshot, selection: Selection, frequencies: Frequencies = None, *, having: str | None = None
) -> pl.DataFrame:
    """`series_statistics` of RATES. Rows with one `family` are one test on one testbed, measured in different ways.

    `having` keeps only the tests that have that rate.
    """
    series = release_series(snapshot, selection.without(*SERIES_KEYS), RATES).with_columns(_STEM)
    if having:
        series = series.filter((pl.col("metric") == having).any().over("release", "testbed", "stem", "unit"))
    rows = series_statistics(snapshot, selection, series, frequencies).with_row_index("family")
    return rows.with_columns(pl.col("family").min().over(_SAME_TEST))


def rates_side_by_side(statistics: pl.DataFrame) -> pl.DataFrame:
    """A row for each family of `rate_statistics`, with the mean of each rate.

    `gap_percent` is how far the lowest lies below the highest; it is null where there is only one rate.
    """
    metric = pl.col("metric")
    mean = pl.col("mean")
    return statistics.group_by("family", maintain_order=True).agg(
        pl.col("release", "version", "testbed", *_DESCRIPTION, "unit").first(),
        *(pl.when(metric == rate).then(mean).max().alias(rate) for rate in RATES),
        highest=metric.get(mean.arg_max()),
        lowest=metric.get(mean.arg_min()),
        gap_percent=pl.when(pl.len() > 1).then(_percent(mean.max() - mean.min(), mean.max())),
    )


def rates_apart(statistics: pl.DataFrame) -> pl.DataFrame:
    """The `rates_side_by_side` that have a gap, the widest first."""
    rows = rates_side_by_side(statistics).drop_nulls("gap_percent")
    return rows.sort("gap_percent", descending=True, maintain_order=True)


def soak_against_searches(statistics: pl.DataFrame) -> pl.DataFrame:
    """The `rates_side_by_side` with a soak rate, and its change from NDR and PDR; the furthest below NDR first."""
    soak_ids = statistics.filter(metric="soak").select("family", "test_id")
    rows = rates_side_by_side(statistics).drop("test_id", "mrr", "highest", "lowest", "gap_percent")
    changes = {f"from_{rate}_percent": _percent(pl.col("soak") - pl.col(rate), pl.col(rate)) for rate in ("ndr", "pdr")}
    rows = rows.join(soak_ids, "family", maintain_order="left").with_columns(**changes)
    return rows.sort("from_ndr_percent", nulls_last=True, maintain_order=True)


def _percent(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """`part` in percent of `whole`, or null unless the whole is positive."""
    return pl.when(whole > 0).then(100 * part / whole)
