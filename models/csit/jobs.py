"""CSIT's jobs: what their names say, which streams they share, and where their logs are kept."""

import re
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

TRENDING_STREAM = "trending"
SCHEDULED_GAPS = {"daily": timedelta(days=1), "weekly": timedelta(weeks=1)}
"""The time between two runs, for the kinds of job that run on a schedule."""


class JobName(NamedTuple):
    """The parts of a CSIT job's name. Other names have none."""

    kind: str | None = None
    release: str | None = None
    testbed: str | None = None
    branch: str | None = None
    dut: str | None = None


_DUT = r"(?P<dut>[a-z0-9_]+)"
_BRANCH = r"(?P<branch>master|(?P<release>[0-9]{4})(?:_lts)?)"
# The testbed, perhaps after an operating system and an architecture: `ubuntu2404-x86_64-2n-spr`.
_PLACE = r"(?P<place>[^-]+-.+?)"
_NAME_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"csit-{_DUT}-perf-[a-z0-9_]+-(?P<kind>daily|weekly)-{_BRANCH}-{_PLACE}",
        rf"csit-{_DUT}-(?:perf|device)-report-(?P<kind>iterative|coverage)-{_BRANCH}-{_PLACE}",
        rf"csit-{_DUT}-(?:perf-)?(?P<kind>verify|bisect)-(?:{_BRANCH}-)?{_PLACE}",
        rf"{_DUT}-csit-(?P<kind>verify|bisect)-(?:perf-|device-)?{_BRANCH}-{_PLACE}",
        rf"csit-{_DUT}-(?P<kind>device)-{_BRANCH}-{_PLACE}(?:-weekly|-semiweekly)?",
    )
]
_TOPOLOGY = re.compile(r"[0-9]+n[a-z]?")
_SHARED_STREAM_NAME = re.compile(r"trending|verify|rls[0-9]+", re.IGNORECASE)
# Jenkins counted each job's builds from 1; the run ids of GitHub Actions have eleven digits.
_JENKINS_BUILD = re.compile(r"[0-9]{1,7}")
_GITHUB_RUN = re.compile(r"[0-9]{8,}")


@lru_cache(maxsize=4096)
def parse_job(job: str) -> JobName:
    """Split one of CSIT's job names; any other name gives all None."""
    for pattern in _NAME_PATTERNS:
        if (match := pattern.fullmatch(job)) and (testbed := _testbed_in(match["place"].split("-"))):
            return JobName(match["kind"], match["release"], testbed, match["branch"], match["dut"])
    return JobName()


def _testbed_in(tokens: list[str]) -> str | None:
    """The testbed at the end of a job's name, or None.

    A third party's testbed follows a lone `x`. CSIT's own start with their topology, such as `3na`.
    """
    if "x" in tokens[:-1]:
        return "-".join(tokens[tokens.index("x") + 1 :])
    for index, token in enumerate(tokens[:-1]):
        if _TOPOLOGY.fullmatch(token):
            return "-".join(tokens[index:])
    return None


def shared_stream_name(job: str) -> str | None:
    """The stream that a CSIT job shares with the others of its kind or release. None for any other job."""
    parsed = parse_job(job)
    if parsed.kind in ("verify", "bisect"):
        return "verify"
    if parsed.release:
        return f"rls{parsed.release}"
    return TRENDING_STREAM if parsed.kind in SCHEDULED_GAPS else None


def is_shared_stream_name(name: str) -> bool:
    """True if `shared_stream_name` could return this name, in any letter case."""
    return _SHARED_STREAM_NAME.fullmatch(name) is not None


def run_url(job: str, build: str) -> str | None:
    """The page of a CSIT run on Jenkins or GitHub Actions."""
    if parse_job(job).kind is None:
        return None
    if _JENKINS_BUILD.fullmatch(build):
        return f"https://jenkins.fd.io/job/{quote(job, safe='')}/{build}"
    if _GITHUB_RUN.fullmatch(build):
        return f"https://github.com/FDio/csit/actions/runs/{build}"
    return None


def logs_url(job: str, build: str) -> str | None:
    """The archived logs of a CSIT run."""
    if run_url(job, build) is None:
        return None
    return f"https://logs.fd.io/vex-yul-rot-jenkins-1/{quote(job, safe='')}/{build}"
