"""Building a snapshot from facts. The same runs give the same snapshot, however they were batched."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.assemble import NewSnapshot, with_alerts
from benchlake.etl.analysis.causes.kinds import Evidence
from benchlake.etl.analysis.changes import analysed
from benchlake.etl.analysis.culprits.placing import without_unranked_files
from benchlake.etl.analysis.facts import Facts, distinct_rows
from benchlake.etl.analysis.ordering import ordered_runs, with_history_times
from benchlake.etl.analysis.renaming import renamed
from benchlake.etl.analysis.streams import with_streams
from benchlake.etl.lake.commits import read_stored_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.code import graph_of
from benchlake.etl.snapshot.points import Points, offsets_of
from benchlake.etl.snapshot.schemas import RESULTS, RUNS, TEST_KEY, conformed
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.settings import Settings


def build_snapshot(
    lake: LakeStore, parts: list[Facts], settings: Settings, known: Evidence | None = None
) -> NewSnapshot:
    """Put the runs in order, find the changes, and group those into alerts.

    `parts` is emptied, to free its memory for the analysis. `known` is an earlier snapshot's evidence.
    """
    snapshot = _ordered(parts, settings, read_stored_commits(lake))
    parts.clear()
    snapshot, new_ids = with_alerts(analysed(snapshot, settings), lake, known)
    return NewSnapshot(without_unranked_files(snapshot), new_ids)


def _ordered(parts: Sequence[Facts], settings: Settings, commits: pl.DataFrame) -> Snapshot:
    """A snapshot that has its runs, results, series and points, and no analysis yet."""
    results = renamed(pl.concat((part.results for part in parts), how="diagonal"), settings.aliases)
    results = with_streams(results, settings.trunk)
    runs = ordered_runs(pl.concat(part.runs for part in parts), results, graph_of(commits))
    results = _ordered_results(results, runs)
    # For each result in the order of `parts`, its row in `results`.
    new_index = np.empty(len(results), np.uint32)
    new_index[results["arrival"].to_numpy()] = results["result_index"].to_numpy()
    results = results.drop("arrival")
    series, points = _ordered_points(parts, new_index, results["test_index"].to_numpy())
    calibrations = pl.concat(part.calibrations for part in parts).sort(
        "start_time", "job", "build", "testbed", "metric"
    )
    return Snapshot(
        conformed(_with_summaries(runs, results), RUNS),
        conformed(results, RESULTS),
        series,
        points,
        calibrations=calibrations,
        commits=commits,
        created=datetime.now(UTC),
    )


def _ordered_results(results: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    _, test_index = distinct_rows(results.select(TEST_KEY))
    return (
        with_history_times(results.with_columns(test_index=test_index).with_row_index("arrival"), runs)
        .sort("history_time", "run_index", "test_index", "repeat")
        .with_row_index("result_index")
    )


def _ordered_points(
    parts: Sequence[Facts], new_index: np.ndarray, test_of_result: np.ndarray
) -> tuple[pl.DataFrame, Points]:
    """The series, by test and then by metric, and their points."""
    measures, new_measure = distinct_rows(pl.concat(part.measures for part in parts))
    first_results, first_measures, first_points = (
        offsets_of(np.array([len(getattr(part, table)) for part in parts]))
        for table in ("results", "measures", "points")
    )
    result_index = np.empty(first_points[-1], np.uint32)
    series_key = np.empty(first_points[-1], np.int64)
    # A series' key is test * len(measures) + measure. It is built in place, as these arrays are the largest.
    for number, part in enumerate(parts):
        own = slice(first_points[number], first_points[number + 1])
        result_index[own] = new_index[first_results[number] :][part.points["result_index"].to_numpy()]
        series_key[own] = test_of_result[result_index[own]]
        series_key[own] *= len(measures)
        series_key[own] += new_measure.to_numpy()[first_measures[number] :][part.points["measure_index"].to_numpy()]

    values = pl.concat(part.points["value"] for part in parts)
    points, keys = Points.sort(series_key, result_index, values)
    test_index, measure_index = np.divmod(keys, max(1, len(measures)))
    starts, ends = points.bounds()
    series = measures[measure_index].with_columns(
        test_index=test_index.astype(np.uint32), count=(ends - starts).astype(np.uint32)
    )
    return series, points


def _with_summaries(runs: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The runs with their counts of passed and failed tests, and the testbed and version of their last result."""
    # The version under test is that of a per-patch build's current side, or of a bisect build's latest.
    described = results.filter(~pl.col("side").is_in(["parent", "earliest", "middle"]).fill_null(False)).group_by(
        "run_index"
    )
    last_result = described.agg(pl.col("result_index").max())["result_index"]
    labels = results.select("run_index", "testbed", "dut_version", "commit", "commit_subject", "hosts")[last_result]
    counts = results.group_by("run_index").agg(pl.col("passed").sum(), failed=(~pl.col("passed")).sum())
    joined = runs.join(labels, "run_index", "left").join(counts, "run_index", "left")
    return joined.with_columns(pl.col("passed", "failed").fill_null(0)).sort("run_index")
