"""How a failure is written, on every page that shows one."""

from collections.abc import Sequence
from datetime import timedelta

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Node, Tone, el
from benchlake.dash_app.links import link
from benchlake.etl.queries.lab.failures import ABSENT, FAILED, PASSED
from benchlake.etl.triage.known_issues import KnownIssue, latest_issues
from benchlake.models.rows import Row

MAX_MESSAGE_PREVIEW = 400
"""Lists show only a message's first lines, so no more than this is drawn."""
MAX_MESSAGE_HOVER = 2000
"""The hover text has more of a message, but not a whole log."""
DEFAULT_LOOKBACK = timedelta(days=6)
"""/failures opens on a week: the day of the newest result, and this much before it."""
STATES: dict[str, tuple[str, Tone]] = {
    "new": ("New", "bad"),
    "persistent": ("Persistent", "neutral"),
    "flaky": ("Flaky", "warn"),
    "not_run": ("Not run", "warn"),
    "fixed": ("Fixed", "good"),
}
_MARK_CLASSES = {PASSED: "passed", FAILED: "failed", ABSENT: "absent"}


def state_badge(row: Row) -> Node:
    return kit.badge(*STATES[row["state"]])


def run_strip(row: Row) -> Node:
    """A mark for each recent run of a row of `select_failures`, the newest at the right."""
    letters = row["recent"]
    tally = ", ".join(f"{letters.count(letter)} {name}" for letter, name in _MARK_CLASSES.items() if letter in letters)
    label = f"The last {kit.count_text(len(letters), 'run')}, newest at the right: {tally}"
    marks = [el(html.I, cls=_MARK_CLASSES[letter]) for letter in letters]
    return el(html.Span, marks, cls="run-strip", role="img", aria_label=label, title=label)


def message_text(row: Row) -> Node:
    text = row["message"] or "No message"
    return el(html.P, text[:MAX_MESSAGE_PREVIEW], title=text[:MAX_MESSAGE_HOVER], cls="footnote clamped")


def issue_link(issue_id: str, title: str, bug: str | None) -> Node:
    """A badge that leads to a known issue, and a link to its bug if it has one."""
    href = link("/failures", view="known", q=issue_id)
    name = el(html.A, f"Known: {title}", href=href, cls="badge accent")
    return el(html.Span, name, kit.external_link("Bug", bug) if bug else None, cls="known-issue")


def group_issues(group: Row, records: Sequence[KnownIssue]) -> Child:
    """The known issues of a row of `failure_groups`, and how many of its tests they leave unexplained."""
    issues = [latest_issues(records)[issue_id] for issue_id in group["known_issues"]]
    rest = group["tests"] - group["known"]
    unexplained = el(html.Span, f"{rest:,} not explained", cls="footnote") if issues and rest else None
    return [[issue_link(issue.id, issue.title, issue.bug) for issue in issues], unexplained]


def explained_message(row: Row) -> Child:
    """A failure's message, and the known issue that explains it if there is one."""
    known = issue_link(row["known_issue"], row["known_title"], row["known_bug"]) if row["known_issue"] else None
    return [message_text(row) if row["message"] else None, known]


MESSAGE_COLUMN = Column("message", "Message", explained_message, wrap=True)
