"""The snapshot in memory.

A column named `<table>_index` is a row number in that table. Text is Categorical: cast it to use `.str`.
"""

from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.lake.schemas import DIMENSIONS, TIME
from benchlake.models.causes.graph_nodes import NODE_SCHEMA
from benchlake.models.causes.signals import SIGNAL_SCHEMA

LIST_SEPARATOR = ","
TEST_KEY = ("stream", "testbed", "test_id")
TEST_COLUMNS = (*TEST_KEY, "trending", "release", *DIMENSIONS, "parameters")

GROUPS = pl.Schema(
    {"series_index": pl.UInt32, "start": pl.Int64, "count": pl.UInt32, "level": pl.Float64, "stdev": pl.Float64}
)
CHANGES = pl.Schema(
    [
        *((name, pl.UInt32) for name in ("series_index", "result_index", "previous_result_index")),
        *((name, pl.Int64) for name in ("point_index", "earliest", "latest")),
        *((name, pl.Float64) for name in ("before", "after", "change_percent", "evidence", "ramp")),
        *((name, pl.Boolean) for name in ("confirmed", "drift")),
        *(("direction", pl.String), ("alert", pl.String), ("change", pl.UInt64)),
    ]
)
ALERTS = pl.Schema(
    [
        *((name, pl.String) for name in ("id", "direction", "title", "last_good", "first_bad", "suspect", "cause")),
        *((name, pl.String) for name in ("undone_by", "undoes")),
        *((name, pl.Int64) for name in ("series", "tests", "commits", "at_limit")),
        *((name, pl.UInt32) for name in ("good_result_index", "bad_result_index")),
        *((name, pl.Float64) for name in ("change_percent", "impact")),
        *((name, pl.Boolean) for name in ("confirmed", "drift")),
        *((name, pl.List(pl.String)) for name in ("aliases", "hints")),
        ("start_time", TIME),
    ]
)
CALIBRATIONS = pl.Schema(
    [
        *(
            (name, pl.String)
            for name in ("job", "build", "testbed", "hosts", "environment", "metric", "unit", "better")
        ),
        *(("start_time", TIME), ("value", pl.Float64)),
    ]
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    runs: pl.DataFrame
    """In the order of `history_time`: run_index, job, build, revision, start_time, duration, kind, release, testbed,
    dut_version, commit, hosts, passed and failed (counts), rejected (a list of key and cause), withdrawn (the reason;
    its results are left out), and the file, written and row of `models.history_order.RunFacts`."""
    results: pl.DataFrame
    """In the order of `history_time`, which is `start_time` unless the run was measured out of the code's order:
    result_index, run_index, test_index, TEST_COLUMNS, job, build, kind, branch, pull_request, side, repeat, duration,
    passed, message, dut_version, commit, commit_time, repository, tg_type, tg_version, has_telemetry, environment (its
    run's, as JSON), stored_test_id (its name in the lake, before aliases), and hosts and tags, each joined by
    LIST_SEPARATOR."""
    extents: pl.DataFrame
    """What is stored of `series`: test_index, metric, unit, better, count, watched, least_change."""
    points: pl.DataFrame
    """result_index and value. Each series' points lie together, oldest first. Failed results have none."""
    groups: pl.DataFrame = field(default_factory=GROUPS.to_frame)
    """The stretches of one level in each trending series. `start` is a row of `points`."""
    changes: pl.DataFrame = field(default_factory=CHANGES.to_frame)
    """Steps, drifts and unconfirmed newest runs, in the order of `points`; see `models.detection.judging.CHANGES`.
    `point_index` and `result_index` are the first at the new level, `change_percent` is null from a level of zero,
    `alert` is an id, and `change` leads to `change_nodes`."""
    alerts: pl.DataFrame = field(default_factory=ALERTS.to_frame)
    """Oldest first, as analysis found them. `aliases` are the ids of alerts that merged into one."""
    change_nodes: pl.DataFrame = field(default_factory=NODE_SCHEMA.to_frame)
    """The graph nodes before and after each change of an alert."""
    change_signals: pl.DataFrame = field(default_factory=SIGNAL_SCHEMA.to_frame)
    """Other telemetry before and after each change of an alert that has no graph nodes."""
    calibrations: pl.DataFrame = field(default_factory=CALIBRATIONS.to_frame)
    """Oldest first. They measure the machine, so they are in none of the other tables."""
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


STORED_TABLES = tuple(each.name for each in fields(Snapshot) if each.type is pl.DataFrame)


def offsets_of(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def rows_of(starts: NDArray[np.integer], counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """The row numbers of several stretches, end to end."""
    offsets = offsets_of(counts)
    rows: NDArray[np.int64] = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
    return rows
