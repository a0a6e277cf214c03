"""Building a snapshot from facts. The same runs give the same snapshot, however they were batched."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.assemble import NewSnapshot, with_alerts
from benchlake.etl.analysis.causes.kinds import Evidence
from benchlake.etl.analysis.changes import analysed
from benchlake.etl.analysis.culprits.placing import without_unranked_files
from benchlake.etl.analysis.facts import Facts
from benchlake.etl.analysis.ordering import ordered_runs, with_history_times
from benchlake.etl.analysis.renaming import renamed
from benchlake.etl.analysis.streams import find_trunks, with_streams
from benchlake.etl.lake.commits import read_stored_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.code import graph_of
from benchlake.etl.snapshot.pieces import series_and_points
from benchlake.etl.snapshot.points import Points, offsets_of
from benchlake.etl.snapshot.present_names import with_present_dimensions
from benchlake.etl.snapshot.schemas import (
    LABEL_KEYS,
    LABELS,
    RESULT_ORDER,
    RESULTS,
    RUNS,
    TEST_KEY,
    conformed,
    distinct_rows,
)
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.history.trunks import Trunk
from benchlake.models.settings import Settings


class Placement(NamedTuple):
    """What depends on all of a lake's runs: their order, and their streams."""

    runs: pl.DataFrame
    """In order, with `run_index` and `history_time`."""
    labels: pl.DataFrame
    """LABELS, with `stream` and `trending`."""
    trunks: dict[str, Trunk]


def build_snapshot(
    lake: LakeStore, parts: list[Facts], settings: Settings, known: Evidence | None = None
) -> NewSnapshot:
    """Put the runs in order, find the changes, and group those into alerts: all in memory, as one window.

    `parts` is emptied, to free its memory for the analysis. `known` is an earlier snapshot's evidence.
    """
    commits = read_stored_commits(lake)
    runs = pl.concat(part.runs for part in parts)
    placement = place_runs(runs, labels_of(parts), settings, commits, lambda: results_in(parts))
    snapshot = ordered(parts, placement, settings)
    parts.clear()
    snapshot = replace(snapshot, results=with_present_dimensions(snapshot.results), commits=commits)
    new = with_alerts(analysed(snapshot, settings), lake, known)
    return new._replace(snapshot=without_unranked_files(new.snapshot))


def results_in(parts: Sequence[Facts]) -> pl.DataFrame:
    return pl.concat((part.results for part in parts), how="diagonal")


def labels_of(parts: Sequence[Facts]) -> pl.DataFrame:
    """LABELS of these facts."""
    start = pl.col("start_time")
    results = pl.concat(part.results.select(*LABEL_KEYS, start, "commit_time") for part in parts)
    labels = results.group_by(LABEL_KEYS).agg(
        start.min(), pl.col("commit_time").max(), end=start.max(), results=pl.len()
    )
    return conformed(labels, LABELS)


def place_runs(
    runs: pl.DataFrame,
    labels: pl.DataFrame,
    settings: Settings,
    commits: pl.DataFrame,
    all_results: Callable[[], pl.DataFrame],
) -> Placement:
    """Order all of a lake's runs. `all_results` is called only in the rare case that their labels leave doubt."""
    trunks = find_trunks(labels, settings.trunk, lambda: renamed(all_results(), settings.aliases))
    labels = with_streams(labels, trunks, settings.trunk)
    return Placement(ordered_runs(runs, labels, graph_of(commits)), labels, trunks)


def ordered(parts: Sequence[Facts], placement: Placement, settings: Settings) -> Snapshot:
    """A snapshot of all the placed runs, with the results, series and points of these facts and no analysis yet."""
    results = with_streams(renamed(results_in(parts), settings.aliases), placement.trunks, settings.trunk)
    results = _ordered_results(results, placement.runs)
    # For each result in the order of `parts`, its row in `results`.
    new_index = np.empty(len(results), np.uint32)
    new_index[results["arrival"].to_numpy()] = results["result_index"].to_numpy()
    series, points = _ordered_points(parts, new_index, results["test_index"].to_numpy())
    return Snapshot(
        conformed(_with_summaries(placement.runs, results), RUNS),
        conformed(results, RESULTS),
        series,
        points,
        calibrations=in_calibration_order(pl.concat(part.calibrations for part in parts)),
        created=datetime.now(UTC),
    )


def in_calibration_order(calibrations: pl.DataFrame) -> pl.DataFrame:
    return calibrations.sort("start_time", "job", "build", "testbed", "metric")


def _ordered_results(results: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    _, test_index = distinct_rows(results.select(TEST_KEY))
    return (
        with_history_times(results.with_columns(test_index=test_index).with_row_index("arrival"), runs)
        .sort(RESULT_ORDER)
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
    measure_index = np.empty(first_points[-1], np.uint32)
    for number, part in enumerate(parts):
        own = slice(first_points[number], first_points[number + 1])
        result_index[own] = new_index[first_results[number] :][part.points["result_index"].to_numpy()]
        measure_index[own] = new_measure.to_numpy()[first_measures[number] :][part.points["measure_index"].to_numpy()]
    points = pl.DataFrame({"result_index": result_index, "value": pl.concat(part.points["value"] for part in parts)})
    return series_and_points(measures, measure_index, test_of_result, points)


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
