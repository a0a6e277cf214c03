"""Keeping one comment on a GitHub pull request up to date."""

import re
import urllib.error
import urllib.request
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from itertools import count
from typing import NamedTuple, TypeVar
from urllib.parse import quote

import msgspec

from benchlake.etl.ingest.context.ci import read_ci
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.redaction.redactor import redact

LONGEST_TEXT = 60_000
"""GitHub takes 65,536 characters. The rest is room for the marker and the footer."""
_COMMENTS_PER_PAGE = 100  # the most that GitHub gives
_TIMEOUT_SECONDS = 30

T = TypeVar("T")


class GitHubError(BenchlakeError):
    """A request failed. `status` is None if there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class _User(msgspec.Struct):
    login: str
    type: str = "User"


class _Comment(msgspec.Struct):
    id: int
    body: str = ""
    user: _User | None = None  # None for a deleted account


class WorkflowRun(NamedTuple):
    """The run of GitHub Actions that is building a pull request."""

    api: str
    repository: str
    pull_request: str
    token: str
    order: tuple[int, int]
    """The run's id and its attempt. A later run has a greater one."""
    url: str

    @staticmethod
    def from_variables(variables: Mapping[str, str]) -> "WorkflowRun":
        """Raises UsageError if they are not those of such a run, or have no token."""
        needed = ("GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_TOKEN")
        if missing := [name for name in needed if not variables.get(name)]:
            raise UsageError(
                f"{missing[0]} is not set; run this in GitHub Actions, with GITHUB_TOKEN in the step's env"
            )
        api, server, repository, run, token = (variables[name] for name in needed)
        numbers = (read_ci(variables).pull_request or "", run, variables.get("GITHUB_RUN_ATTEMPT") or "1")
        if not all(number.isdecimal() for number in numbers):
            raise UsageError("this run is not of a pull request; add `if: github.event_name == 'pull_request'`")
        url = f"{server}/{repository}/actions/runs/{run}"
        return WorkflowRun(api, repository, numbers[0], token.strip(), (int(run), int(numbers[2])), url)


def keep_comment(run: WorkflowRun, key: str, text: str) -> bool:
    """Make `text` the one comment that has this key. Returns False, and changes nothing, if a later run wrote it."""
    marker = f"<!-- benchlake:{quote(key, safe='')} "
    body = f"{marker}run {run.order[0]}.{run.order[1]} -->\n{_shortened(redact(text))}\n\n[The run]({run.url})"
    issues = f"/repos/{run.repository}/issues"
    login = _own_login(run)
    if not (own := _own_comments(run, marker, login)):
        _request(run, "POST", f"{issues}/{run.pull_request}/comments", _Comment, body)
        # Two runs may both have found none.
        own = _own_comments(run, marker, login)
    if any(_order_of(comment) > run.order for comment in own):
        return False
    if own and own[0].body != body:
        _request(run, "PATCH", f"{issues}/comments/{own[0].id}", _Comment, body)
    for comment in own[1:]:
        _request(run, "DELETE", f"{issues}/comments/{comment.id}", type(None))
    return True


def _shortened(text: str) -> str:
    """The text, cut at the end of a line if it is too long for a comment."""
    if len(text) <= LONGEST_TEXT:
        return text.strip()
    return text[:LONGEST_TEXT].rpartition("\n")[0] + "\n\nThe rest is on the run's page."


def _order_of(comment: _Comment) -> tuple[int, int]:
    found = re.match(r"\S+ \S+ run ([0-9]{1,20})\.([0-9]{1,9}) ", comment.body)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _own_login(run: WorkflowRun) -> str | None:
    """The token's user. None for a workflow's or an app's token, which GitHub does not tell."""
    try:
        return _request(run, "GET", "/user", _User).login
    except GitHubError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None


def _own_comments(run: WorkflowRun, marker: str, login: str | None) -> list[_Comment]:
    """The comments with this marker, oldest first. Anyone can write a marker, so only the token's own count."""
    path = f"/repos/{run.repository}/issues/{run.pull_request}/comments?per_page={_COMMENTS_PER_PAGE}"
    found = []
    for page in count(1):
        comments = _request(run, "GET", f"{path}&page={page}", list[_Comment])
        for comment in comments:
            user = comment.user
            if user and comment.body.startswith(marker) and (user.login == login if login else user.type == "Bot"):
                found.append(comment)
        if len(comments) < _COMMENTS_PER_PAGE:
            break
    return found


def _request(run: WorkflowRun, method: str, path: str, answer: type[T], body: str | None = None) -> T:
    """Send one request to the REST API. Raises GitHubError."""
    data = None if body is None else msgspec.json.encode({"body": body})
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json", "User-Agent": "benchlake"}
    request = urllib.request.Request(run.api + path, data, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {run.token}")
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return msgspec.json.decode(response.read() or b"null", type=answer)
    except urllib.error.HTTPError as error:
        error.close()
        is_refused = error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
        cure = "the token needs `pull-requests: write`, which a fork's lacks" if is_refused else "try again"
        raise GitHubError(f"GitHub answered {method} {path} with {error.code}; {cure}", error.code) from None
    except (OSError, HTTPException, msgspec.DecodeError) as error:
        raise GitHubError(f"{method} {run.api}{path} failed: {error}; try again") from None
