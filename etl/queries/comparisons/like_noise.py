"""The noise of a test that has one run and no trend, from the tests like it. Noise is relative to the level."""

from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.queries.comparisons.version_names import versions_of
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Floats
from benchlake.models.comparison import ROWS_TO_SHARE_NOISE, scatter_of_most, shared_noise

MOST_FREEDOM = 15
"""However alike the others are, this test may be noisier than they. So the tails stay as heavy as this."""
FEWEST_FOR_SCATTER = 20
"""The changes of fewer rows say too little about what is usual among them."""
SCATTER_FREEDOM = 3
"""One change of each test cannot show how unequal their noise is, so it is taken to be very unequal."""
_CLUSTERS_APART = 4
"""In deviations of the one around zero."""
_LEAST_NOISE = 1e-12
_LIKENESS = ["testbed", "metric", "unit"]


class LikeNoise(NamedTuple):
    """One item for each of some rows. `noise` is NaN where nothing is like the row."""

    noise: Floats
    freedom: Floats
    shift: Floats
    """The relative change that the like rows have in common, where nothing tells whether the machine caused it."""


def like_noise(snapshot: Snapshot, series: pl.Series, changes: Floats) -> LikeNoise:
    """The noise of one run of each series, from the tests with the same testbed and metric.

    Those that ran repeatedly give it. Without them, it is how the relative `changes` of these rows scatter.
    """
    rows = snapshot.series.select(_LIKENESS)[series].with_row_index("row")
    known = rows.join(_repeated_noise(snapshot), _LIKENESS, "left", nulls_equal=True, maintain_order="left")
    found = LikeNoise(known["noise"].to_numpy().copy(), known["freedom"].to_numpy().copy(), np.zeros(len(rows)))
    unknown = known.filter(pl.col("noise").is_null(), np.isfinite(changes)).group_by(_LIKENESS).agg("row")
    for own in unknown["row"].filter(unknown["row"].list.len() >= FEWEST_FOR_SCATTER):
        places = own.to_numpy()
        found.freedom[places] = SCATTER_FREEDOM
        if 2 * np.count_nonzero(changes[places]) < len(places):
            # Rounded values that mostly repeat cannot show a change. One that repeats too needs no further run.
            found.noise[places[changes[places] == 0]] = max(_LEAST_NOISE, float(np.std(changes[places])))
            continue
        centre, scatter = _steadiest_cluster(changes[places])
        # A change is the difference of two runs.
        found.noise[places] = scatter / np.sqrt(2) or np.nan
        found.shift[places] = centre
    return found


def _steadiest_cluster(changes: Floats) -> tuple[float, float]:
    """The centre and scatter of the densest cluster; or of one around zero, where half of the tests have moved."""
    centre, scatter = scatter_of_most(changes)
    smallest = changes[np.argsort(np.abs(changes))[: 2 * len(changes) // 3]]
    near_centre, near_scatter = scatter_of_most(smallest)
    is_apart = abs(centre - near_centre) > _CLUSTERS_APART * near_scatter
    return (near_centre, near_scatter) if is_apart and abs(near_centre) <= near_scatter else (centre, scatter)


@per_snapshot
def _repeated_noise(snapshot: Snapshot) -> pl.DataFrame:
    """`noise` and `freedom` for each of _LIKENESS that enough trends, or repeated runs of a release, have."""
    stretches = pl.concat([_trend_levels(snapshot), _release_repeats(snapshot)], how="vertical_relaxed")
    freedom = pl.col("count") - 1
    squares = (pl.col("stdev") / pl.col("level")) ** 2 * freedom
    usable = stretches.filter(freedom > 0, pl.col("level") != 0)
    own = usable.group_by("series_index").agg(squares=squares.sum(), freedom=freedom.sum().cast(pl.Float64))
    own = own.filter(pl.col("squares") > 0).sort("series_index")
    own = own.hstack(snapshot.series.select(_LIKENESS)[own["series_index"]])
    groups = own.group_by(_LIKENESS).agg(variance=pl.col("squares") / pl.col("freedom"), freedom="freedom")
    groups = groups.filter(pl.col("freedom").list.len() >= ROWS_TO_SHARE_NOISE)
    shared = [
        shared_noise(variance.to_numpy(), freedom.to_numpy())
        for variance, freedom in zip(groups["variance"], groups["freedom"], strict=True)
    ]
    figures = pl.DataFrame(shared, {"variance": pl.Float64, "worth": pl.Float64}, orient="row")
    return groups.select(_LIKENESS).with_columns(
        noise=figures["variance"].sqrt(), freedom=figures["worth"].clip(upper_bound=MOST_FREEDOM)
    )


def _trend_levels(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.levels.select("series_index", "count", "level", "stdev")


def _release_repeats(snapshot: Snapshot) -> pl.DataFrame:
    """The same columns as `_trend_levels`, for the runs of each version in each series of a release."""
    is_wanted = snapshot.results.select(pl.col("release").is_not_null() & pl.col("repeat").is_null()).to_series()
    series = snapshot.series.filter(pl.col("release").is_not_null(), pl.col("count") > 1)["series_index"]
    points = snapshot.points.of_results(is_wanted.to_numpy(), series.to_numpy())
    versions = versions_of(snapshot, points["result_index"]).alias("version")
    value = pl.col("value")
    repeats = points.with_columns(versions).group_by("series_index", "version")
    return repeats.agg(count=pl.len(), level=value.mean(), stdev=value.std()).drop("version")
