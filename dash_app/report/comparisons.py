"""The chapter that compares the release with the one before.

Every sheet shows rows of one comparison, so their verdicts agree.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.pages.comparisons.findings import finding_cards
from benchlake.dash_app.pages.comparisons.signing import signoff_card
from benchlake.dash_app.pages.comparisons.summary import summary, versions_text
from benchlake.dash_app.pages.comparisons.tables import rows_table, unpaired_table
from benchlake.dash_app.report.subject import ReportSubject, Sheet
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import DOWNLOADS, table
from benchlake.etl.queries.findings.decisions import DecidedFinding
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.releases.versions import release_version_mask
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.selection import Selection

_PATH = "/comparisons"
_GROUP = "All testbeds"
_TEST_KEY = ["testbed", "test_id"]
_KEPT_DOWNLOADS = {"csv", "csit"}
"""The forms of download that a report has. The raw values would be larger than all the rest of it."""


def decision(subject: ReportSubject) -> Child:
    """What the summary opens with: where the sign-off stands, and the findings. None without a comparison."""
    if (review := subject.review) is None:
        return None
    request = subject.request_for(_PATH, subject.filters)
    return [
        signoff_card(request, review),
        [el(html.P, line, cls="footnote warning") for line in review.warnings],
        finding_cards(request, review),
    ]


def overview(subject: ReportSubject) -> Child:
    """The comparison's section of the summary, with links to this chapter's sheets. None without a comparison."""
    if (review := subject.review) is None:
        return None
    request = subject.request_for(_PATH, subject.filters)
    whole = kit.download_button(request, "comparison.csv", partial(table, review.rows), "CSV of every row")
    return [
        kit.row(el(html.H2, f"Against release {subject.previous_release}", cls="report-heading spacer"), whole),
        el(html.P, versions_text(review.comparison), cls="muted"),
        summary(request, review) if len(review.rows) else el(html.P, "No test ran in both.", cls="muted"),
    ]


def sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield sheets of the worse, the better and the unpaired rows, of each finding, and of each of `subject.parts`."""
    if (review := subject.review) is None:
        return
    comparison = review.comparison
    rows = review.explained_rows
    for verdict in (WORSE, BETTER):
        own = rows.filter(verdict=verdict)
        if len(own):
            pairs = (*subject.filters, ("verdict", verdict))
            yield Sheet(verdict.capitalize(), partial(_draw_rows, review, own), _PATH, pairs, _GROUP)
    if len(comparison.unpaired):
        draw = partial(unpaired_table, review=review)
        yield Sheet("Failed, vanished and new", draw, _PATH, (*subject.filters, ("view", "unpaired")), _GROUP)
    for each in review.findings:
        if (finding := each.finding).rows is not None:
            title = f"{kit.step_text(finding.change_percent)} {finding.title}"
            pairs = (*subject.filters, ("finding", finding.id))
            yield Sheet(title, partial(_draw_finding, review, each), _PATH, pairs, "Findings", f"finding {finding.id}")
    for part in subject.parts():
        selection = Selection(part.pairs)
        tests = subject.snapshot.results.select(_TEST_KEY).filter(release_version_mask(subject.snapshot, selection))
        tests = tests.cast({name: rows.schema[name] for name in _TEST_KEY})
        own = rows.join(tests, _TEST_KEY, "semi", nulls_equal=True, maintain_order="left")
        if len(own):
            pairs = selection.without("release").filters
            yield Sheet(part.title, partial(_draw_rows, review, own), _PATH, pairs, part.testbed)


def _draw_rows(review: Review, rows: pl.DataFrame, request: Request) -> Child:
    """The comparison page's table of these rows, with only the downloads that a report has."""
    drawn = rows_table(request, review, rows)
    for form in DOWNLOADS.keys() - _KEPT_DOWNLOADS:
        del request.downloads[request.link(download=DOWNLOADS[form].filename)]
    return drawn


def _draw_finding(review: Review, decided: DecidedFinding, request: Request) -> Child:
    """A finding, and a row for each of its tests. The sheets of the verdicts have their other metrics."""
    assert decided.finding.rows is not None
    leading = decided.finding.rows.filter("leads")["key"].implode()
    rows = review.explained_rows.filter(pl.col("key").is_in(leading))
    return [finding_cards(request, review, [decided]), _draw_rows(review, rows, request)]
