"""For each change in a regression alert, where its series stands now."""

from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.points import rows_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.recovery import Course, Level, Step, course_after, is_back

WINDOW_RUNS = 20
"""The most runs whose median is judged. More would be slow to follow a series."""
FEWEST_RUNS_FOR_RETURN = 10
"""Runs that must show a return in which detection found no step, such as a slow drift back."""
CLEAR_ERRORS = 4
"""A median differs from a level beyond this many standard errors. Real runs are correlated, so three is too few."""
# A test has stopped once its stream has gone on without it for longer than both of these.
SHORTEST_STOP = timedelta(days=14)
USUAL_GAPS_FOR_STOP = 5

# For normal noise: the deviation in units of the median absolute one, and a median's error in units of a mean's.
_STDEV_PER_MAD = 1.4826
_MEDIAN_ERROR = 1.2533
# The level that a window is compared with has an error too, which is taken to be as large.
_BOTH_SIDES = 2**0.5
_COURSES = pl.Schema(
    {"level": pl.Float64, "stdev": pl.Float64, "back_at": pl.Int64, "is_offset": pl.Boolean, "next_alert_at": pl.Int64}
)


class RunWindow(NamedTuple):
    """Some consecutive runs of each of several regressed series. A window without runs has NaN for its numbers."""

    runs: Integers
    median: Floats
    error: Floats
    is_back: Mask

    def differs_from(self, levels: pl.Series) -> Mask:
        return np.asarray(np.abs(self.median - levels.to_numpy()) > CLEAR_ERRORS * _BOTH_SIDES * self.error)


@per_snapshot
def regressed_series(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each confirmed change in a regression alert.

    The columns are point_index, series_index, before, after, `settled` and those of `Course`; `end`, the point after
    the series' last; and `has_stopped`.
    """
    steps = _steps(snapshot)
    is_followed = pl.col("is_worse") & pl.col("is_alerted")
    rows = steps.filter(is_followed).select("series_index", "settled", "before", "after", point_index="position")
    _, ends = snapshot.points.bounds(rows["series_index"].to_numpy())
    rows = rows.hstack(_courses(snapshot, steps.join(rows, "series_index", "semi", maintain_order="left")))
    rows = rows.with_columns(end=pl.Series(ends), has_stopped=_stopped(snapshot).gather(rows["series_index"]))
    return _with_gradual_returns(snapshot, rows)


def window_of(snapshot: Snapshot, rows: pl.DataFrame, starts: Positions, ends: Positions) -> RunWindow:
    """For these rows of `regressed_series`, the points from `starts` up to `ends`."""
    runs = np.maximum(ends - starts, 0)
    value = pl.col("value")
    values = pl.DataFrame({"row": np.repeat(np.arange(len(rows)), runs)}).with_columns(
        value=snapshot.points.values_at(rows_of(starts, runs))
    )
    values = values.with_columns(median=value.median().over("row"))
    found = values.group_by("row").agg(pl.col("median").first(), spread=(value - pl.col("median")).abs().median())
    median = np.full(len(rows), np.nan)
    spread = np.full(len(rows), np.nan)
    median[found["row"].to_numpy()] = found["median"].to_numpy()
    spread[found["row"].to_numpy()] = found["spread"].to_numpy()
    stdev = rows["stdev"].to_numpy()
    error = _MEDIAN_ERROR * np.maximum(stdev, _STDEV_PER_MAD * spread) / np.sqrt(np.maximum(runs, 1))
    back = is_back(median, stdev, rows["before"].to_numpy(), rows["after"].to_numpy())
    return RunWindow(runs, median, error, np.asarray(back))


def _steps(snapshot: Snapshot) -> pl.DataFrame:
    """The confirmed changes in the order of their points: series_index and the fields of `Step`."""
    suspects = snapshot.alerts.filter("confirmed").select("suspect", alert="id", is_alerted=True)
    changes = snapshot.changes.filter("confirmed").join(suspects, "alert", "left", maintain_order="left")
    return changes.select(
        "series_index",
        pl.col("point_index").alias("position"),
        pl.when("drift").then("latest").otherwise("point_index").alias("settled"),
        "before",
        "after",
        (pl.col("direction") == "regression").alias("is_worse"),
        pl.col("is_alerted").fill_null(False),
        "suspect",
    )


def _courses(snapshot: Snapshot, steps: pl.DataFrame) -> pl.DataFrame:
    """The `Course` after each of these steps that is a regression in an alert, in their order."""
    steps_of = defaultdict(list)
    for series, *fields in steps.iter_rows():
        steps_of[series].append(Step(*fields))
    levels_of = defaultdict(list)
    levels = snapshot.levels.join(steps, "series_index", "semi", maintain_order="left")
    for series, *fields in levels.select("series_index", "start", "count", "level", "stdev").iter_rows():
        levels_of[series].append(Level(*fields))
    courses: list[Course] = [
        course_after(step, own, levels_of[series])
        for series, own in steps_of.items()
        for step in own
        if step.is_worse and step.is_alerted
    ]
    return pl.DataFrame(courses, _COURSES, orient="row")


def _with_gradual_returns(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Also set `back_at` where the newest runs are back, though detection found no step on the way."""
    ends = rows["next_alert_at"].fill_null(rows["end"]).to_numpy()
    starts = np.maximum(rows["settled"].to_numpy(), ends - WINDOW_RUNS)
    newest = window_of(snapshot, rows, starts, ends)
    has_returned = (newest.runs >= FEWEST_RUNS_FOR_RETURN) & newest.is_back & newest.differs_from(rows["after"])
    middle = pl.when(pl.Series(has_returned)).then(pl.Series((starts + ends) // 2))
    return rows.with_columns(back_at=pl.coalesce("back_at", middle))


def _stopped(snapshot: Snapshot) -> pl.Series:
    """For each series, whether its test no longer gives values, as after it was removed or renamed."""
    starts, ends = snapshot.points.bounds()
    times = snapshot.results["history_time"]
    series = snapshot.series.select("stream", "count").with_columns(
        first=times.gather(snapshot.points.results_at(starts)), last=times.gather(snapshot.points.results_at(ends - 1))
    )
    last = pl.col("last")
    pause = last.max().over("stream") - last
    usual_gap = (last - pl.col("first")) / pl.col("count")
    return series.select((pause > SHORTEST_STOP) & (pause > usual_gap * USUAL_GAPS_FOR_STOP)).to_series()
