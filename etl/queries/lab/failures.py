"""Tests that fail, failed or went missing, one by one and grouped by message."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from benchlake.etl.queries.lab.outcome_history import OutcomeHistory, outcome_history
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue, with_known_issue
from benchlake.models.arrays import Mask
from benchlake.models.messages import mask_message
from benchlake.models.selection import SERIES_KEYS, Selection

STATES = ("new", "persistent", "flaky", "not_run", "fixed")
"""The most pressing first."""
NOT_RUN_MESSAGE = "No result: the test left no file in its job's latest run"
RECENT_RUNS = 14
"""A test is flaky if it began to fail twice in this many runs, unless it has since settled."""
SETTLED_FAILURES = 4
"""This many failures in a row make a flaky test persistent."""
SETTLED_PASSES = 10
"""This many passes in a row make a flaky test fixed. It is higher, since a flaky test often passes several times."""
USUAL_SHARE = 2 / 3
"""A test counts as not run only if it was in this share of its job's runs, so that occasional tests do not."""
# The letters of the column `recent`.
PASSED = "P"
FAILED = "F"
ABSENT = "-"
INTERNAL_COLUMNS = ("result_index", "test_index", "trending")
"""Columns of `select_failures` for other code, which users' tables leave out."""
_RUN_KEYS = ("job", "build", "kind", "branch", "commit", "host", "dut_version")
"""The filter keys that choose runs. The others choose tests."""


def select_failures(snapshot: Snapshot, selection: Selection, known: Sequence[KnownIssue] = ()) -> pl.DataFrame:
    """One row for each job and test that failed in the selected runs or is missing from the last of them.

    The state is as of that last run. `since` is when the state began, and `streak` the runs in a row that failed,
    passed or lacked the test. `failed` and `runs` count the selected runs. `failing` says that the last run failed it.
    `result_index`, `build`, `start_time`, `dut_version`, `hosts` and `message` are of the last failure, or for a test
    that was not run, of its last result. `pattern` is the masked message. `recent` has a letter for each of the last
    RECENT_RUNS runs, oldest first. `known` is what KNOWN_ISSUES holds, for the columns of `with_known_issue`.
    """
    history = outcome_history(snapshot)
    found = _latest_outcomes(snapshot, history, selection)
    missed = pl.col("missed")
    streak = pl.col("streak")
    passed = pl.col("passed")
    # A single result makes a test usual only if it is from the lane's first run.
    is_established = (pl.col("seen") > 1) | pl.col("from_first_run")
    is_usual = (pl.col("seen") >= USUAL_SHARE * pl.col("span")) & is_established
    # A test that was removed long ago is not missed for ever.
    ran_lately = (pl.col("runs") > 0) | (missed <= RECENT_RUNS)
    # Only trending runs count, as releases and patches choose their tests.
    is_missing = pl.col("trending") & (missed > 0) & is_usual & ran_lately
    is_settled = streak >= pl.when(passed).then(SETTLED_PASSES).otherwise(SETTLED_FAILURES)
    state = pl.coalesce(
        pl.when(is_missing).then(pl.lit("not_run")),
        pl.when(pl.col("onsets") > 1, ~is_settled).then(pl.lit("flaky")),
        pl.when(passed).then(pl.lit("fixed")),
        pl.when(streak > 1).then(pl.lit("persistent")).otherwise(pl.lit("new")),
    )
    found = found.filter(is_missing | (pl.col("failed") > 0)).with_columns(state=state)
    return with_known_issue(_as_failure_rows(snapshot, history, found), known)


def failures(snapshot: Snapshot, selection: Selection, known: Sequence[KnownIssue] = ()) -> pl.DataFrame:
    """`select_failures` as a flat table, for CSV and JSON."""
    return select_failures(snapshot, selection, known).drop(INTERNAL_COLUMNS)


def with_pattern(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a column `pattern`: their `message`, masked so that like messages are equal."""
    texts = rows["message"].fill_null("")
    patterns = _pattern_cache(snapshot)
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


def latest_results(snapshot: Snapshot) -> Mask:
    """For each result, whether it is of its job's latest run in its stream and on its testbed."""
    history = outcome_history(snapshot)
    return history.runs["lane"].is_last_distinct().to_numpy()[history.place_of_result]


def _latest_outcomes(snapshot: Snapshot, history: OutcomeHistory, selection: Selection) -> pl.DataFrame:
    """Each selected slot's last outcome, up to the last selected run of its lane, with these columns added:

    trending        whether that result is of a trending stream
    missed          the lane's runs since then, which lack the test
    span, seen      the lane's runs from the slot's first outcome to that one, and how many of them have the test
    from_first_run  whether the lane's first run has the test
    streak          the outcomes in a row that passed or failed like that one
    onsets          the streaks of failures that began in its last RECENT_RUNS outcomes
    first_onset     the row of `history.outcomes` at which the first of those began
    runs, failed    the selected runs that have the test, and those that failed it
    """
    is_chosen = _chosen_runs(snapshot, history, selection)
    ends = history.runs.select("lane").with_row_index("end").filter(is_chosen).group_by("lane").max()
    slots = history.slots.join(ends.cast({"end": pl.Int64}), "lane").filter(pl.col("place") <= pl.col("end"))
    slot = slots["slot"].to_numpy()
    first_row = slots["slot_start"].to_numpy()
    last_row = np.searchsorted(history.keys, slot * len(history.runs) + slots["end"].to_numpy(), "right") - 1
    first_recent_row = np.maximum(first_row, last_row - RECENT_RUNS + 1)
    earlier_onsets = history.onsets[first_recent_row]
    is_counted = is_chosen[history.outcomes["place"].to_numpy()]
    is_failure = ~history.outcomes["passed"].to_numpy()
    slot_of_outcome = history.outcomes["slot"].to_numpy()
    last = history.outcomes[last_row].cast({pl.Int32: pl.Int64})
    found = last.with_columns(
        trending=snapshot.results["trending"].gather(last["result_index"]),
        missed=slots["end"] - pl.col("place"),
        span=pl.col("place") - slots["place"] + 1,
        from_first_run=history.runs["lane"].is_first_distinct().gather(slots["place"]),
        seen=last_row - first_row + 1,
        streak=pl.Series(last_row) - pl.col("streak_start") + 1,
        onsets=history.onsets[last_row + 1] - earlier_onsets,
        first_onset=np.searchsorted(history.onsets, earlier_onsets, "right") - 1,
        runs=np.bincount(slot_of_outcome[is_counted], minlength=len(history.slots))[slot],
        failed=np.bincount(slot_of_outcome[is_counted & is_failure], minlength=len(history.slots))[slot],
    )
    return _of_chosen_tests(snapshot, selection, found)


def _chosen_runs(snapshot: Snapshot, history: OutcomeHistory, selection: Selection) -> Mask:
    """For each row of `history.runs`, whether the time range and the filters on runs select it."""
    # Filters on tests must not choose the runs: the run that lacks a test has no result to match them.
    of_runs = selection.without(*(key for key, _ in selection.filters if key not in _RUN_KEYS))
    is_chosen = np.zeros(len(history.runs), bool)
    is_chosen[history.place_of_result[result_mask(snapshot, of_runs)]] = True
    return is_chosen


def _of_chosen_tests(snapshot: Snapshot, selection: Selection, outcomes: pl.DataFrame) -> pl.DataFrame:
    """The outcomes that match the filters on tests. A filter on metrics keeps the tests that have such a series."""
    of_tests = replace(selection.without(*_RUN_KEYS), since=None, until=None)
    found = outcomes.filter(result_mask(snapshot, of_tests)[outcomes["result_index"].to_numpy()])
    if wanted := conditions(snapshot, selection, SERIES_KEYS):
        measured = snapshot.series.filter(wanted)["test_index"].implode()
        found = found.filter(snapshot.results["test_index"].gather(found["result_index"]).is_in(measured))
    return found


def _as_failure_rows(snapshot: Snapshot, history: OutcomeHistory, found: pl.DataFrame) -> pl.DataFrame:
    """Turn rows of `_latest_outcomes` that have a `state` into the sorted rows of `select_failures`."""
    is_missing = pl.col("state") == "not_run"
    is_flaky = pl.col("state") == "flaky"
    places = pl.lit(history.outcomes["place"])
    results = pl.lit(history.outcomes["result_index"])
    # A flaky test's state began with its first recent streak of failures, and any other's with its current streak.
    began = places.gather(pl.when(is_flaky).then("first_onset").otherwise("streak_start"))
    found = found.with_columns(
        recent=_recent_letters(history, found),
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
            *("recent", *INTERNAL_COLUMNS),
        )
    )


def _recent_letters(history: OutcomeHistory, found: pl.DataFrame) -> pl.Series:
    """For each row, a letter for each of its lane's last RECENT_RUNS runs. Runs before its first are left out."""
    places = (found["place"] + found["missed"]).to_numpy()[:, None] + np.arange(1 - RECENT_RUNS, 1)
    wanted = found["slot"].to_numpy()[:, None] * len(history.runs) + places
    # Where a run lacks the test, this finds the outcome before it, whose key differs.
    rows = np.searchsorted(history.keys, wanted, "right") - 1
    letters = np.where(history.outcomes["passed"].to_numpy()[rows], PASSED, FAILED)
    letters[history.keys[rows] != wanted] = ABSENT
    letters[rows < found["slot_start"].to_numpy()[:, None]] = ""
    return pl.Series(list(map("".join, letters.tolist())), dtype=pl.String)


@per_snapshot
def _pattern_cache(_: Snapshot) -> dict[str, str]:
    """The masked form of each message seen so far. `with_pattern` fills it, and it lasts as long as the snapshot."""
    return {}
