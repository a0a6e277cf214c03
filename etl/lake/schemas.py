"""The columns of the lake's tables. `job` is in the path, not in the files."""

from typing import Any

import polars as pl

from benchlake.models.csit.node_costs import COST_COLUMNS
from benchlake.models.profiles.profile import FUNCTIONS
from benchlake.models.records import Dimensions
from benchlake.models.telemetry_samples import LABEL_COLUMNS

# It rises only when an older benchlake would misread the lake, and not for new columns or files.
FORMAT_VERSION = 2
TIME = pl.Datetime("us", "UTC")


def _strings(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.String)


# Each table of a run begins with these, which say what result a row belongs to.
_RESULT_KEY = _strings("build", "test_id", "result_id")
_PLACE: dict[str, Any] = {"testbed": pl.String, "side": pl.String, "repeat": pl.Int32, "start_time": TIME}
DIMENSIONS = _strings(*Dimensions._fields) | {"scale": pl.Int64}
MEASUREMENT: dict[str, Any] = {
    "metric": pl.String,
    "value": pl.Float64,
    "unit": pl.String,
    "better": pl.String,
    "stdev": pl.Float64,
    "trials": pl.List(pl.Float64),
}

_RESULTS: dict[str, Any] = (
    _RESULT_KEY
    | _PLACE
    | {"duration": pl.Float64, "passed": pl.Boolean, "message": pl.String}
    | DIMENSIONS
    | _strings("kind", "release", "branch", "dut_version", "commit", "repository", "tg_type", "tg_version")
    | {"hosts": pl.List(pl.String), "tags": pl.List(pl.String), "damage": pl.List(pl.String)}
    | {"measurements": pl.List(pl.Struct(MEASUREMENT)), "telemetry_samples": pl.Int32, "histograms": pl.Int32}
    | _strings("source_key", "source")
    | {"run_duration": pl.Float64, "withdrawn": pl.Boolean}
    | _strings("environment")
    | {"commit_time": TIME, "pull_request": pl.String, "parameters": pl.String, "commit_subject": pl.String}
    | _strings("profile")
)
RESULTS = pl.Schema(_RESULTS)
# The files of format 1 lack these columns of `measurements`.
CODE_AND_TEST: dict[str, Any] = {"commit": pl.String, "commit_time": TIME} | DIMENSIONS | _strings("parameters")
MEASUREMENTS = pl.Schema(
    _RESULT_KEY | _PLACE | _strings("kind", "release", "branch", "dut_version") | MEASUREMENT | CODE_AND_TEST
)
HISTOGRAMS = pl.Schema(_RESULT_KEY | {"name": pl.String, "count": pl.Int64, "hdrh": pl.String})
TELEMETRY = pl.Schema(_RESULT_KEY | _strings("metric", *LABEL_COLUMNS) | {"value": pl.Float64, "time": TIME})
COSTS = pl.Schema(_RESULT_KEY | _strings("hook", "rate", "node_name") | dict.fromkeys(COST_COLUMNS, pl.Float32))

_PROFILES: dict[str, Any] = _strings("profile", "format", "unit") | {
    "samples": pl.Int64,
    "functions": pl.List(pl.Struct(FUNCTIONS)),
    "stacks": pl.List(pl.List(pl.Int32)),  # signed, as Athena and Spark have no other kind
    "weights": pl.List(pl.Float64),
}
PROFILES = pl.Schema(_PROFILES)
PROFILES_TABLE = "profiles"
"""It has a file for each profile, and is therefore not among TABLES."""

# The tables that have a file for each run.
TABLES = {
    "results": RESULTS,
    "measurements": MEASUREMENTS,
    "histograms": HISTOGRAMS,
    "telemetry": TELEMETRY,
    "costs": COSTS,
}
# In these, a settled run's rows move to a pack. The files of the others are large as they are, and seldom listed.
PACKED_TABLES = ("results", "measurements")
# Rows are sorted by test, so that a reader can skip row groups by their least and greatest test id.
ROW_ORDER = ("test_id", "result_id")
# A row group is the least that can be read, so one test's telemetry costs that of this many.
TESTS_PER_TELEMETRY_GROUP = 16
