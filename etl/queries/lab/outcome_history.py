"""Whether each test passed in each run, arranged so that a test's state as of any run is a binary search.

A *lane* is one job's runs of one stream on one testbed. A *slot* is one test in one lane. A *streak* is a slot's
consecutive outcomes that all passed or all failed.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Integers, Positions


class OutcomeHistory(NamedTuple):
    runs: pl.DataFrame
    """Each lane's runs, oldest first: lane, run_index, build, start_time. A `place` is a row number in this table."""
    place_of_result: NDArray[np.int32]
    """The place of each row of `snapshot.results`."""
    outcomes: pl.DataFrame
    """One row for each slot and run, in that order. A test that was repeated in a run failed if any repeat did.

    The columns are slot, place, result_index, passed, and three row numbers in this table: slot_start,
    streak_start and last_failure.
    """
    keys: Integers
    """`slot * len(runs) + place` for each outcome. They ascend, so they can be searched."""
    onsets: Integers
    """How many streaks of failures start before each row of `outcomes`."""
    slots: pl.DataFrame
    """The first outcome of each slot, with its `lane`."""


@per_snapshot
def outcome_history(snapshot: Snapshot) -> OutcomeHistory:
    """The outcomes of the whole lake."""
    run_index = snapshot.results["run_index"].to_numpy().astype(np.int64)
    test_index = snapshot.results["test_index"].to_numpy().astype(np.int64)
    lane = _lane_numbers(snapshot, run_index, test_index)
    place = pl.Series(lane * len(snapshot.runs) + run_index).rank("dense").to_numpy().astype(np.int64) - 1
    # Any result of a place will do to look up its run and lane.
    result_of_place = np.zeros(place.max(initial=-1) + 1, np.int64)
    result_of_place[place] = np.arange(len(place))
    runs = snapshot.runs.select("run_index", pl.col("build").cast(pl.String), "start_time")[run_index[result_of_place]]
    runs = runs.with_columns(lane=lane[result_of_place])

    # One integer sorts by test, then by place, and puts a run's failed repeats after its passed ones.
    passed = snapshot.results["passed"].to_numpy()
    order = pl.Series((test_index * len(runs) + place) * 2 + ~passed).arg_sort().to_numpy()
    columns = {"test": test_index[order], "lane": lane[order], "place": place[order], "result_index": order}
    outcomes = _outcomes(pl.DataFrame(columns | {"passed": passed[order]}))

    row = pl.int_range(pl.len())
    is_onset = outcomes.select(~pl.col("passed") & (pl.col("streak_start") == row)).to_series().to_numpy()
    return OutcomeHistory(
        runs=runs,
        place_of_result=place.astype(np.int32),
        outcomes=outcomes.drop("lane").cast({pl.Int64: pl.Int32}),
        keys=outcomes["slot"].to_numpy() * len(runs) + outcomes["place"].to_numpy(),
        onsets=offsets_of(is_onset.astype(np.int64)),
        slots=outcomes.filter(pl.col("slot_start") == row),
    )


def _lane_numbers(snapshot: Snapshot, run_index: Positions, test_index: Positions) -> Integers:
    """For each result, a number that it shares with exactly the results of its lane."""
    # Runs and tests are far fewer than results, so the ranking is done on their tables.
    job_of_run = snapshot.runs["job"].to_physical().rank("dense").to_numpy().astype(np.int64)
    stream_and_testbed = pl.struct(pl.col("stream", "testbed").to_physical())
    rank_of_test = snapshot.tests.select(stream_and_testbed.rank("dense")).to_series().to_numpy()
    lanes: Integers = job_of_run[run_index] * (len(rank_of_test) + 1) + rank_of_test[test_index]
    return lanes


def _outcomes(sorted_results: pl.DataFrame) -> pl.DataFrame:
    """The table `OutcomeHistory.outcomes`, from results that are sorted by test and place, with failures last."""
    test = pl.col("test")
    lane = pl.col("lane")
    place = pl.col("place")
    passed = pl.col("passed")
    row = pl.int_range(pl.len())
    is_last_repeat = test.ne_missing(test.shift(-1)) | place.ne_missing(place.shift(-1))
    opens_slot = test.ne_missing(test.shift()) | lane.ne_missing(lane.shift())
    opens_streak = opens_slot | passed.ne_missing(passed.shift())
    return (
        sorted_results.filter(is_last_repeat)
        .with_columns(
            slot=opens_slot.cum_sum().cast(pl.Int64) - 1,
            slot_start=pl.when(opens_slot).then(row).forward_fill(),
            streak_start=pl.when(opens_streak).then(row).forward_fill(),
            last_failure=pl.when(~passed).then(row).forward_fill(),
        )
        .drop("test")
    )
