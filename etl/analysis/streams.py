"""Giving each result its stream. This needs all of a job's runs: its trunk may be the branch that it builds most."""

from collections import defaultdict
from collections.abc import Callable, Mapping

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
_IS_USUAL_BRANCH = pl.col("branch").is_null() | pl.col("branch").is_in([name for name in USUAL_TRUNK if name])


def with_streams(results: pl.DataFrame, trunks: Mapping[str, Trunk], setting: TrunkSetting) -> pl.DataFrame:
    """Set `stream` and `trending`, in results or in LABELS. Rows keep their order."""
    keys = results.select(_STREAM_KEY).unique()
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


def find_trunks(
    labels: pl.DataFrame, setting: TrunkSetting, all_results: Callable[[], pl.DataFrame]
) -> dict[str, Trunk]:
    """The trunk of each job that builds other branches than the usual ones. CSIT's jobs name theirs."""
    jobs = [job for job in labels.filter(~_IS_USUAL_BRANCH)["job"].unique() if parse_job(job).kind is None]
    if not jobs:
        return {}
    own = labels.filter(_IS_ORDINARY_BUILD, pl.col("job").is_in(jobs))
    builds: dict[str, list[str | None]] = defaultdict(list)
    starts = own.group_by("job", "branch", "build").agg(pl.col("start_time").min()).rows()
    for job, branch, _, _ in sorted(starts, key=lambda row: (row[3], natural_key(row[2]), row[1] or "")):
        builds[job].append(branch)

    def trunks(*, has_main_elsewhere: bool) -> dict[str, Trunk]:
        return {
            job: choose_trunk(branches, configured_trunk(setting, job), has_main_elsewhere=has_main_elsewhere)
            for job, branches in builds.items()
        }

    alone = trunks(has_main_elsewhere=False)
    beside_main = trunks(has_main_elsewhere=True)
    if alone == beside_main:
        return alone
    return alone | {job: beside_main[job] for job in _jobs_beside_main(all_results()) if job in alone}


def _jobs_beside_main(results: pl.DataFrame) -> list[str]:
    """The jobs whose tests another job runs on the main branch. Those are jobs for side branches."""
    ordinary = results.select(*_STREAM_KEY, "testbed", "test_id").filter(_IS_ORDINARY_BUILD)
    on_main = ordinary.filter(_IS_USUAL_BRANCH).select("testbed", "test_id", main_job="job").unique()
    shared = ordinary.select("job", "testbed", "test_id").unique().join(on_main, ["testbed", "test_id"])
    return shared.filter(pl.col("job") != pl.col("main_job"))["job"].unique().to_list()
