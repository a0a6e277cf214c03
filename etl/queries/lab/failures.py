"""Tests that fail, failed or went missing, one by one and grouped by message."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue, with_known_issue
from benchlake.models.messages import mask_message
from benchlake.models.selection import SERIES_KEYS, Selection

STATES = ("new", "persistent", "flaky", "not_run", "fixed")
"""The most pressing first."""
NOT_RUN_MESSAGE = "No result: the test left no file in its job's latest run"
RECENT_RUNS = 14
"""A test is flaky if it began to fail twice in this many runs, unless it has since settled."""
SETTLED_FAILURES = 4
SETTLED_PASSES = 10
USUAL_SHARE = 2 / 3
"""A test is missed only if it was in this share of its job's runs."""
PASSED = "P"
FAILED = "F"
ABSENT = "-"
INNER_COLUMNS = ("result_index", "test_index", "trending")
_RUN_KEYS = ("job", "build", "kind", "branch", "commit", "host", "dut_version")
_LANE = ("job", "stream", "testbed")


class _History(NamedTuple):
    """A lane is one job's runs of one stream on one testbed. A slot is one test in one lane."""

    runs: pl.DataFrame
    """Each lane's runs, oldest first: lane, run_index, build, start_time. A `place` is a row of this table."""
    place_of_result: NDArray[np.int64]
    outcomes: pl.DataFrame
    """One row for each slot and run, in that order; a failure stands for a run's repeats. slot, lane, place,
    result_index, passed, and the rows where the slot and the streak start, and of the last failure."""
    keys: NDArray[np.int64]
    """slot * len(runs) + place, for searching."""
    onsets: NDArray[np.int64]
    """How many streaks of failures start before each row."""
    slots: pl.DataFrame
    """The first outcome of each slot."""


def select_failures(snapshot: Snapshot, selection: Selection, known: Sequence[KnownIssue] = ()) -> pl.DataFrame:
    """One row for each job and test that failed in the selected runs or is missing from the last of them.

    The state is as of that last run. `since` is when the state began, and `streak` the runs in a row that failed,
    passed or lacked the test. `failed` and `runs` count the selected runs. `failing` says that the last run failed it.
    `result_index`, `build`, `start_time`, `dut_version`, `hosts` and `message` are of the last failure, or for a test
    that was not run, of its last result. `pattern` is the masked message. `recent` has a letter for each of the last
    RECENT_RUNS runs, oldest first. `known` is what KNOWN_ISSUES holds, for the columns of `with_known_issue`.
    """
    history = _history(snapshot)
    found = _standings(snapshot, history, selection)
    missed = pl.col("missed")
    streak = pl.col("streak")
    passed = pl.col("passed")
    is_usual = (pl.col("seen") >= USUAL_SHARE * pl.col("span")) & ((pl.col("seen") > 1) | pl.col("from_first_run"))
    is_missing = pl.col("trending") & (missed > 0) & is_usual & ((pl.col("runs") > 0) | (missed <= RECENT_RUNS))
    is_settled = streak >= pl.when(passed).then(SETTLED_PASSES).otherwise(SETTLED_FAILURES)
    state = pl.coalesce(
        pl.when(is_missing).then(pl.lit("not_run")),
        pl.when(pl.col("onsets") > 1, ~is_settled).then(pl.lit("flaky")),
        pl.when(passed).then(pl.lit("fixed")),
        pl.when(streak > 1).then(pl.lit("persistent")).otherwise(pl.lit("new")),
    )
    found = found.filter(is_missing | (pl.col("failed") > 0)).with_columns(state=state)
    return with_known_issue(_described(snapshot, history, found), known)


def failures(snapshot: Snapshot, selection: Selection, known: Sequence[KnownIssue] = ()) -> pl.DataFrame:
    """`select_failures` as a flat table, for CSV and JSON."""
    return select_failures(snapshot, selection, known).drop(INNER_COLUMNS)


def with_pattern(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `pattern`, the masked `message`."""
    texts = rows["message"].fill_null("")
    patterns = _patterns(snapshot)
    patterns.update({text: mask_message(text) for text in texts.unique() if text not in patterns})
    return rows.with_columns(pattern=pl.Series([patterns[text] for text in texts], dtype=pl.String))


def failure_groups(found: pl.DataFrame) -> pl.DataFrame:
    """Rows of `select_failures`, one row a pattern, the most pressing first.

    pattern, message (the newest), state (the most pressing), since, start_time (the newest), the counts tests, failing
    and failed, a count for each of STATES, the lists testbeds, jobs, test_ids and known_issues, and `known`:
    how many of its tests have one.
    """
    rank = pl.col("state").cast(pl.Enum(STATES))
    lists = {"testbeds": "testbed", "jobs": "job", "test_ids": "test_id", "known_issues": "known_issue"}
    return (
        found.sort("start_time", "job", "testbed", "test_id")
        .group_by("pattern")
        .agg(
            pl.col("message").last(),
            rank.min(),
            pl.col("since").min(),
            pl.col("start_time").last(),
            pl.len().alias("tests"),
            pl.col("failing", "failed").sum(),
            pl.col("known_issue").count().alias("known"),
            *((pl.col("state") == name).sum().alias(name) for name in STATES),
            **{name: pl.col(column).drop_nulls().unique().sort() for name, column in lists.items()},
        )
        .sort("state", "tests", "pattern", descending=[False, True, False])
        .cast({"state": pl.String})
    )


def latest_results(snapshot: Snapshot) -> NDArray[np.bool_]:
    """For each result, whether it is of its job's latest run in its stream and on its testbed."""
    history = _history(snapshot)
    return history.runs["lane"].is_last_distinct().to_numpy()[history.place_of_result]


def _standings(snapshot: Snapshot, history: _History, selection: Selection) -> pl.DataFrame:
    """Each selected slot's last outcome, up to the last selected run of its lane, with counts."""
    # Filters on tests must not choose the runs: the run that lacks a test has no result to match them.
    is_chosen = np.zeros(len(history.runs), bool)
    of_runs = selection.without(*(key for key, _ in selection.filters if key not in _RUN_KEYS))
    is_chosen[history.place_of_result[result_mask(snapshot, of_runs)]] = True
    ends = history.runs.select("lane").with_row_index("end").filter(is_chosen).group_by("lane").max()
    slots = history.slots.join(ends.cast({"end": pl.Int64}), "lane").filter(pl.col("place") <= pl.col("end"))
    base = slots["slot"].to_numpy() * len(history.runs)
    first = slots["slot_start"].to_numpy()
    row = np.searchsorted(history.keys, base + slots["end"].to_numpy(), "right") - 1
    recent = np.maximum(first, row - RECENT_RUNS + 1)
    is_counted = is_chosen[history.outcomes["place"].to_numpy()]
    slot_of = history.outcomes["slot"].to_numpy()
    slot = slots["slot"].to_numpy()
    failed = slot_of[is_counted & ~history.outcomes["passed"].to_numpy()]
    last = history.outcomes[row]
    found: pl.DataFrame = last.with_columns(
        trending=snapshot.results["trending"].gather(last["result_index"]),
        missed=slots["end"] - pl.col("place"),
        span=pl.col("place") - slots["place"] + 1,
        from_first_run=history.runs["lane"].is_first_distinct().gather(slots["place"]),
        seen=row - first + 1,
        streak=pl.Series(row) - pl.col("streak_start") + 1,
        onsets=history.onsets[row + 1] - history.onsets[recent],
        first_onset=np.searchsorted(history.onsets, history.onsets[recent], "right") - 1,
        runs=np.bincount(slot_of[is_counted], minlength=len(history.slots))[slot],
        failed=np.bincount(failed, minlength=len(history.slots))[slot],
    )
    of_tests = replace(selection.without(*_RUN_KEYS), since=None, until=None)
    found = found.filter(result_mask(snapshot, of_tests)[found["result_index"].to_numpy()])
    if wanted := conditions(snapshot, selection, SERIES_KEYS):
        measured = snapshot.series.filter(wanted)["test_index"].implode()
        found = found.filter(snapshot.results["test_index"].gather(found["result_index"]).is_in(measured))
    return found


def _described(snapshot: Snapshot, history: _History, found: pl.DataFrame) -> pl.DataFrame:
    is_missing = pl.col("state") == "not_run"
    is_flaky = pl.col("state") == "flaky"
    places = pl.lit(history.outcomes["place"])
    results = pl.lit(history.outcomes["result_index"])
    began = places.gather(pl.when(is_flaky).then("first_onset").otherwise("streak_start"))
    found = found.with_columns(
        recent=_recent(history, found),
        began=pl.when(is_missing).then(pl.col("place") + 1).otherwise(began),
        result_index=pl.when(is_missing).then("result_index").otherwise(results.gather(pl.col("last_failure"))),
        streak=pl.when(is_missing).then("missed").otherwise("streak"),
        failing=~pl.col("passed") & (pl.col("missed") == 0),
    )
    names = ("job", "testbed", "test_id", "stream", "build", "start_time", "dut_version", "hosts", "message")
    shown = snapshot.results.select(*names, "test_index")[found["result_index"]]
    found = found.hstack(shown.with_columns(pl.col(pl.Categorical).cast(pl.String)))
    found = found.hstack(history.runs.select(since="start_time", since_build="build")[found["began"]])
    found = found.with_columns(message=pl.when(is_missing).then(pl.lit(NOT_RUN_MESSAGE)).otherwise("message"))
    return (
        with_pattern(snapshot, found)
        .sort(pl.col("state").cast(pl.Enum(STATES)), "job", "testbed", "test_id", "stream")
        .select(
            *("job", "testbed", "test_id", "state", "since", "since_build", "streak", "failed", "runs", "failing"),
            *("build", "start_time", "dut_version", "hosts", "message", "pattern", "stream"),
            *("recent", *INNER_COLUMNS),
        )
    )


def _recent(history: _History, found: pl.DataFrame) -> pl.Series:
    """Runs before a test's first are left out."""
    places = (found["place"] + found["missed"]).to_numpy()[:, None] + np.arange(1 - RECENT_RUNS, 1)
    wanted = found["slot"].to_numpy()[:, None] * len(history.runs) + places
    rows = np.searchsorted(history.keys, wanted, "right") - 1
    letters = np.where(history.outcomes["passed"].to_numpy()[rows], PASSED, FAILED)
    letters[history.keys[rows] != wanted] = ABSENT
    letters[rows < found["slot_start"].to_numpy()[:, None]] = ""
    return pl.Series(list(map("".join, letters.tolist())), dtype=pl.String)


@per_snapshot
def _patterns(_: Snapshot) -> dict[str, str]:
    return {}


@per_snapshot
def _history(snapshot: Snapshot) -> _History:
    results = snapshot.results
    # Runs and tests are few, and between them they name the lane.
    kinds = snapshot.tests.select(pl.struct(pl.col(_LANE[1:]).to_physical()).rank("dense")).to_series().to_numpy()
    run_index, test_index = (results[name].to_numpy().astype(np.int64) for name in ("run_index", "test_index"))
    jobs = snapshot.runs["job"].to_physical().rank("dense").to_numpy().astype(np.int64)
    lane = jobs[run_index] * (len(kinds) + 1) + kinds[test_index]
    place = pl.Series(lane * len(jobs) + run_index).rank("dense").to_numpy().astype(np.int64) - 1
    example = np.zeros(place.max(initial=-1) + 1, np.int64)
    example[place] = np.arange(len(place))
    runs = snapshot.runs.select("run_index", pl.col("build").cast(pl.String), "start_time")[run_index[example]]
    runs = runs.with_columns(lane=lane[example])

    order = pl.Series((test_index * len(runs) + place) * 2 + ~results["passed"].to_numpy()).arg_sort().to_numpy()
    test = pl.col("test")
    at = pl.col("place")
    passed = pl.col("passed")
    row = pl.int_range(pl.len())
    opens_slot = test.ne_missing(test.shift()) | pl.col("lane").ne_missing(pl.col("lane").shift())
    opens_streak = opens_slot | passed.ne_missing(passed.shift())
    columns = {"test": test_index[order], "lane": lane[order], "place": place[order], "result_index": order}
    outcomes = (
        pl.DataFrame(columns | {"passed": results["passed"].to_numpy()[order]})
        .filter(test.ne_missing(test.shift(-1)) | at.ne_missing(at.shift(-1)))
        .with_columns(
            slot=opens_slot.cum_sum().cast(pl.Int64) - 1,
            slot_start=pl.when(opens_slot).then(row).forward_fill(),
            streak_start=pl.when(opens_streak).then(row).forward_fill(),
            last_failure=pl.when(~passed).then(row).forward_fill(),
        )
        .drop("test")
    )
    is_onset = outcomes.select(~passed & (pl.col("streak_start") == row)).to_series().to_numpy()
    keys = outcomes["slot"].to_numpy() * len(runs) + outcomes["place"].to_numpy()
    slots = outcomes.filter(pl.col("slot_start") == row)
    return _History(runs, place, outcomes, keys, offsets_of(is_onset.astype(np.int64)), slots)
