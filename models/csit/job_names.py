"""What a job's name says, which stream its results join, and where CSIT keeps its logs."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote


class JobName(NamedTuple):
    """The parts of a CSIT job's name. Other names have none."""

    kind: str | None = None
    release: str | None = None
    testbed: str | None = None
    branch: str | None = None
    dut: str | None = None


class Stream(NamedTuple):
    """Runs that are comparable over time. Changes are looked for only in trending streams."""

    name: str
    trending: bool


_DUT = r"(?P<dut>[a-z0-9_]+)"
_BRANCH = r"(?P<branch>master|(?P<release>[0-9]{4})(?:_lts)?)"
_PLACE = r"(?P<place>[^-]+-.+?)"
_SHAPES = [
    re.compile(shape)
    for shape in (
        rf"csit-{_DUT}-perf-[a-z0-9_]+-(?P<kind>daily|weekly)-{_BRANCH}-{_PLACE}",
        rf"csit-{_DUT}-(?:perf|device)-report-(?P<kind>iterative|coverage)-{_BRANCH}-{_PLACE}",
        rf"csit-{_DUT}-(?:perf-)?(?P<kind>verify|bisect)-(?:{_BRANCH}-)?{_PLACE}",
        rf"{_DUT}-csit-(?P<kind>verify|bisect)-(?:perf-|device-)?{_BRANCH}-{_PLACE}",
        rf"csit-{_DUT}-(?P<kind>device)-{_BRANCH}-{_PLACE}(?:-weekly|-semiweekly)?",
    )
]
_TOPOLOGY = re.compile(r"[0-9]+n[a-z]?")

MAIN_BRANCHES = ("main", "master", "trunk")
# Git allows no colon in a branch's name, so a release cannot share a stream with a branch.
RELEASE_MARK = "release:"
_CSIT_STREAM = re.compile(r"trending|verify|rls[0-9]+", re.IGNORECASE)
_SEPARATORS = str.maketrans({"%": "%25", "@": "%40", "/": "%2F"})
_SLASH_BEFORE_SIDE = re.compile(r"/(?=(?:parent|current|earliest|latest|middle)$)")

# Jenkins counted each job's builds from 1; the run ids of GitHub Actions have eleven digits.
_JENKINS_BUILD = re.compile(r"[0-9]{1,7}")
_GITHUB_RUN = re.compile(r"[0-9]{8,}")


@lru_cache(maxsize=4096)
def parse_job(job: str) -> JobName:
    """Split one of CSIT's job names; any other name gives all None."""
    for shape in _SHAPES:
        if (match := shape.fullmatch(job)) and (testbed := _testbed_in(match["place"].split("-"))):
            return JobName(match["kind"], match["release"], testbed, match["branch"], match["dut"])
    return JobName()


def _testbed_in(tokens: list[str]) -> str | None:
    """A third party's testbed follows a lone `x`; CSIT's own open with their topology, such as `3na`."""
    if "x" in tokens[:-1]:
        return "-".join(tokens[tokens.index("x") + 1 :])
    for index, token in enumerate(tokens[:-1]):
        if _TOPOLOGY.fullmatch(token):
            return "-".join(tokens[index:])
    return None


def stream_of(job: str, branch: str | None, side: str | None, release: str | None = None) -> Stream:
    """The stream of a result. `side` names its tree in a per-patch or bisect build."""
    stream = _stream_of_job(job, branch, release)
    return Stream(f"{stream.name}/{side}", trending=False) if side else stream


def branch_stream(job: str, branch: str) -> Stream:
    """The stream of a branch that is not the job's trunk."""
    name = _SLASH_BEFORE_SIDE.sub("%2F", branch.replace("%", "%25"))
    return Stream(f"{job.translate(_SEPARATORS)}@{name}", trending=False)


def _stream_of_job(job: str, branch: str | None, release: str | None) -> Stream:
    parsed = parse_job(job)
    if parsed.kind in ("verify", "bisect"):
        return Stream("verify", trending=False)
    if parsed.release:
        return Stream(f"rls{parsed.release}", trending=False)
    if release:
        return branch_stream(job, f"{RELEASE_MARK}{release}")
    if branch and branch not in MAIN_BRANCHES:
        return branch_stream(job, branch)
    if parsed.kind in ("daily", "weekly"):
        return Stream("trending", trending=True)
    name = job.translate(_SEPARATORS)
    # No other stream ends in "@main", so a job that is named like one of CSIT's streams stays apart.
    return Stream(f"{name}@main" if _CSIT_STREAM.fullmatch(name) else name, trending=True)


def side_branch(branch: str | None) -> str | None:
    """The branch, unless it has a main branch's name."""
    return None if branch in MAIN_BRANCHES else branch


def branch_build(build: str, branch: str | None) -> str:
    """The name of a branch's build, where another branch has a build of the same number."""
    return f"{side_branch(branch) or MAIN_BRANCHES[0]}-{build}"


def build_number(build: str, branch: str | None) -> str:
    """The name that a build had before `branch_build`."""
    return build.removeprefix(branch_build("", branch)) or build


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
