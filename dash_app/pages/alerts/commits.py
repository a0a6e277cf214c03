"""An alert's commits: its culprit, the measurement that narrowed its range, and the range ranked."""

from collections.abc import Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build
from benchlake.dash_app.pages.commits.parts import commit_link, culprit_link
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.culprits.placing import MOST_RANKED
from benchlake.etl.queries.commits import ranking_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.models.code.ranking import RankedCommit

ROWS_PER_PAGE = 5
"""Few, since the likeliest come first."""


def commit_cards(snapshot: Snapshot, request: Request, alert: TriagedAlert) -> tuple[Child, Child]:
    """The card that names the culprit or says why there is none, and the table of the range's commits."""
    if alert.blames_machine or not alert.good_commit or alert.good_commit == alert.bad_commit:
        return None, None
    ranked = ranking_of(snapshot, request.triaged, alert)
    has_table = len(ranked) > 1 or (ranked and not alert.culprit)
    return _culprit_card(snapshot, request, alert, ranked), _table(request, alert, ranked) if has_table else None


def _culprit_card(snapshot: Snapshot, request: Request, alert: TriagedAlert, ranked: Sequence[RankedCommit]) -> Child:
    measurement = _measurement(snapshot, alert)
    if not alert.culprit:
        advice = None if request.static else _advice(alert, ranked)
        return kit.card(measurement, advice, title="No commit clearly leads") if ranked else (measurement or advice)
    own = next((each for each in ranked if each.commit.hash == alert.culprit), None)
    # A report is published, so it names no people.
    about = own and joined(None if request.static else own.commit.author, kit.time_text(own.commit.time))
    reasons = dict.fromkeys([None if alert.narrowed else alert.culprit_reason, own and not own.weak and own.reason])
    return kit.card(
        [el(html.P, f"{reason[:1].upper()}{reason[1:]}.", cls="cause-text") for reason in reasons if reason],
        measurement,
        title=["Commit: ", culprit_link(alert), " ", alert.culprit_subject],
        note=about,
    )


def _measurement(snapshot: Snapshot, alert: TriagedAlert) -> Child:
    """What narrowed the range, with a link to that build."""
    if not alert.narrowed:
        return None
    index = alert.narrowing_run_index
    href = None if index is None else link_to_build(snapshot.runs.row(index, named=True))
    build: Child = [" ", el(html.A, "See that build", href=href, in_report=kit.InReport.NEVER)] if href else None
    return el(html.P, alert.narrowed, build, cls="hint calm")


def _advice(alert: TriagedAlert, ranked: Sequence[RankedCommit]) -> Child:
    """What to do next, for an alert without a culprit."""
    bisect = el(html.Code, f"benchlake bisect {alert.id}")
    if ranked:
        return el(html.P, "The range is ranked below. ", bisect, " measures the likeliest commits first.")
    if (alert.commits or 0) > MOST_RANKED:
        return el(html.P, "The range is too long to rank. ", bisect, " narrows it.", cls="footnote")
    manual = el(html.A, "ingest with --git", href=link("/docs/commits"))
    return el(html.P, "To list and rank the commits of this range, ", manual, ".", cls="footnote")


def _table(request: Request, alert: TriagedAlert, ranked: Sequence[RankedCommit]) -> Child:
    rows = pl.DataFrame(
        {
            "commit": [each.commit.hash for each in ranked],
            "subject": [each.commit.subject for each in ranked],
            "author": ["" if request.static else each.commit.author for each in ranked],
            "score": [round(float(each.score), 2) for each in ranked],
            "reason": [each.reason for each in ranked],
        }
    )
    columns = [
        Column("commit", "Commit", lambda row: commit_link(request.snapshot, row["commit"])),
        Column("subject", "Subject", wrap=True),
        Column("author", "Author"),
        Column("score", "Score", lambda row: f"{row['score']:.2f}"),
        Column("reason", "Why", wrap=True),
    ]
    title = (
        f"Commits, ranked against {alert.suspect}" if alert.suspect else "Commits, ranked weakly by the tests' names"
    )
    return kit.table(request, rows, columns, name="commits", title=title, page_size=ROWS_PER_PAGE)
