"""Which build of a lake is judged."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.schemas import HAS_NO_RESULTS
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import UsageError
from benchlake.models.history.streams import BRANCH_BUILD_NAME, BRANCH_BUILD_NUMBER, MAIN_BRANCHES, branch_build
from benchlake.models.selection import Selection
from benchlake.models.times import ZONE_SKEW

BUILD_KEYS = ("job", "build", "kind", "release", "branch", "commit", "host", "dut_version", "stream", "side")
"""Filters that choose the build. The others choose tests, on both sides."""
_MOST_NAMED = 5
"""An error names this many runs, so that it stays one line."""


def choose_run(
    snapshot: Snapshot, selection: Selection, ci_branch: str | None = None, ci_commit: str | None = None
) -> dict[str, Any] | None:
    """The row of `snapshot.runs` to judge: the named build, or else the newest selected one. None if there is none.

    CI's branch and commit only choose among the runs that the selection leaves.
    """
    runs = _runs_named(snapshot, selection, snapshot.runs.filter(pl.col("withdrawn").is_null()), "job")
    if not selection.values("build"):
        runs = _runs_selected(snapshot, selection, runs)
        # Builds run side by side, so the newest may be somebody else's.
        if ci_commit and ci_commit in runs["commit"]:
            runs = runs.filter((pl.col("commit") == ci_commit) | HAS_NO_RESULTS)
        return newest_run(runs).row(0, named=True) if len(runs) else None
    runs = _runs_named(snapshot, selection, runs, "build")
    if len(runs) > 1 or selection.values("branch"):
        runs = _runs_selected(snapshot, selection, runs)
    if len(runs) > 1 and ci_branch:
        runs = _or_else(_runs_of_branch(snapshot, runs, ci_branch), runs)
    if len(runs) > 1:
        names = ", ".join(f"{job} {build}" for job, build in runs.select("job", "build").head(_MOST_NAMED).rows())
        option = "--job" if runs["job"].n_unique() > 1 else "--branch"
        raise UsageError(f"{len(runs)} runs have that build ({names}); choose one with {option}")
    return runs.row(0, named=True) if len(runs) else None


def newest_run(runs: pl.DataFrame) -> pl.DataFrame:
    """The row of the run that was measured last, passing over those whose time is in the future."""
    believed = runs.filter(pl.col("start_time") <= datetime.now(UTC) + ZONE_SKEW)
    return _or_else(believed, runs).sort("start_time", "run_index").tail(1)


def _or_else(preferred: pl.DataFrame, fallback: pl.DataFrame) -> pl.DataFrame:
    return preferred if len(preferred) else fallback


def _runs_named(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame, key: str) -> pl.DataFrame:
    """The runs that the filter on `key`, which is `job` or `build`, names."""
    if not (texts := selection.values(key)):
        return runs
    # `conditions` knows only the names that results have, and a run may have no results.
    is_named = pl.col(key).is_in(texts)
    if key == "build":
        # If another branch had taken its number, build 7 of the branch `topic` is stored as `topic-7`.
        has_that_number = pl.col(key).cast(pl.String).str.extract(BRANCH_BUILD_NUMBER).is_in(texts)
        is_named |= HAS_NO_RESULTS & has_that_number
    return runs.filter(pl.any_horizontal(is_named, *conditions(snapshot, selection, [key])))


def _runs_selected(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame) -> pl.DataFrame:
    """The runs that match the selection's filters other than `job` and `build`.

    Filters of tests choose jobs, not runs: where a run lacks those tests, an older one must not pass in its place.
    For the same reason, a run without results stays among the runs of its job.
    """
    if branches := selection.values("branch"):
        runs = pl.concat(_runs_of_branch(snapshot, runs, each) for each in branches).unique("run_index")
    filters = selection.without("job", "build", "branch")
    if not filters.filters:
        return runs
    jobs = _runs_with_results(snapshot, filters, runs)["job"] if runs["job"].n_unique() > 1 else runs["job"]
    test_keys = {key for key, _ in filters.filters} - {*BUILD_KEYS, "testbed"}
    found = pl.concat([_runs_with_results(snapshot, filters.without(*test_keys), runs), runs.filter(HAS_NO_RESULTS)])
    return found.filter(pl.col("job").is_in(jobs.implode()))


def _runs_of_branch(snapshot: Snapshot, runs: pl.DataFrame, branch: str) -> pl.DataFrame:
    """The runs that may be of this branch. Any name of a main branch also selects the runs that are in a trend."""
    is_own = pl.Series(result_mask(snapshot, Selection((("branch", branch),))))
    if branch in MAIN_BRANCHES:
        is_own |= snapshot.results["trending"]
    has_results = pl.col("run_index").is_in(snapshot.results["run_index"].filter(is_own).unique().implode())
    return runs.filter(has_results | (HAS_NO_RESULTS & _name_fits_branch(branch)))


def _name_fits_branch(branch: str) -> pl.Expr:
    """True unless a build's name shows that it is another branch's. Nothing else can tell for a run without results."""
    build = pl.col("build").cast(pl.String)
    prefix = branch_build("", branch)
    names_a_branch = build.str.contains(BRANCH_BUILD_NAME)
    # If `topic-7` exists, then `7` was taken by another branch than `topic`.
    was_taken_by_another = (prefix + build).is_in(build.implode())
    return build.str.starts_with(prefix) | ~(names_a_branch | was_taken_by_another)


def _runs_with_results(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame) -> pl.DataFrame:
    return runs.join(snapshot.results.select("run_index").filter(result_mask(snapshot, selection)), "run_index", "semi")
