"""The variables of each CI service, as its documentation defines them."""

import json
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchlake.models.history.streams import MAIN_BRANCHES

_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
# First parts of GIT_BRANCH that are not a remote's name. A job may also set it itself, to a ref or a bare branch.
_NOT_REMOTES = ("refs/", "remotes/", "feature/", "fix/", "bugfix/", "hotfix/", "release/", "stable/")
_PULL_REF = re.compile(r"refs/pull/(\d+)/.*")

Lookup = Callable[[str], str]
"""Gives the first value that is set among variables whose names are separated by spaces, or an empty text."""


class ReportedBuild(NamedTuple):
    """What a service says, in its own spelling. Empty texts are unknown."""

    job: str
    build: str
    commit: str
    branch: str
    repository: str
    request: str = ""
    tag: str = ""
    default_branch: str = ""
    commit_time: str = ""


def _github(get: Lookup) -> ReportedBuild:
    event = _github_event(get("GITHUB_EVENT_PATH"))
    run = get("GITHUB_RUN_NUMBER GITHUB_RUN_ID")
    attempt = get("GITHUB_RUN_ATTEMPT")
    repository = get("GITHUB_REPOSITORY")
    pull_ref = _PULL_REF.fullmatch(get("GITHUB_REF"))
    reported = ReportedBuild(
        # Runs are numbered by workflow, so two workflows must not share a job.
        job="/".join(filter(None, (get("GITHUB_WORKFLOW"), get("GITHUB_JOB")))),
        build=f"{run}.{attempt}" if run and attempt not in ("", "1") else run,
        commit=get("GITHUB_SHA"),
        branch=get("GITHUB_HEAD_REF GITHUB_REF GITHUB_REF_NAME"),
        repository=repository and f"{get('GITHUB_SERVER_URL') or 'https://github.com'}/{repository}",
        request=pull_ref[1] if pull_ref else event("pull_request.number") or get("GITHUB_HEAD_REF"),
        tag=get("GITHUB_REF_NAME") if get("GITHUB_REF_TYPE") == "tag" else "",
        default_branch=event("repository.default_branch"),
        commit_time=event("head_commit.timestamp") if event("head_commit.id") == get("GITHUB_SHA") else "",
    )
    # For the events below, GITHUB_SHA and GITHUB_REF are the default branch's, whatever was measured.
    name = get("GITHUB_EVENT_NAME")
    if name == "workflow_run":
        return _github_workflow_run(reported, event)
    if name in ("pull_request", "pull_request_target") and event("pull_request.merged") == "True":
        merged = event("pull_request.merge_commit_sha") or reported.commit
        return reported._replace(commit=merged, branch=event("pull_request.base.ref"), request="")
    if name == "pull_request_target":
        branch = get("GITHUB_HEAD_REF") or event("pull_request.head.ref")
        return reported._replace(
            commit=event("pull_request.head.sha"), branch=branch, request=reported.request or "unknown"
        )
    if name == "issue_comment" and event("issue.pull_request"):
        return reported._replace(commit="", branch="", request=event("issue.number"))
    return reported


def _github_workflow_run(reported: ReportedBuild, event: Lookup) -> ReportedBuild:
    """The build of a `workflow_run` event: what was measured is the run that set this workflow off."""
    commit = event("workflow_run.head_sha")
    branch = event("workflow_run.head_branch")
    head = event("workflow_run.head_repository.full_name")
    is_fork = head and head != (event("repository.full_name") or event("workflow_run.repository.full_name") or head)
    request = ""
    if event("workflow_run.event").startswith("pull_request") or is_fork or not branch:
        # A fork's pull requests are not listed.
        request = event("workflow_run.pull_requests.0.number") or commit[:10] or "unknown"
    time = event("workflow_run.head_commit.timestamp")
    return reported._replace(commit=commit, branch=branch, request=request, commit_time=time)


def _github_event(path: str) -> Lookup:
    """A function that looks up the event's values by paths such as `repository.default_branch`.

    Each kind of event has only some of them, and the others are empty.
    """
    payload = None
    with suppress(OSError, ValueError):
        payload = json.loads(Path(path).read_bytes())

    def value(names: str) -> str:
        found: Any = payload
        with suppress(LookupError, TypeError):
            for name in names.split("."):
                found = found[int(name) if name.isdigit() else name]
            return "" if found is None else str(found)
        return ""

    return value


def _gitlab(get: Lookup) -> ReportedBuild:
    return ReportedBuild(
        job=get("CI_JOB_NAME"),
        build=get("CI_PIPELINE_ID CI_JOB_ID"),
        commit=get("CI_COMMIT_SHA"),
        branch=get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME CI_COMMIT_BRANCH CI_COMMIT_REF_NAME"),
        repository=get("CI_PROJECT_URL"),
        request=get("CI_MERGE_REQUEST_IID CI_EXTERNAL_PULL_REQUEST_IID"),
        tag=get("CI_COMMIT_TAG"),
        default_branch=get("CI_DEFAULT_BRANCH"),
        commit_time=get("CI_COMMIT_TIMESTAMP"),
    )


def _jenkins(get: Lookup) -> ReportedBuild:
    # Each branch of a multibranch project is a job of its own, and counts its builds from 1.
    branch = get("BRANCH_NAME")
    job = get("JOB_NAME")
    number = get("BUILD_NUMBER")
    project, _, leaf = job.rpartition("/")
    is_multibranch = bool(project and branch) and leaf == branch.replace("/", "%2F")
    is_main = branch in MAIN_BRANCHES or get("BRANCH_IS_PRIMARY") == "true"
    reported = ReportedBuild(
        job=project if is_multibranch else job,
        build=f"{branch}-{number}" if is_multibranch and number and not is_main else number,
        commit=get("GIT_COMMIT"),
        branch=get("CHANGE_BRANCH ghprbSourceBranch BRANCH_NAME") or _without_remote(get("GIT_BRANCH")),
        repository=get("GIT_URL"),
        request=get("CHANGE_ID ghprbPullId gitlabMergeRequestIid"),
        tag=get("TAG_NAME"),
        default_branch=branch if is_main else "",
    )
    # The Gerrit Trigger plugin names the change for a merged one too, and the branch is always the change's target.
    event = get("GERRIT_EVENT_TYPE")
    change = get("GERRIT_CHANGE_NUMBER")
    if event in ("change-merged", "ref-updated"):
        target = get("GERRIT_BRANCH GERRIT_REFNAME") or reported.branch
        return reported._replace(commit=reported.commit or get("GERRIT_NEWREV GERRIT_PATCHSET_REVISION"), branch=target)
    if change:
        return reported._replace(commit=reported.commit or get("GERRIT_PATCHSET_REVISION"), branch="", request=change)
    return reported


def _without_remote(name: str) -> str:
    """The branch in the Git plugin's GIT_BRANCH, which begins with the remote's name, whatever that is."""
    return name if name.startswith(_NOT_REMOTES) else name.partition("/")[2] or name


def _buildkite(get: Lookup) -> ReportedBuild:
    commit = get("BUILDKITE_COMMIT")
    request = get("BUILDKITE_PULL_REQUEST")
    return ReportedBuild(
        job=get("BUILDKITE_PIPELINE_SLUG"),
        build=get("BUILDKITE_BUILD_NUMBER"),
        # It may be a name such as HEAD.
        commit=commit if _HASH.fullmatch(commit) else _checked_out_commit(get("BUILDKITE_BUILD_CHECKOUT_PATH")),
        branch=get("BUILDKITE_BRANCH"),
        repository=get("BUILDKITE_REPO"),
        request="" if request == "false" else request,
        tag=get("BUILDKITE_TAG"),
        default_branch=get("BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
    )


def _checked_out_commit(folder: str) -> str:
    """The commit of the checkout in a folder, or an empty text."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True).stdout.strip()
    return ""


def _circleci(get: Lookup) -> ReportedBuild:
    return ReportedBuild(
        job=get("CIRCLE_JOB"),
        build=get("CIRCLE_BUILD_NUM"),
        commit=get("CIRCLE_SHA1"),
        branch=get("CIRCLE_BRANCH"),
        repository=get("CIRCLE_REPOSITORY_URL"),
        request=get("CIRCLE_PR_NUMBER"),
        tag=get("CIRCLE_TAG"),
    )


def _azure(get: Lookup) -> ReportedBuild:
    return ReportedBuild(
        job=get("BUILD_DEFINITIONNAME"),
        build=get("BUILD_BUILDID"),
        commit=get("BUILD_SOURCEVERSION"),
        branch=get("SYSTEM_PULLREQUEST_SOURCEBRANCH BUILD_SOURCEBRANCH"),
        repository=get("BUILD_REPOSITORY_URI"),
        request=get("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER SYSTEM_PULLREQUEST_PULLREQUESTID"),
    )


# Each service's reader, by a variable that only this service sets.
SERVICES = {
    "GITHUB_ACTIONS": _github,
    "GITLAB_CI": _gitlab,
    "JENKINS_URL": _jenkins,
    "BUILDKITE": _buildkite,
    "CIRCLECI": _circleci,
    "TF_BUILD": _azure,
}
