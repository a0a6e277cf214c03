"""The results of a window's first era, or older, that the next window still needs.

Three eras are months, in which a test that seldom runs, or has paused, has too few results to be judged by.
"""

from datetime import datetime

import numpy as np
import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask

# Each test keeps its last results before the middle era: as many as this number of points allows, within the bounds.
POINTS_CARRIED = 1_000_000
FEWEST_CARRIED = 12
MOST_CARRIED = 200
RELEASES_CARRIED = 3
"""So many of the newest releases are passed on whole, and always the last that began before the next window."""


def carried_releases(snapshot: Snapshot, start: datetime) -> list[str]:
    """The releases that the window from `start` on gets whole, oldest first."""
    time = pl.col("history_time")
    tested = snapshot.results.drop_nulls("release").group_by("release").agg(first=time.min(), last=time.max())
    tested = tested.sort("last", "release")
    earlier = tested.filter(pl.col("first") < start)["release"].tail(1)
    chosen = {*earlier, *tested["release"].tail(RELEASES_CARRIED)}
    return [name for name in tested["release"] if name in chosen]


def is_carried(snapshot: Snapshot, changes: pl.DataFrame, start: datetime, middle: datetime) -> Mask:
    """For each result, whether the next window has it. That one starts at `start`, and its middle era at `middle`.

    `snapshot` has this window's alerts, and `changes` are all that it saw, its own or not.
    """
    results = snapshot.results
    firsts = np.minimum(_first_for_history(snapshot, start, middle), _first_for_changes(snapshot, changes, start))
    is_needed = results["result_index"].to_numpy() >= firsts[results["test_index"].to_numpy()]
    return (
        results.select(
            (pl.col("trending") & pl.Series(is_needed))
            | (pl.col("history_time") >= start)
            | pl.col("release").is_in(carried_releases(snapshot, start)).fill_null(False)
        )
        .to_series()
        .to_numpy()
    )


def _first_for_history(snapshot: Snapshot, start: datetime, middle: datetime) -> np.ndarray:
    """For each test, the oldest result that gives it enough passed ones before `middle`, and one before `start`."""
    trending = snapshot.series.filter("trending").group_by("stream").len()
    depths = trending.select(
        "stream", depth=(POINTS_CARRIED // (pl.len() * pl.col("len"))).clip(FEWEST_CARRIED, MOST_CARRIED)
    )
    index = pl.col("result_index")
    passed = (
        snapshot.results.select(index, "test_index", "stream", "history_time", "passed")
        .filter("passed", pl.col("history_time") < middle)
        .join(depths, "stream")
        .with_columns(age=index.rank("ordinal", descending=True).over("test_index"))
        .group_by("test_index")
        .agg(
            deep=index.filter(pl.col("age") <= pl.col("depth")).min(),
            previous=index.filter(pl.col("history_time") < start).max(),
        )
    )
    # A test without a passed result before `start` keeps all, which tell since when it has failed.
    passed = passed.drop_nulls("previous")
    firsts = np.zeros(len(snapshot.tests), np.int64)
    firsts[passed["test_index"].to_numpy()] = np.minimum(passed["deep"].to_numpy(), passed["previous"].to_numpy())
    return firsts


def _first_for_changes(snapshot: Snapshot, changes: pl.DataFrame, start: datetime) -> np.ndarray:
    """For each test, the oldest result that its changes and alerts from `start` on refer to. A drift may be long."""
    points = snapshot.points
    alerts = snapshot.alerts.filter(
        snapshot.results["history_time"].gather(snapshot.alerts["bad_result_index"]) >= start
    )
    ends = snapshot.results["history_time"].gather(points.results_at(changes["latest"].to_numpy()))
    members = snapshot.changes.filter(pl.col("alert").is_in(alerts["id"].implode()))
    recent = pl.concat([changes.filter(ends >= start), members])
    starts, _ = points.bounds(recent["series_index"].to_numpy())
    lead = np.where(recent["drift"].to_numpy(), FEWEST_CARRIED, 1)
    needed = points.results_at(np.maximum(starts, recent["earliest"].to_numpy() - lead))
    needed = np.append(needed, alerts["good_result_index"].to_numpy())
    firsts = np.full(len(snapshot.tests), len(snapshot.results))
    np.minimum.at(firsts, snapshot.results["test_index"].to_numpy()[needed], needed)
    return firsts
