"""Known issues: failures that someone has explained, recognised by their test and message."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
import polars as pl

from benchlake.etl.lake.journal import Journal
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.records import checked_link, checked_name, checked_text
from benchlake.models.errors import UsageError
from benchlake.models.messages import LONGEST_READ

LONGEST_PATTERN = 500
"""Every open issue's patterns are matched against every failure that is shown, so they are kept short."""


class KnownIssue(msgspec.Struct, frozen=True):
    """An explanation of the failures that match both patterns. A later record with the same id replaces it."""

    id: str
    title: str
    bug: str
    test_pattern: str
    message_pattern: str
    closed: bool
    author: str
    time: datetime


KNOWN_ISSUES = Journal("known_issues", KnownIssue)


def latest_issues(records: Sequence[KnownIssue]) -> dict[str, KnownIssue]:
    """The latest record of each issue, by id, with the oldest issue first."""
    return {record.id: record for record in records}


def add_issue(
    lake: LakeStore, author: str, title: str, *, bug: str = "", test: str = "", message: str = ""
) -> KnownIssue:
    """Record a new issue. `test` and `message` are patterns, of which at least one must narrow the failures."""
    if not (title := checked_name("title", title)):
        raise UsageError("the title is empty; say what the issue is")
    test = _checked_pattern("test pattern", test)
    message = _checked_pattern("message pattern", message)
    if not (test + message).strip("* "):
        raise UsageError("this would match every failure; give a test pattern or a message pattern")
    issue_id = f"k{secrets.token_hex(3)}"
    issue = KnownIssue(issue_id, title, checked_link(bug), test, message, False, author, datetime.now(UTC))
    KNOWN_ISSUES.append(lake, [issue])
    return issue


def set_closed(lake: LakeStore, author: str, issue_id: str, closed: bool) -> None:
    """Close an issue, so that it explains no failure, or open it again."""
    if (issue := latest_issues(KNOWN_ISSUES.read(lake)).get(issue_id.strip().lower())) is None:
        raise UsageError(f"no known issue has the id {issue_id[:40]!r}; `benchlake known-issues` lists them")
    KNOWN_ISSUES.append(lake, [msgspec.structs.replace(issue, closed=closed, author=author, time=datetime.now(UTC))])


def explains_failure(issue: KnownIssue) -> pl.Expr:
    """True for the failures that the issue explains, in a table with test_id, message and pattern.

    The issue may match the message as it was written, or its `pattern`, in which numbers and addresses are masked.
    """
    message = pl.col("message").str.head(LONGEST_READ).str.replace_all(r"\s+", " ")
    in_message = _contains(message, issue.message_pattern) | _contains(pl.col("pattern"), issue.message_pattern)
    return _contains(pl.col("test_id"), issue.test_pattern) & in_message


def with_known_issue(rows: pl.DataFrame, records: Sequence[KnownIssue]) -> pl.DataFrame:
    """Add known_issue (the id), known_title and known_bug, of the newest open issue that matches each row."""
    issues = [issue for issue in latest_issues(records).values() if not issue.closed]
    found = [pl.when(explains_failure(issue)).then(pl.lit(issue.id)) for issue in reversed(issues)]
    texts = [(issue.id, issue.title, issue.bug or None) for issue in issues]
    named = pl.DataFrame(texts, dict.fromkeys(("known_issue", "known_title", "known_bug"), pl.String), orient="row")
    rows = rows.with_columns(known_issue=pl.coalesce(*found, pl.lit(None, pl.String)))
    return rows.join(named, "known_issue", "left", maintain_order="left")


def _contains(text: pl.Expr, pattern: str) -> pl.Expr:
    """True where the text contains the pattern, in any letter case. Only `*` is special: it stands for any text."""
    pieces = [pl.escape_regex(piece) for piece in pattern.split("*") if piece]
    # Polars' regex engine never backtracks, so no pattern can stall it.
    return text.cast(pl.String).fill_null("").str.contains("(?is)" + ".*".join(pieces))


def _checked_pattern(name: str, text: str) -> str:
    return " ".join(checked_text(name, text, LONGEST_PATTERN).split())
