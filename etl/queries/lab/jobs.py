"""Each job's last run, its rhythm, and whether it is late or retired."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from benchlake.etl.lake.schemas import TIME
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, matching_values, result_mask
from benchlake.etl.snapshot.schemas import HAS_NO_RESULTS
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.retirements import Retirement
from benchlake.models.csit.jobs import logs_url, run_url
from benchlake.models.history.schedules import MOST_GAPS, rhythm_of
from benchlake.models.history.streams import stream_of
from benchlake.models.selection import SERIES_KEYS, Selection

ON_DEMAND = "on demand"
MAX_SCHEDULE_RUNS = 1000
"""A job's rhythm is found from at most this many of its newest runs, which bounds the work for an old job."""
_LAST_RUN = (
    *("run_index", "build", "start_time", "duration", "kind", "release", "testbed", "dut_version", "commit", "hosts"),
    *("passed", "failed", "withdrawn"),
)


def jobs(
    snapshot: Snapshot, selection: Selection, now: datetime, retirements: Sequence[Retirement] = ()
) -> pl.DataFrame:
    """One row a job that has a selected run, late ones first. `retirements` is what RETIREMENTS holds.

    job, the _LAST_RUN columns and rejected (a count) of its last run, runs, trending, rhythm, due (when the next run
    should have reported; null on demand), retired and late.
    """
    found = _all_jobs(snapshot)
    if selection != Selection():
        found = found.filter(pl.col("job").is_in(select_runs(snapshot, selection)["job"].cast(pl.String).implode()))
    newest = {record.job: record for record in retirements}
    # A job that ran again after it was retired is back in service.
    retired = [
        job
        for job, start in found.select("job", "start_time").rows()
        if (record := newest.get(job)) and record.retired and _has_not_run_since(start, record.last_start)
    ]
    return (
        found.with_columns(retired=pl.col("job").is_in(retired))
        .with_columns(late=(pl.col("due") < now.astimezone(UTC)).fill_null(False) & ~pl.col("retired"))
        .sort("late", "retired", "trending", "job", descending=[True, False, True, False])
    )


def select_runs(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Rows of `snapshot.runs` that have a selected result. A run without results is found by job, build and time."""
    chosen = snapshot.results["run_index"].filter(result_mask(snapshot, selection)).unique()
    wanted = pl.col("run_index").is_in(chosen.implode())
    if not selection.without("job", "build", *SERIES_KEYS).filters:
        empty_run_conditions = [HAS_NO_RESULTS, *conditions(snapshot, selection, ["job"])]
        if builds := [piece.strip() for text in selection.values("build") for piece in text.split(",")]:
            empty_run_conditions.append(pl.col("build").cast(pl.String).is_in(builds))
        if selection.since:
            empty_run_conditions.append(pl.col("start_time") >= selection.since)
        if selection.until:
            empty_run_conditions.append(pl.col("start_time") < selection.until)
        wanted |= pl.all_horizontal(empty_run_conditions)
    return snapshot.runs.filter(wanted)


def job_runs(snapshot: Snapshot, job: str) -> pl.DataFrame:
    """A job's rows of `snapshot.runs`, oldest first, with ci_url and logs_url. Simulated runs have neither."""
    runs = snapshot.runs.filter(pl.col("job") == job).with_columns(pl.col(pl.Categorical).cast(pl.String))
    simulated = _simulated_runs(snapshot)
    real_builds = [None if index in simulated else build for index, build in runs.select("run_index", "build").rows()]
    return runs.with_columns(
        pl.Series(name, [build and address(job, build) for build in real_builds], dtype=pl.String)
        for name, address in {"ci_url": run_url, "logs_url": logs_url}.items()
    )


def named_job(snapshot: Snapshot, text: str) -> str | None:
    """The job with this name, in any letter case; None unless there is exactly one. It need not have results."""
    names = _all_jobs(snapshot)["job"].to_list()
    found = [text] if text in names else [name for name in names if name.casefold() == text.strip().casefold()]
    return found[0] if len(found) == 1 else None


def rejected_files(runs: pl.DataFrame) -> pl.DataFrame:
    """The rejected files of some rows of `snapshot.runs`, newest first: job, build, start_time, key and cause."""
    found = runs.filter(pl.col("rejected").list.len() > 0).select("job", "build", "start_time", "rejected")
    return found.reverse().explode("rejected").unnest("rejected")


@per_snapshot
def _simulated_runs(snapshot: Snapshot) -> frozenset[int]:
    """The `run_index` of each run whose results are all tagged as simulated.

    In a lake with simulated results, that includes runs without results, which have no tags to go by.
    """
    if not (tags := matching_values(snapshot, "tag", "SIMULATED")):
        return frozenset()
    measured = snapshot.results["run_index"].filter(~snapshot.results["tags"].is_in(tags).fill_null(False))
    return frozenset(snapshot.runs["run_index"]) - frozenset(measured.unique())


def _has_not_run_since(last_start: datetime | None, time: datetime | None) -> bool:
    return last_start is None or (time is not None and last_start <= time)


@per_snapshot
def _all_jobs(snapshot: Snapshot) -> pl.DataFrame:
    """The rows of `jobs` for the whole lake, less `retired` and `late`, which can change while a snapshot lasts."""
    runs = snapshot.runs.with_columns(pl.col(pl.Categorical).cast(pl.String)).sort("start_time", "run_index")
    # A branch's runs come when people push, and say nothing of the schedule.
    off_trend_runs = snapshot.results.group_by("run_index").agg(pl.col("trending").any()).filter(~pl.col("trending"))
    trending_jobs = [job for job in runs["job"].unique() if stream_of(job, None, None).trending]
    is_trending = pl.col("job").is_in(trending_jobs) & ~pl.col("run_index").is_in(off_trend_runs["run_index"].implode())
    found = runs.group_by("job").agg(
        pl.col(_LAST_RUN).last(),
        rejected=pl.col("rejected").list.len().last(),
        runs=pl.len(),
        trending=is_trending.any(),
        starts=pl.col("start_time").filter(is_trending).drop_nulls().tail(MAX_SCHEDULE_RUNS),
        usual_duration=pl.col("duration").filter(is_trending).tail(MOST_GAPS).median().fill_null(0),
    )
    schedules = [_schedule(*row) for row in found.select("starts", "kind", "usual_duration").rows()]
    return found.drop("starts", "usual_duration").hstack(
        pl.DataFrame(schedules, {"rhythm": pl.String, "due": TIME}, orient="row")
    )


def _schedule(starts: list[datetime], kind: str | None, usual_duration: float) -> tuple[str, datetime | None]:
    """The name of a job's rhythm, and when its next run should have reported. `usual_duration` is in seconds."""
    if rhythm := rhythm_of(starts, kind):
        return rhythm.name, rhythm.next_start + timedelta(seconds=usual_duration) + rhythm.grace
    return ON_DEMAND, None
