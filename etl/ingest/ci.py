"""What a CI service's variables say about the build that is running."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from models.job_names import MAIN_BRANCHES

_SCP_ADDRESS = re.compile(r"[^/@]+@([^/:]+):(.+)")
_BRANCH_PREFIX = re.compile(r"^(?:refs/heads/|refs/remotes/origin/|origin/|refs/)")


class CiBuild(NamedTuple):
    job: str | None = None
    build: str | None = None
    commit: str | None = None
    branch: str | None = None
    """Has a main branch's name only if the build is of the default branch."""
    repository: str | None = None


NO_CI = CiBuild()


class _Service(NamedTuple):
    """Names of variables. Of several, the first that is set counts."""

    job: str
    build: str
    commit: str
    branch: str
    repository: str
    request: str
    """The number of the pull request."""
    tag: str
    default_branch: str = ""


# By a variable that only this service sets. Names in lower case are those of `_derived`.
_SERVICES = {
    "GITHUB_ACTIONS": _Service(
        *("github_job", "github_build", "GITHUB_SHA", "GITHUB_HEAD_REF GITHUB_REF GITHUB_REF_NAME"),
        *("github_repository", "github_request", "github_tag", "github_default_branch"),
    ),
    "GITLAB_CI": _Service(
        *("CI_JOB_NAME", "CI_PIPELINE_ID CI_JOB_ID", "CI_COMMIT_SHA"),
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME CI_COMMIT_BRANCH CI_COMMIT_REF_NAME",
        *("CI_PROJECT_URL", "CI_MERGE_REQUEST_IID CI_EXTERNAL_PULL_REQUEST_IID", "CI_COMMIT_TAG", "CI_DEFAULT_BRANCH"),
    ),
    "JENKINS_URL": _Service(
        *("jenkins_job", "jenkins_build", "GIT_COMMIT", "CHANGE_BRANCH ghprbSourceBranch BRANCH_NAME GIT_BRANCH"),
        *("GIT_URL", "CHANGE_ID ghprbPullId GERRIT_CHANGE_NUMBER", "TAG_NAME", "jenkins_default_branch"),
    ),
    "BUILDKITE": _Service(
        *("BUILDKITE_PIPELINE_SLUG", "BUILDKITE_BUILD_NUMBER", "BUILDKITE_COMMIT", "BUILDKITE_BRANCH"),
        *("BUILDKITE_REPO", "BUILDKITE_PULL_REQUEST", "BUILDKITE_TAG", "BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
    ),
    "CIRCLECI": _Service(
        *("CIRCLE_JOB", "CIRCLE_BUILD_NUM", "CIRCLE_SHA1", "CIRCLE_BRANCH"),
        *("CIRCLE_REPOSITORY_URL", "CIRCLE_PR_NUMBER", "CIRCLE_TAG"),
    ),
    "TF_BUILD": _Service(
        *("BUILD_DEFINITIONNAME", "BUILD_BUILDID", "BUILD_SOURCEVERSION"),
        *("SYSTEM_PULLREQUEST_SOURCEBRANCH BUILD_SOURCEBRANCH", "BUILD_REPOSITORY_URI"),
        *("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER SYSTEM_PULLREQUEST_PULLREQUESTID", ""),
    ),
}


def read_ci(environment: Mapping[str, str]) -> CiBuild:
    service = next((each for marker, each in _SERVICES.items() if environment.get(marker)), None)
    if service is None:
        return NO_CI
    variables = {**environment, **_derived(lambda name: environment.get(name, ""))}
    job, build, commit, branch, repository, request, tag, default = (
        next(filter(None, map(variables.get, names.split())), None) for names in service
    )
    request = None if request == "false" else request  # Buildkite's word for none
    branch = f"tags/{tag}" if tag else _branch(_BRANCH_PREFIX.sub("", branch or ""), request, default)
    return CiBuild(job, build, commit, branch, _web_address(repository or ""))


def _branch(name: str, request: str | None, default: str | None) -> str | None:
    if request:  # a fork's branch may well be called main
        return name if name and name not in (*MAIN_BRANCHES, default) else f"pull/{request}"
    if name == default and name not in MAIN_BRANCHES:
        return MAIN_BRANCHES[0]
    if default and name != default and name in MAIN_BRANCHES:
        return f"heads/{name}"
    return name or None


def _derived(get: Callable[[str], str]) -> dict[str, str]:
    run, attempt = get("GITHUB_RUN_NUMBER") or get("GITHUB_RUN_ID"), get("GITHUB_RUN_ATTEMPT")
    request = re.fullmatch(r"refs/pull/(\d+)/.*", get("GITHUB_REF"))
    server, repository = get("GITHUB_SERVER_URL") or "https://github.com", get("GITHUB_REPOSITORY")
    # Each branch of a multibranch project is a job of its own in Jenkins, and counts its builds from 1.
    branch, job, number = get("BRANCH_NAME"), get("JOB_NAME"), get("BUILD_NUMBER")
    project, _, leaf = job.rpartition("/")
    is_multibranch = bool(project and branch) and leaf == branch.replace("/", "%2F")
    is_main = branch in MAIN_BRANCHES or get("BRANCH_IS_PRIMARY") == "true"
    return {
        # Runs are numbered by workflow, so two workflows must not share a job.
        "github_job": "/".join(filter(None, (get("GITHUB_WORKFLOW"), get("GITHUB_JOB")))),
        "github_build": f"{run}.{attempt}" if run and attempt not in ("", "1") else run,
        "github_repository": repository and f"{server}/{repository}",
        "github_request": request[1] if request else get("GITHUB_HEAD_REF"),
        "github_tag": get("GITHUB_REF_NAME") if get("GITHUB_REF_TYPE") == "tag" else "",
        "github_default_branch": _default_branch(get("GITHUB_EVENT_PATH")),
        "jenkins_job": project if is_multibranch else job,
        "jenkins_build": f"{branch}-{number}" if is_multibranch and number and not is_main else number,
        "jenkins_default_branch": branch if is_main else "",
    }


def _default_branch(event_path: str) -> str:
    with suppress(OSError, ValueError, LookupError, TypeError):  # not every event describes the repository
        return str(json.loads(Path(event_path).read_bytes())["repository"]["default_branch"])
    return ""


def _web_address(remote: str) -> str | None:
    """Without the credentials that a clone address may hold."""
    if scp := _SCP_ADDRESS.fullmatch(remote):
        remote = f"ssh://{scp[1]}/{scp[2]}"
    with suppress(ValueError):
        if (parts := urlsplit(remote)).hostname:
            is_web = parts.scheme in ("http", "https")
            root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if is_web else f"https://{parts.hostname}"
            return root + parts.path.rstrip("/").removesuffix(".git")
    return None
