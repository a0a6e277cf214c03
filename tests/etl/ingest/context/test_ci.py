"""What each CI service's variables mean."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from benchlake.etl.ingest.context.ci import read_ci
from tests.plain_files import stored, write
from tests.raw_files import ingest

GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_WORKFLOW": "CI", "GITHUB_JOB": "bench", "GITHUB_RUN_NUMBER": "5"}
GITLAB = {"GITLAB_CI": "true", "CI_JOB_NAME": "bench", "CI_PIPELINE_ID": "5", "CI_DEFAULT_BRANCH": "develop"}
JENKINS = {"JENKINS_URL": "x", "BUILD_NUMBER": "5"}
GERRIT = JENKINS | {"JOB_NAME": "a", "GERRIT_CHANGE_NUMBER": "41", "GERRIT_BRANCH": "master"}
BUILDKITE = {"BUILDKITE": "true", "BUILDKITE_PIPELINE_SLUG": "bench", "BUILDKITE_BUILD_NUMBER": "5"}
CIRCLECI = {"CIRCLECI": "true", "CIRCLE_JOB": "bench", "CIRCLE_BUILD_NUM": "5"}
AZURE = {"TF_BUILD": "True", "BUILD_DEFINITIONNAME": "bench", "BUILD_BUILDID": "5"}
MADE = "2026-03-01T10:00:00Z"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"BUILD_NUMBER": "5"}, (None, None, None)),
        (GITHUB | {"GITHUB_REF": "refs/heads/main", "GITHUB_RUN_ATTEMPT": "2"}, ("CI/bench", "5.2", "main")),
        (GITHUB | {"GITHUB_REF": "refs/pull/9/merge", "GITHUB_HEAD_REF": "main"}, ("CI/bench", "5", "pull/9")),
        (GITHUB | {"GITHUB_REF": "refs/tags/main"}, ("CI/bench", "5", "tags/main")),
        (GITLAB | {"CI_COMMIT_BRANCH": "develop"}, ("bench", "5", "main")),
        (GITLAB | {"CI_COMMIT_BRANCH": "master"}, ("bench", "5", "heads/master")),
        (GITLAB | {"CI_MERGE_REQUEST_IID": "2", "CI_COMMIT_REF_NAME": "fix"}, ("bench", "5", "fix")),
        (JENKINS | {"JOB_NAME": "a/fix%2Fb", "BRANCH_NAME": "fix/b"}, ("a", "fix/b-5", "fix/b")),
        (GERRIT | {"GERRIT_EVENT_TYPE": "change-merged"}, ("a", "5", "master")),
        (GERRIT | {"GERRIT_EVENT_TYPE": "change-merged", "GERRIT_BRANCH": "stable/2606"}, ("a", "5", "stable/2606")),
        (GERRIT | {"GERRIT_EVENT_TYPE": "patchset-created", "GIT_BRANCH": "origin/master"}, ("a", "5", "pull/41")),
        (GERRIT | {"GERRIT_EVENT_TYPE": "comment-added", "GIT_BRANCH": "origin/develop"}, ("a", "5", "pull/41")),
        (JENKINS | {"GERRIT_EVENT_TYPE": "ref-updated", "GERRIT_REFNAME": "refs/heads/main"}, (None, "5", "main")),
        (BUILDKITE | {"BUILDKITE_BRANCH": "main", "BUILDKITE_PULL_REQUEST": "false"}, ("bench", "5", "main")),
        (BUILDKITE | {"BUILDKITE_BRANCH": "main", "BUILDKITE_PULL_REQUEST": "9"}, ("bench", "5", "pull/9")),
        (CIRCLECI | {"CIRCLE_BRANCH": "fix"}, ("bench", "5", "fix")),
        (CIRCLECI | {"CIRCLE_TAG": "v1"}, ("bench", "5", "tags/v1")),
        (AZURE | {"BUILD_SOURCEBRANCH": "refs/heads/main"}, ("bench", "5", "main")),
        (
            AZURE | {"SYSTEM_PULLREQUEST_SOURCEBRANCH": "refs/heads/main", "SYSTEM_PULLREQUEST_PULLREQUESTID": "9"},
            ("bench", "5", "pull/9"),
        ),
    ],
)
def test_job_build_and_branch(variables, expected):
    found = read_ci(variables)
    assert (found.job, found.build, found.branch) == expected


@pytest.mark.parametrize(
    ("stated", "branch"),
    [
        *((name, "master") for name in ("origin/master", "upstream/master", "refs/remotes/gerrit/master", "master")),
        ("upstream/team/master", "team/master"),
        ("feature/master", "feature/master"),
    ],
)
def test_jenkins_names_the_remote(stated, branch):
    assert read_ci(JENKINS | {"GIT_BRANCH": stated}).branch == branch


def triggered_by(event, branch, repository="a/b", **fields):
    run = {"event": event, "head_branch": branch, "head_sha": "feed", "head_repository": {"full_name": repository}}
    return {"workflow_run": run | {"pull_requests": []} | fields}


def request(**fields):
    return {"pull_request": {"number": 9, "head": {"sha": "feed", "ref": "main"}, "base": {"ref": "main"}} | fields}


@pytest.mark.parametrize(
    ("name", "event", "expected"),
    [
        ("push", {}, ("ba5e", "main")),
        ("workflow_run", triggered_by("push", "main"), ("feed", "main")),
        ("workflow_run", triggered_by("push", "topic"), ("feed", "topic")),
        ("workflow_run", triggered_by("pull_request", "topic"), ("feed", "topic")),
        ("workflow_run", triggered_by("pull_request", "main", pull_requests=[{"number": 9}]), ("feed", "pull/9")),
        ("workflow_run", triggered_by("pull_request", "main", "fork/b"), ("feed", "pull/feed")),
        ("workflow_run", {}, (None, "pull/unknown")),
        ("pull_request_target", request(), ("feed", "pull/9")),
        ("pull_request_target", request(merged=True, merge_commit_sha="d00d"), ("d00d", "main")),
        ("pull_request", request(merged=True, merge_commit_sha="d00d"), ("d00d", "main")),
        ("issue_comment", {"issue": {"number": 9, "pull_request": {"url": "x"}}}, (None, "pull/9")),
    ],
)
def test_github_events(tmp_path, name, event, expected):
    path = tmp_path / "event.json"
    path.write_text(json.dumps(event | {"repository": {"default_branch": "main", "full_name": "a/b"}}))
    variables = {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(path), "GITHUB_SHA": "ba5e"}
    found = read_ci(GITHUB | variables | {"GITHUB_REF": "refs/heads/main"})
    assert (found.commit, found.branch) == expected


def test_buildkites_head_is_the_commit_that_was_checked_out(tmp_path):
    variables = {"BUILDKITE": "true", "BUILDKITE_COMMIT": "HEAD"}
    assert read_ci(variables).commit is None
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "--message", "First"], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert read_ci(variables | {"BUILDKITE_BUILD_CHECKOUT_PATH": str(tmp_path)}).commit == head


@pytest.mark.parametrize(
    "remote", ["https://me:secret@example.org/a/b.git", "https://me:se#cret@example.org/a/b", "git@example.org:a/b.git"]
)
def test_a_repository_loses_its_credentials(remote):
    assert read_ci(JENKINS | {"GIT_URL": remote}).repository == "https://example.org/a/b"


@pytest.mark.parametrize(("stated", "expected"), [(None, "main"), ("develop", "main"), ("feature", "feature")])
def test_a_file_of_another_branch_stays_out_of_the_default_one(tmp_path, lake, stated, expected):
    ci = read_ci(GITLAB | {"CI_COMMIT_BRANCH": "develop", "CI_COMMIT_SHA": "feed", "CI_COMMIT_TIMESTAMP": MADE})
    ingest(lake, write(tmp_path / "a.json", branch=stated), ci=ci)
    made = datetime(2026, 3, 1, 10, tzinfo=UTC)
    assert stored(lake, "branch", "trending", "commit_time") == [(expected, expected == "main", made)]
