"""Tests that failed, vanished or are new, and which of them the build is to blame for."""

import polars as pl

from benchlake.etl.workflows.gate.sides import TEST, Sides

NEWLY_FAILS, VANISHED = BLAMED = ("newly fails", "vanished")
FAILS = "fails"
"""In a first build, which has nothing to be compared with."""
FLAKY = "flaky"
FLAKY_RUNS = 30
FLAKY_RECOVERIES = 2
"""One failure that was put right is history. A test is flaky once it has come back this often."""
REPEATS_TO_BLAME_FLAKY = 3


def judge_tests(sides: Sides, *, subset: bool) -> pl.DataFrame:
    """TEST, outcome, blamed and message, for each test that did not simply pass on both sides."""
    passed = pl.col("passed")
    now = sides.cmp.group_by(TEST).agg(
        runs=pl.len(), passes=passed.sum(), message=pl.col("message").filter(~passed).last()
    )
    before = sides.ref.group_by(TEST).agg(ref_runs=pl.len(), ref_passes=passed.sum())
    recent = passed.tail(FLAKY_RUNS)
    past = sides.history.group_by(TEST).agg(last_passed=passed.last(), recoveries=(recent & ~recent.shift()).sum())
    tests = now.join(before, TEST, "full", coalesce=True).join(past, TEST, "left")
    runs, passes, ref_runs, ref_passes = map(pl.col, ("runs", "passes", "ref_runs", "ref_passes"))
    has_reference = len(sides.ref) + len(sides.history) > 0
    is_proven = (passes == 0) & (runs >= REPEATS_TO_BLAME_FLAKY)
    is_flaky = ((pl.col("recoveries") >= FLAKY_RECOVERIES) & ~is_proven) | ref_passes.is_between(0, ref_runs, "none")
    rules = {
        "not run": runs.is_null() & subset,
        VANISHED: runs.is_null() & (ref_passes > 0),
        "gone, and was failing": runs.is_null(),
        FLAKY: (passes < runs) & is_flaky,
        "already failing": (passes < runs) & ~pl.coalesce(ref_passes > 0, "last_passed"),
        NEWLY_FAILS if has_reference else FAILS: passes < runs,
        "fixed": ref_passes == 0,
        "new": ref_runs.is_null() & pl.col("last_passed").is_null(),
    }
    outcome = pl.coalesce(pl.when(applies).then(pl.lit(name)) for name, applies in rules.items())
    return tests.select(*TEST, outcome=outcome, blamed=outcome.is_in(BLAMED), message="message").drop_nulls("outcome")
