"""Which build of a lake is judged."""

from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.job_names import MAIN_BRANCHES
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

BUILD_KEYS = ("job", "build", "kind", "release", "branch", "commit", "host", "dut_version", "stream", "side")
"""Filters that choose the build. The others choose tests, on both sides."""
_CLOCK_ERROR = timedelta(days=1)
"""A run that lies further in the future has a wrong time."""
_MOST_NAMED = 5


def choose_run(
    snapshot: Snapshot, selection: Selection, ci_branch: str | None = None, ci_commit: str | None = None
) -> dict[str, Any] | None:
    """The named run, or else the newest selected one. What CI is building only chooses among several."""
    runs = _named(snapshot, selection, snapshot.runs.filter(pl.col("withdrawn").is_null()), "job")
    if not selection.values("build"):
        runs = _selected(snapshot, selection, runs)
        # Builds run side by side, so the newest may be somebody else's.
        if ci_commit and ci_commit in runs["commit"]:
            runs = runs.filter((pl.col("commit") == ci_commit) | _is_empty())
        return newest_run(runs).row(0, named=True) if len(runs) else None
    runs = _named(snapshot, selection, runs, "build")
    if len(runs) > 1 or selection.values("branch"):
        runs = _selected(snapshot, selection, runs)
    if len(runs) > 1 and ci_branch:
        runs = _preferring(runs, _of_branch(snapshot, runs, ci_branch))
    if len(runs) > 1:
        names = ", ".join(f"{job} {build}" for job, build in runs.select("job", "build").head(_MOST_NAMED).rows())
        option = "--job" if runs["job"].n_unique() > 1 else "--branch"
        raise UsageError(f"{len(runs)} runs have that build ({names}); choose one with {option}")
    return runs.row(0, named=True) if len(runs) else None


def newest_run(runs: pl.DataFrame) -> pl.DataFrame:
    """The row of the run that was measured last, passing over those whose time is in the future."""
    believed = runs.filter(pl.col("start_time") <= datetime.now(UTC) + _CLOCK_ERROR)
    return _preferring(runs, believed).sort("start_time", "run_index").tail(1)


def _preferring(runs: pl.DataFrame, preferred: pl.DataFrame) -> pl.DataFrame:
    return preferred if len(preferred) else runs


def _named(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame, key: str) -> pl.DataFrame:
    """Filters know only the names that results have, and a run may have no results."""
    if not (texts := selection.values(key)):
        return runs
    is_named = pl.col(key).is_in(texts)
    if key == "build":  # a branch's build whose number was taken
        is_of_a_branch = pl.col(key).cast(pl.String).str.extract(r"-([0-9]+)$").is_in(texts)
        is_named |= _is_empty() & is_of_a_branch
    return runs.filter(pl.any_horizontal(is_named, *conditions(snapshot, selection, [key])))


def _is_empty() -> pl.Expr:
    return pl.col("passed") + pl.col("failed") == 0


def _selected(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame) -> pl.DataFrame:
    """The runs that the filters may mean.

    Filters of tests choose jobs, not runs: where a run lacks those tests, an older one must not pass in its place.
    """
    if branches := selection.values("branch"):
        runs = pl.concat(_of_branch(snapshot, runs, each) for each in branches).unique("run_index")
    filters = selection.without("job", "build", "branch")
    if not filters.filters:
        return runs
    jobs = _with_results(snapshot, filters, runs)["job"] if runs["job"].n_unique() > 1 else runs["job"]
    of_tests = {key for key, _ in filters.filters} - {*BUILD_KEYS, "testbed"}
    found = pl.concat([_with_results(snapshot, filters.without(*of_tests), runs), runs.filter(_is_empty())])
    return found.filter(pl.col("job").is_in(jobs.implode()))


def _of_branch(snapshot: Snapshot, runs: pl.DataFrame, branch: str) -> pl.DataFrame:
    """A main branch goes by any name or none. Of a run without results, only its name can tell the branch."""
    is_own = pl.Series(result_mask(snapshot, Selection((("branch", branch),))))
    if branch in MAIN_BRANCHES:
        is_own |= snapshot.results["trending"]
    has_results = pl.col("run_index").is_in(snapshot.results["run_index"].filter(is_own).unique().implode())
    build = pl.col("build").cast(pl.String)
    is_of_another = build.str.contains(r"[^0-9].*-[0-9]+$") | (f"{branch}-" + build).is_in(build.implode())
    may_be_own = build.str.starts_with(f"{branch}-") | ~is_of_another
    return runs.filter(has_results | (_is_empty() & may_be_own))


def _with_results(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame) -> pl.DataFrame:
    return runs.join(snapshot.results.select("run_index").filter(result_mask(snapshot, selection)), "run_index", "semi")
