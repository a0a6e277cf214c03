"""The snapshot in memory.

A column named `<table>_index` is a row number in that table. Text is Categorical: cast it to use `.str`.
"""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from etl.lake.schemas import DIMENSIONS

LIST_SEPARATOR = ","
TEST_KEY = ("stream", "testbed", "test_id")
TEST_COLUMNS = (*TEST_KEY, "trending", "release", *DIMENSIONS)


@dataclass(frozen=True, eq=False)
class Snapshot:
    runs: pl.DataFrame
    """Oldest first: run_index, job, build, revision, start_time, duration, kind, release, testbed, dut_version, commit,
    hosts, passed and failed (counts), rejected (a list of key and cause), withdrawn (the reason; its results are left
    out)."""
    results: pl.DataFrame
    """Oldest first: result_index, run_index, test_index, TEST_COLUMNS, job, build, kind, branch, side, repeat,
    start_time, duration, passed, message, dut_version, commit, repository, tg_type, tg_version, has_telemetry,
    and hosts and tags, each joined by LIST_SEPARATOR."""
    extents: pl.DataFrame
    """What is stored of `series`: test_index, metric, unit, better, count."""
    points: pl.DataFrame
    """result_index and value. Each series' points lie together, oldest first. Failed results have none."""
    groups: pl.DataFrame
    """The stretches of one level in each trending series: series_index, start (a row of `points`), count, level,
    stdev."""
    created: datetime | None = None

    def stored_tables(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in STORED_TABLES}

    @cached_property
    def tests(self) -> pl.DataFrame:
        """One row for each TEST_KEY: test_index, TEST_COLUMNS, and the tags, job and kind of its newest result."""
        newest = self.results.select("test_index", "result_index").group_by("test_index").max().sort("test_index")
        return self.results.select("test_index", *TEST_COLUMNS, "tags", "job", "kind")[newest["result_index"]]

    @cached_property
    def series(self) -> pl.DataFrame:
        """series_index, metric, unit, better, start and count (its rows of `points`), and the columns of `tests`."""
        own = self.extents.with_row_index("series_index").with_columns(start=pl.Series(self.offsets[:-1]))
        return own.hstack(self.tests.drop("test_index")[self.extents["test_index"]])

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Series i has the rows offsets[i]:offsets[i + 1] of `points`."""
        return offsets_of(self.extents["count"].to_numpy())

    @cached_property
    def changes(self) -> pl.DataFrame:
        """Each step between groups: series_index, point_index and result_index (the first at the new level),
        previous_result_index, before, after, change_percent (null from a level of zero), direction."""
        before, after = pl.col("before"), pl.col("after")
        steps = self.groups.select(
            "series_index",
            point_index="start",
            before=pl.col("level").shift(),
            after="level",
            is_step=pl.col("series_index") == pl.col("series_index").shift(),
        ).filter("is_step", before != after)
        result_index = self.points["result_index"]
        higher_is_better = self.extents["better"].gather(steps["series_index"]) == "higher"
        return steps.drop("is_step").with_columns(
            result_index=result_index.gather(steps["point_index"]),
            previous_result_index=result_index.gather(steps["point_index"] - 1),
            change_percent=pl.when(before != 0).then((after - before) / before.abs() * 100),
            direction=pl.when((after > before) == higher_is_better)
            .then(pl.lit("progression"))
            .otherwise(pl.lit("regression")),
        )


STORED_TABLES = tuple(field.name for field in fields(Snapshot) if field.type is pl.DataFrame)


def offsets_of(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def rows_of(starts: NDArray[np.integer], counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """The row numbers of several stretches, end to end."""
    offsets = offsets_of(counts)
    rows: NDArray[np.int64] = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
    return rows
