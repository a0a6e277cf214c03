"""The columns of the snapshot's tables.

A column named `<table>_index` is a row number in that table. Most text is Categorical: cast it to use `.str`.
"""

from typing import Any

import polars as pl

from benchlake.etl.lake.schemas import DIMENSIONS, TIME
from benchlake.models import parameters
from benchlake.models.dimensions import GROUPING, SUITE

LIST_SEPARATOR = ","
"""Joins a result's hosts, and its tags, into one text."""
TEST_KEY = ("stream", "testbed", "test_id")
"""What makes one row of `tests`."""
MEASURE = ("metric", "unit", "better")
"""What tells the series of one test apart."""
SERIES_KEY = (*TEST_KEY, *MEASURE)
RESULT_ORDER = ("history_time", "run_index", "test_index", "repeat")
HAS_PARAMETERS = (pl.col(SUITE.key).is_not_null() & pl.col(GROUPING.key).is_null()) | (
    pl.col("parameters") != parameters.encode({})
)
"""True for a test with parameters or a suite that a CSIT id does not already give."""


def _categories(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Categorical())


_TEST: dict[str, Any] = {
    **_categories(*TEST_KEY),
    "trending": pl.Boolean,  # whether the stream has a trend; a release or a pull request has none
    **_categories("release"),
    **{name: pl.Categorical() if dtype == pl.String else dtype for name, dtype in DIMENSIONS.items()},
    **_categories("parameters"),  # JSON; read it through `models.dimensions`
}
TEST_COLUMNS = tuple(_TEST)
"""The columns of a result that describe its test."""

_RUNS: dict[str, Any] = {
    "run_index": pl.UInt32,
    **_categories("job", "build"),
    "revision": pl.String,  # the ETag of the run's results file, which tells whether the run has changed
    **_categories("kind", "release"),
    "withdrawn": pl.String,  # the reason; a withdrawn run has no rows in `results`
    "start_time": TIME,
    "duration": pl.Float64,
    "rejected": pl.List(pl.Struct({"key": pl.String, "cause": pl.String})),
    # These three order runs that share a time; see `models.history.order`.
    "file": pl.String,
    "written": pl.Int64,
    "row": pl.Int64,
    "history_time": TIME,
    **_categories("testbed", "dut_version", "commit", "commit_subject", "hosts"),  # of the run's last result
    "passed": pl.UInt32,
    "failed": pl.UInt32,
}
RUNS = pl.Schema(_RUNS)
HAS_NO_RESULTS = pl.col("passed") + pl.col("failed") == 0
"""True for a run without results, such as one whose only file was rejected."""

_RESULTS: dict[str, Any] = {
    "result_index": pl.UInt32,
    "run_index": pl.UInt32,
    "test_index": pl.UInt32,
    **_TEST,
    **_categories("job", "build", "kind", "branch", "pull_request", "side"),
    "repeat": pl.Int32,
    "start_time": TIME,
    "history_time": TIME,  # equals start_time, unless the run was measured out of the code's order
    "duration": pl.Float64,
    "passed": pl.Boolean,
    **_categories("message", "dut_version", "commit", "commit_subject", "repository", "tg_type", "tg_version"),
    "commit_time": TIME,
    **_categories("hosts", "tags"),  # each joined by LIST_SEPARATOR
    "has_telemetry": pl.Boolean,
    "has_profile": pl.Boolean,
    **_categories("profile"),  # its digest, which `etl.lake.profiles` reads it by
    "shares_profile": pl.Boolean,  # whether other tests of its run have the same one, so that it holds their work too
    **_categories("environment"),  # JSON, with what the other results of its run say
    **_categories("stored_test_id"),  # its name in the lake, before aliases
    **_categories("stored_measures"),  # JSON; null unless the lake holds its metrics under other spellings
}
RESULTS = pl.Schema(_RESULTS)

LABEL_KEYS = ("job", "build", "testbed", "kind", "release", "branch", "pull_request", "side", "dut_version", "commit")
LABELS = pl.Schema(
    {**_categories(*LABEL_KEYS), "start_time": TIME, "end": TIME, "commit_time": TIME, "results": pl.UInt32()}
)
"""A row for the results that have the same LABEL_KEYS, which is most often a run. `end` is when the last started.

It is all that ordering the runs needs, and tells where a question's results are without reading them.
"""

_TESTS: dict[str, Any] = {"test_index": pl.UInt32, **_TEST, **_categories("tags", "job", "kind")}
TESTS = pl.Schema(_TESTS)

_STORED_SERIES: dict[str, Any] = {
    **_categories("metric", "unit", "better"),
    "test_index": pl.UInt32,
    "count": pl.UInt32,  # of its points
    "watched": pl.Boolean,  # whether it can raise an alert
    "least_change": pl.Float32,  # the smallest change that does, in percent
}
STORED_SERIES = pl.Schema(_STORED_SERIES)

_SERIES: dict[str, Any] = {
    "series_index": pl.UInt32,
    **_STORED_SERIES,
    "start": pl.Int64,  # the point_index of its oldest point
    **_TESTS,
}
SERIES = pl.Schema(_SERIES)

POINTS = pl.Schema({"result_index": pl.UInt32, "value": pl.Float64})

LEVELS = pl.Schema(
    {
        "series_index": pl.UInt32,
        "start": pl.Int64,  # the point_index of the first point at this level
        "count": pl.UInt32,
        "level": pl.Float64,
        "stdev": pl.Float64,
    }
)

CHANGES = pl.Schema(
    {
        "series_index": pl.UInt32,
        "result_index": pl.UInt32,  # the first result at the new level
        "previous_result_index": pl.UInt32,
        "point_index": pl.Int64,  # the likeliest first point at the new level
        "earliest": pl.Int64,  # the range of points that could be that first one
        "latest": pl.Int64,
        "before": pl.Float64,
        "after": pl.Float64,
        "change_percent": pl.Float64,  # null from a level of zero
        "evidence": pl.Float64,  # this and `ramp` are explained in `models.detection.judging`
        "ramp": pl.Float64,
        "confirmed": pl.Boolean,  # false while too few later runs show it
        "drift": pl.Boolean,
        "direction": pl.String,  # regression or progression
        "alert": pl.String,  # the id of its alert, if it has one
        "change": pl.UInt64,  # its key in the tables of `Snapshot.evidence`
    }
)

_CALIBRATIONS: dict[str, Any] = {
    **dict.fromkeys(("job", "build", "testbed", "hosts", "environment", "metric", "unit", "better"), pl.String),
    "start_time": TIME,
    "value": pl.Float64,
}
CALIBRATIONS = pl.Schema(_CALIBRATIONS)


def conformed(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The table with exactly these columns, in this order and of these types."""
    return table.select(schema.names()).cast(schema)


def distinct_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct rows in sorted order, and for each row of the frame its place among them."""
    distinct = frame.unique().sort(frame.columns)
    places = distinct.with_row_index("place")
    return distinct, frame.join(places, frame.columns, "left", nulls_equal=True, maintain_order="left")["place"]
