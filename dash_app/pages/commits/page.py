"""/commits/<hash>: did this commit change anything?"""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.pages.alerts import parts as alert_parts
from benchlake.dash_app.pages.commits.parts import commit_link, culprit_link
from benchlake.dash_app.pages.jobs.parts import build_link, job_link
from benchlake.dash_app.request import Request
from benchlake.etl.queries.commits import CommitOutcome, commit_outcome, stored_commit
from benchlake.etl.queries.contents import commit_page
from benchlake.etl.snapshot.code import commit_subject
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.code.commits import Commit
from benchlake.models.rows import Row
from benchlake.models.versions import short_version

MAX_NAME_LENGTH = 200
"""An unknown commit comes from the address and can be any length, so it is cut before it is shown."""
ROWS_PER_PAGE = 10
MOST_FUNCTIONS = 12
"""Of one file. The table's CSV has them all."""


def render(snapshot: Snapshot, request: Request) -> Child:
    name = request.parts["hash"].strip()
    commit = stored_commit(request.lake, snapshot, name)
    outcome = commit_outcome(snapshot, request.triaged, name)
    if commit is None and outcome.runs.is_empty() and outcome.alerts.is_empty():
        raise NotFoundError(_unknown_notice(name))
    name = commit.hash if commit else name
    web_page = commit_page(snapshot, name)
    return [
        kit.page_header(
            joined(f"Commit {short_version(name)}", commit_subject(snapshot, name)),
            _verdict(outcome),
            kit.external_link(["See the diff", kit.icon("external")], web_page) if web_page else None,
        ),
        _facts(snapshot, commit) if commit else None,
        _alerts_table(request, outcome.alerts),
        _runs_table(snapshot, request, outcome.runs),
        _files_table(request, commit) if commit else None,
    ]


def _unknown_notice(name: str) -> Child:
    advice: Child = [
        el(html.Code, name[:MAX_NAME_LENGTH]),
        " is not in the lake. It may be too short, or newer than the last run. ",
        "Commits that no run measured are stored by an ingest with --git.",
    ]
    manual = kit.button("How commits are stored", link("/docs/commits"), primary=True)
    return kit.empty_state("No such commit", advice, manual, icon="search")


def _verdict(outcome: CommitOutcome) -> Child:
    """The answer to the page's question, in a badge and a sentence."""
    alerts = outcome.alerts
    if len(caused := alerts.filter("is_culprit")):
        is_bad = "regression" in caused["direction"]
        label = "Caused a regression" if is_bad else "Caused a progression"
        return [kit.badge(label, "bad" if is_bad else "good"), f" It is the culprit of {_alerts_text(caused)}."]
    if len(undecided := alerts.filter(pl.col("culprit").is_null(), ~pl.col("blames_machine"))):
        return [kit.badge("Not settled", "warn"), f" It lies in the range of {_alerts_text(undecided)}."]
    if len(alerts):
        return [kit.badge("Not blamed", "good"), f" Something else explains {_alerts_text(alerts)} around it."]
    if outcome.runs.is_empty() or not outcome.has_trend:
        return [kit.badge("Not judged"), " No trend has runs both without it and with it."]
    return [kit.badge("No alert", "good"), " Trends have runs with it, and no alert's range holds it."]


def _alerts_text(alerts: pl.DataFrame) -> str:
    return kit.count_text(len(alerts), "alert")


def _facts(snapshot: Snapshot, commit: Commit) -> Child:
    facts: dict[str, Child] = {
        "Author": commit.author,
        "Committed": kit.time_text(commit.time),
        "Parents" if len(commit.parents) > 1 else "Parent": [
            [commit_link(snapshot, each), " "] for each in commit.parents
        ],
        "Hash": el(html.Span, commit.hash, cls="mono"),
    }
    return el(html.Div, kit.card(kit.facts(facts)), cls="build-facts")


def _alerts_table(request: Request, alerts: pl.DataFrame) -> Child:
    if alerts.is_empty():
        return None

    def standing(row: Row) -> Child:
        alert = request.triaged.require(row["id"])
        if row["is_culprit"]:
            return kit.badge("Culprit", "bad" if alert.direction == "regression" else "good", hint=alert.culprit_reason)
        if alert.blames_machine:
            return "The machine changed"
        if alert.culprit:
            return ["The culprit is ", culprit_link(alert)]
        return f"{row['rank']} of {alert.commits}: {row['reason']}" if row["rank"] else "In the range"

    columns = [
        Column("change_percent", "Change", alert_parts.alert_cell(request, alert_parts.size_badge)),
        Column(
            "title", "Alert", lambda row: el(html.A, row["title"], href=alert_parts.alert_href(row["id"])), wrap=True
        ),
        Column("suspect", "Cause", alert_parts.alert_cell(request, alert_parts.suspect_label), optional=True),
        Column("rank", "This commit", standing, wrap=True),
        Column("status", "Status", alert_parts.alert_cell(request, alert_parts.status_badge)),
    ]
    return kit.table(
        request, alerts, columns, name="alerts", title="Alerts whose range holds it", page_size=ROWS_PER_PAGE
    )


def _runs_table(snapshot: Snapshot, request: Request, runs: pl.DataFrame) -> Child:
    if runs.is_empty():
        return None
    columns = [
        Column("job", "Job", job_link, wrap=True),
        Column("build", "Build", build_link),
        Column("testbed", "Testbed"),
        Column("side", "Side"),
        Column("commit", "Measured", lambda run: commit_link(snapshot, run["commit"])),
        Column("start_time", "Started (UTC)"),
        Column("tests", "Tests"),
    ]
    title = "First runs that contained it"
    return kit.table(request, runs, columns, name="runs", title=title, page_size=ROWS_PER_PAGE)


def _files_table(request: Request, commit: Commit) -> Child:
    if not commit.files:
        return None
    rows = pl.DataFrame(
        {
            "file": [file.path for file in commit.files],
            "functions": [", ".join(function.name for function in file.functions) for file in commit.files],
            "added": [file.added for file in commit.files],
            "removed": [file.removed for file in commit.files],
        }
    )

    def functions(row: Row) -> str:
        names = row["functions"].split(", ")
        more = len(names) - MOST_FUNCTIONS
        return ", ".join(names[:MOST_FUNCTIONS]) + (f" and {more} more" if more > 0 else "")

    columns = [
        Column("file", "File", wrap=True),
        Column("functions", "Functions", functions, wrap=True, optional=True),
        Column("added", "Lines added"),
        Column("removed", "Removed"),
    ]
    return kit.table(request, rows, columns, name="files", title="What it touched", page_size=ROWS_PER_PAGE)
