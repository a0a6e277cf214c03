"""Which run each result of a standalone file belongs to."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import digest
from benchlake.etl.lake.layout import RunId
from benchlake.models.history.archive_runs import COMMIT_DIGITS
from benchlake.models.history.streams import branch_build, side_branch
from benchlake.models.records import Result

DEFAULT_JOB = "benchmarks"


class UndatedRuns(NamedTuple):
    """How to recognise and name the runs whose results have no time of their own.

    Such results get the time when the file was written. A copy of the file has another, so their runs are named by
    content.
    """

    time: datetime
    name: str
    """A digest of the file, which names the build if the file holds only one."""


def group_by_run(results: list[Result], options: IngestOptions, undated: UndatedRuns) -> dict[RunId, list[Result]]:
    """Group a file's results by run, in the file's order.

    Options and CI name a job or a build only where that does not merge what the file keeps apart.
    """
    by_job: dict[str | None, list[Result]] = defaultdict(list)
    for result in results:
        by_job[result.job].append(result)
    runs: dict[RunId, list[Result]] = defaultdict(list)
    for job_in_file, group in by_job.items():
        named_job = (options.job or job_in_file) if len(by_job) == 1 else (job_in_file or options.job)
        job = named_job or options.ci.job or DEFAULT_JOB
        builds = _by_build(group)
        for key, members in builds.items():
            build = key if isinstance(key, str) else None
            if len(builds) == 1:
                build = options.build or build or options.ci.build
            runs[RunId(job, build or _build_name(members, undated, is_alone=len(builds) == 1))] += members
    row_of = {id(result): row for row, result in enumerate(results)}
    return dict(sorted(runs.items(), key=lambda run: min(row_of[id(each)] for each in run[1])))


def _by_build(results: list[Result]) -> dict[object, list[Result]]:
    """Group one job's results by the name of their build.

    Results without one are grouped by their code, and also by time where a test comes again. Their keys are tuples.
    """
    builds: dict[object, list[Result]] = defaultdict(list)
    unnamed: list[Result] = []
    for result in results:
        (builds[result.build] if result.build else unnamed).append(result)
    for build, group in list(builds.items()):
        if len({each.branch for each in group} - {None}) > 1 or _has_repeats_across_branches(group):
            for result in builds.pop(build):  # branches that each count their builds
                builds[branch_build(str(build), result.branch) if side_branch(result.branch) else build].append(result)
    by_code = defaultdict(list)
    for result in sorted(unnamed, key=lambda each: each.start_time):
        by_code[result.commit, result.dut_version, result.release, result.branch].append(result)
    for code, group in by_code.items():
        repeats = _has_repeats(group)
        for result in group:
            builds[code, result.start_time if repeats else None].append(result)
    return builds


def _has_repeats(results: list[Result]) -> bool:
    return Counter((each.test_id, each.testbed, each.side, each.repeat) for each in results).most_common(1)[0][1] > 1


def _has_repeats_across_branches(results: list[Result]) -> bool:
    return len({side_branch(each.branch) for each in results}) > 1 and _has_repeats(results)


def _build_name(results: list[Result], undated: UndatedRuns, *, is_alone: bool) -> str:
    """Make up a build's name from its time, or else from a digest, and from its code."""
    first = results[0]
    if first.start_time != undated.time:
        when = f"{first.start_time.astimezone(UTC):%Y%m%dT%H%M%S.%f}".removesuffix(".000000")
    elif is_alone:
        when = undated.name
    else:  # by its own rows, so that it keeps its name as the file grows
        when = digest(*(each.source.encode() for each in results))[: len(undated.name)]
    return "-".join([when, *code_names(first)])


def code_names(result: Result) -> list[str]:
    """The words for a result's code in the name of a run."""
    code = (side_branch(result.branch), result.release, result.dut_version)
    return list(filter(None, (*dict.fromkeys(code), (result.commit or "")[:COMMIT_DIGITS])))
