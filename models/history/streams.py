"""Which stream a result joins, and how the builds of different branches are named.

A stream is a job on a branch. CSIT's jobs are the exception: many of them share one stream.
"""

import re
from typing import NamedTuple

from benchlake.models.csit import jobs as csit_jobs

MAIN_BRANCHES = ("main", "master", "trunk")
# Git allows no colon in a branch's name, so a release cannot share a stream with a branch.
RELEASE_MARK = "release:"

BRANCH_BUILD_NUMBER = r"-([0-9]+)$"
"""Captures the number in a name that `branch_build` may have made."""
BRANCH_BUILD_NAME = r"[^0-9].*-[0-9]+$"
"""Matches such a name, unless it starts with a digit, as `7-2` does."""
# A stream is named `job@branch/side`. Escaping keeps a job or branch with those characters from passing for another.
_JOB_ESCAPES = str.maketrans({"%": "%25", "@": "%40", "/": "%2F"})
_SLASH_BEFORE_SIDE = re.compile(r"/(?=(?:parent|current|earliest|latest|middle)$)")


class Stream(NamedTuple):
    """Runs that are comparable over time. Changes are looked for only in trending streams."""

    name: str
    trending: bool


def stream_of(job: str, branch: str | None, side: str | None, release: str | None = None) -> Stream:
    """The stream of a result. `side` names its tree in a per-patch or bisect build."""
    stream = _stream_of_job(job, branch, release)
    return Stream(f"{stream.name}/{side}", trending=False) if side else stream


def branch_stream(job: str, branch: str) -> Stream:
    """The stream of a branch that is not the job's trunk."""
    escaped_branch = _SLASH_BEFORE_SIDE.sub("%2F", branch.replace("%", "%25"))
    return Stream(f"{job.translate(_JOB_ESCAPES)}@{escaped_branch}", trending=False)


def _stream_of_job(job: str, branch: str | None, release: str | None) -> Stream:
    shared = csit_jobs.shared_stream_name(job)
    if shared and shared != csit_jobs.TRENDING_STREAM:
        return Stream(shared, trending=False)
    # A release or a side branch stays out of every trend, including one that several jobs share.
    if release:
        return branch_stream(job, f"{RELEASE_MARK}{release}")
    if branch and branch not in MAIN_BRANCHES:
        return branch_stream(job, branch)
    if shared:
        return Stream(shared, trending=True)
    name = job.translate(_JOB_ESCAPES)
    # No other stream ends in "@main", so a job that is named like a shared stream stays apart from it.
    return Stream(f"{name}@main" if csit_jobs.is_shared_stream_name(name) else name, trending=True)


def side_branch(branch: str | None) -> str | None:
    """The branch, or None if it has the name of a main branch."""
    return None if branch in MAIN_BRANCHES else branch


def branch_build(build: str, branch: str | None) -> str:
    """The name for a branch's build when another branch has a build of the same number, such as `topic-7`."""
    return f"{side_branch(branch) or MAIN_BRANCHES[0]}-{build}"


def build_number(build: str, branch: str | None) -> str:
    """Undo `branch_build`: `topic-7` gives `7`. Any other name stays as it is."""
    return build.removeprefix(branch_build("", branch)) or build
