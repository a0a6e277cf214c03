"""One comment on a pull request, against a local stand-in for GitHub's API."""

import pytest

from benchlake.etl.workflows.pull_request_comment import GitHubError, WorkflowRun, keep_comment
from benchlake.models.errors import UsageError
from tests.github_mock import BOT, PERSON, github_api


@pytest.fixture
def api():
    with github_api() as server:
        yield server


def run(api, number=1, token="workflow-token", **more):
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": api.url,
        "GITHUB_SERVER_URL": api.url,
        "GITHUB_TOKEN": token,
        "GITHUB_REPOSITORY": "team/code",
        "GITHUB_RUN_ID": str(number),
        "GITHUB_REF": "refs/pull/7/merge",
    }
    return WorkflowRun.from_variables(variables | more)


def texts(api):
    return [comment["body"].split("\n")[1] for comment in api.comments]


@pytest.mark.parametrize("token", ["workflow-token", "personal-token"])
def test_each_key_has_one_comment_with_the_latest_runs_text(api, token):
    for number, key, text in [(1, "a", "first"), (1, "a b -->", "other"), (3, "a", "third")]:
        assert keep_comment(run(api, number, token), key, text)
    assert not keep_comment(run(api, 2, token), "a", "late")
    assert texts(api) == ["third", "other"]
    assert keep_comment(run(api, 3, token, GITHUB_RUN_ATTEMPT="2"), "a", "again")
    assert texts(api) == ["again", "other"]


def test_only_its_own_comment_is_edited_however_far_down_it_is(api):
    copied = "<!-- benchlake:a run 99.1 -->\ncopied"
    for user in [PERSON, None] * 110:
        api.add(copied, user)
    for text in ("first", "second"):
        keep_comment(run(api), "a", text)
    assert texts(api) == ["copied"] * 220 + ["second"]


def test_the_comments_of_two_runs_that_raced_become_one(api):
    for number in (1, 2):
        api.add(f"<!-- benchlake:a run {number}.1 -->\nraced", BOT)
    keep_comment(run(api, 3), "a", "one")
    assert texts(api) == ["one"]


def test_a_long_summary_is_cut_at_a_line(api):
    keep_comment(run(api), "a", "| row |\n" * 20_000)
    assert "| row |\n\nThe rest is on the run's page." in api.comments[0]["body"]


def test_a_refusal_names_the_permission_and_not_the_token(api):
    with pytest.raises(GitHubError, match="403; the token needs `pull-requests: write`") as error:
        keep_comment(run(api, token="fork-token"), "a", "text")
    assert "fork-token" not in str(error.value)


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"GITHUB_TOKEN": ""}, "GITHUB_TOKEN is not set"), ({"GITHUB_REF": "main"}, "not of a pull")],
)
def test_it_says_what_is_missing(api, variables, words):
    with pytest.raises(UsageError, match=words):
        run(api, **variables)
