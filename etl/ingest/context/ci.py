"""What a CI service's variables say about the build that is running."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from benchlake.etl.ingest.context.ci_services import SERVICES
from benchlake.etl.ingest.context.labels import overrides_branch
from benchlake.models.history.streams import MAIN_BRANCHES, side_branch
from benchlake.models.records import Result
from benchlake.models.redaction.addresses import without_credentials
from benchlake.models.times import is_in_future, parse_time

# Such as `git@host:group/project.git`.
_SCP_ADDRESS = re.compile(r"[^/@]+@([^/:]+):(.+)")
_REF_PREFIX = re.compile(r"^(?:refs/heads/|(?:refs/)?remotes/[^/]+/|origin/|refs/)")


class CiBuild(NamedTuple):
    """The running build, in the same terms for every CI service. What is unknown is None."""

    job: str | None = None
    build: str | None = None
    commit: str | None = None
    branch: str | None = None
    """Has a main branch's name only if the build is of the default branch."""
    repository: str | None = None
    pull_request: str | None = None
    commit_time: datetime | None = None
    default_name: str | None = None
    """The real name of the default branch, if this build is of it."""

    def supply(self, result: Result, *, is_history: bool, has_branch_option: bool) -> None:
        """Fill in what the result lacks. A history's rows are of other builds than this one."""
        result.repository = result.repository or self.repository
        if not is_history:
            result.commit = result.commit or self.commit
            if self.commit and result.commit == self.commit:
                result.commit_time = result.commit_time or self.commit_time
        if not self.branch or has_branch_option:
            return
        # Tools see a detached head in CI, a fork's own main, or the default branch under its real name.
        is_doubtful = overrides_branch(self.branch, result.branch)
        is_of_this_build = not is_history and (side_branch(self.branch) or result.branch == self.default_name)
        if is_doubtful or is_of_this_build:
            result.branch = self.branch
            result.pull_request = self.pull_request


NO_CI = CiBuild()


def read_ci(environment: Mapping[str, str]) -> CiBuild:
    """The build that these environment variables describe, or NO_CI outside a known service."""
    read = next((each for marker, each in SERVICES.items() if environment.get(marker)), None)
    if read is None:
        return NO_CI

    def first_set(names: str) -> str:
        return next(filter(None, map(environment.get, names.split())), "")

    reported = read(first_set)
    name = _REF_PREFIX.sub("", reported.branch)
    branch = f"tags/{reported.tag}" if reported.tag else _branch(name, reported.request, reported.default_branch)
    return CiBuild(
        job=reported.job or None,
        build=reported.build or None,
        commit=reported.commit or None,
        branch=branch,
        repository=_web_address(reported.repository),
        pull_request=reported.request or None,
        commit_time=_commit_time(reported.commit_time),
        default_name=name if name and name == reported.default_branch else None,
    )


def _branch(name: str, request: str, default: str) -> str | None:
    """The name to store for a branch, such that only the default branch has a main branch's name."""
    if request:  # a fork's branch may well be called main
        return name if name and name not in (*MAIN_BRANCHES, default) else f"pull/{request}"
    if default and name == default and name not in MAIN_BRANCHES:
        return MAIN_BRANCHES[0]
    if default and name != default and name in MAIN_BRANCHES:
        return f"heads/{name}"
    return name or None


def _commit_time(text: str) -> datetime | None:
    """The time in a text, or None if it is unreadable or lies in the future."""
    with suppress(ValueError):
        time = parse_time(text)
        return None if is_in_future(time) else time
    return None


def _web_address(remote: str) -> str | None:
    """The web page of a repository, from its clone address and without the credentials that this may hold."""
    remote = without_credentials(remote)
    if scp := _SCP_ADDRESS.fullmatch(remote):
        remote = f"ssh://{scp[1]}/{scp[2]}"
    with suppress(ValueError):
        if (parts := urlsplit(remote)).hostname:
            is_web = parts.scheme in ("http", "https")
            root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if is_web else f"https://{parts.hostname}"
            return root + parts.path.rstrip("/").removesuffix(".git")
    return None
