"""Giving each result its stream. This needs all of a job's results: its trunk may be the branch that it builds most."""

from collections import defaultdict

import polars as pl

from benchlake.models.csit.jobs import parse_job
from benchlake.models.history.streams import branch_stream, stream_of
from benchlake.models.history.trunks import (
    PULL_REQUESTS,
    USUAL_TRUNK,
    Trunk,
    TrunkSetting,
    choose_trunk,
    configured_trunk,
)
from benchlake.models.versions import natural_key

_STREAM_KEY = ["job", "branch", "side", "release", "pull_request"]
_IS_ORDINARY_BUILD = pl.all_horizontal(pl.col("side", "release", "pull_request").is_null())


def with_streams(results: pl.DataFrame, setting: TrunkSetting) -> pl.DataFrame:
    """Set `stream` and `trending`. Rows keep their order."""
    keys = results.select(_STREAM_KEY).unique()
    trunks = _trunks(results, keys, setting)
    names = []
    trending = []
    for job, branch, side, release, request in keys.rows():
        is_trunk = branch in trunks.get(job, USUAL_TRUNK)
        if request and PULL_REQUESTS in configured_trunk(setting, job):
            stream = stream_of(job, None, side, release)
        elif request and is_trunk:  # a fork's branch may well have the trunk's name
            stream = stream_of(job, f"pull/{request}", side, release)
        elif not is_trunk and branch in USUAL_TRUNK and not (side or release):  # `main` in a job with another trunk
            stream = branch_stream(job, f"heads/{branch}")
        else:
            stream = stream_of(job, None if is_trunk else branch, side, release)
        names.append(stream.name)
        trending.append(stream.trending)
    streams = keys.with_columns(
        stream=pl.Series(names, dtype=pl.Categorical), trending=pl.Series(trending, dtype=pl.Boolean)
    )
    return results.drop("stream", "trending", strict=False).join(
        streams, _STREAM_KEY, "left", nulls_equal=True, maintain_order="left"
    )


def _trunks(results: pl.DataFrame, keys: pl.DataFrame, setting: TrunkSetting) -> dict[str, Trunk]:
    """The trunk of each job that builds other branches than the usual ones. CSIT's jobs name theirs."""
    is_usual = pl.col("branch").is_null() | pl.col("branch").is_in([name for name in USUAL_TRUNK if name])
    jobs = [job for job in keys.filter(~is_usual)["job"].unique() if parse_job(job).kind is None]
    if not jobs:
        return {}
    ordinary = results.select(*_STREAM_KEY, "build", "testbed", "test_id", "start_time").filter(_IS_ORDINARY_BUILD)
    own = ordinary.filter(pl.col("job").is_in(jobs))
    builds: dict[str, list[str | None]] = defaultdict(list)
    starts = own.group_by("job", "branch", "build").agg(pl.col("start_time").min()).rows()
    for job, branch, _, _ in sorted(starts, key=lambda row: (row[3], natural_key(row[2]), row[1] or "")):
        builds[job].append(branch)
    # A job whose tests another job runs on the main branch is one for side branches.
    on_main = ordinary.filter(is_usual).select("testbed", "test_id", main_job="job").unique()
    shared = own.select("job", "testbed", "test_id").unique().join(on_main, ["testbed", "test_id"])
    beside_main = set(shared.filter(pl.col("job") != pl.col("main_job"))["job"].unique())
    return {
        job: choose_trunk(branches, configured_trunk(setting, job), has_main_elsewhere=job in beside_main)
        for job, branches in builds.items()
    }
