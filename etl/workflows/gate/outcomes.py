"""Tests that failed, vanished or are new, and which of them the build is to blame for."""

import polars as pl

from benchlake.etl.workflows.gate.sides import TEST, BuildSides

NEWLY_FAILS = "newly fails"
VANISHED = "vanished"
BLAMED = (NEWLY_FAILS, VANISHED)
"""The outcomes that fail a build."""
FAILS = "fails"
"""The outcome of a failed test in a first build, which has nothing to be compared with."""
FLAKY = "flaky"

FLAKY_RUNS = 30
"""Only this many recent runs can make a test flaky, so that a test that was mended counts again."""
FLAKY_RECOVERIES = 2
"""A test is flaky once it has failed and passed again this often. Once may be a real fault that was fixed."""
REPEATS_TO_BLAME_FLAKY = 3
"""A flaky test that fails in every one of this many repeats is blamed, since chance seldom does that."""


def judge_tests(sides: BuildSides, *, subset: bool) -> pl.DataFrame:
    """A row for each test that did not simply pass on both sides: its names, `outcome`, `blamed` and `message`."""
    runs = pl.col("runs")
    ref_passes = pl.col("ref_passes")
    is_absent = runs.is_null()
    has_failed = pl.col("passes") < runs
    passed_before = pl.coalesce(ref_passes > 0, "last_passed")
    has_reference = len(sides.ref) + len(sides.history) > 0
    # The first rule that applies gives the outcome.
    rules = {
        "not run": is_absent & subset,
        VANISHED: is_absent & (ref_passes > 0),
        "gone, and was failing": is_absent,
        FLAKY: has_failed & _is_flaky(),
        "already failing": has_failed & ~passed_before,
        NEWLY_FAILS if has_reference else FAILS: has_failed,
        "fixed": ref_passes == 0,
        "new": pl.col("ref_runs").is_null() & pl.col("last_passed").is_null(),
    }
    outcome = pl.coalesce(pl.when(applies).then(pl.lit(name)) for name, applies in rules.items())
    tests = _count_passes(sides).select(*TEST, outcome=outcome, blamed=outcome.is_in(BLAMED), message="message")
    return tests.drop_nulls("outcome")


def _count_passes(sides: BuildSides) -> pl.DataFrame:
    """How each test fared in the build, the reference and the history. Null for those in which it did not run."""
    passed = pl.col("passed")
    last_message = pl.col("message").filter(~passed).last()
    now = sides.cmp.group_by(TEST).agg(runs=pl.len(), passes=passed.sum(), message=last_message)
    before = sides.ref.group_by(TEST).agg(ref_runs=pl.len(), ref_passes=passed.sum())
    recent = passed.tail(FLAKY_RUNS)
    past = sides.history.group_by(TEST).agg(last_passed=passed.last(), recoveries=(recent & ~recent.shift()).sum())
    return now.join(before, TEST, "full", coalesce=True).join(past, TEST, "left")


def _is_flaky() -> pl.Expr:
    recovers_often = pl.col("recoveries") >= FLAKY_RECOVERIES
    fails_every_repeat = (pl.col("passes") == 0) & (pl.col("runs") >= REPEATS_TO_BLAME_FLAKY)
    failed_in_part_of_parent = pl.col("ref_passes").is_between(0, pl.col("ref_runs"), "none")
    return (recovers_often & ~fails_every_repeat) | failed_in_part_of_parent
