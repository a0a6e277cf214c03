"""The chapter that compares the release with the one before.

Every sheet shows rows of one comparison, so their verdicts agree.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.pages.comparisons.summary import summary
from benchlake.dash_app.pages.comparisons.tables import explained_rows, rows_table, unpaired_table
from benchlake.dash_app.report.subject import ReportSubject, Sheet
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.comparisons import DOWNLOADS, Comparison, filter_and_sort, write
from benchlake.etl.queries.releases.versions import newest_version_mask
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.selection import Selection

_PATH = "/comparisons"
_GROUP = "All testbeds"
_TEST_KEY = ["testbed", "test_id"]
_KEPT_DOWNLOADS = {"csv", "csit"}
"""The forms of download that a report has. The raw values would be larger than all the rest of it."""


def overview(subject: ReportSubject) -> Child:
    """The comparison's section of the summary, with links to this chapter's sheets. None without a comparison."""
    if (comparison := subject.comparison) is None:
        return None
    request = subject.request_for(_PATH, subject.filters)
    rows = explained_rows(request, comparison)
    whole = kit.download_button(request, "comparison.csv", partial(_csv_file, comparison, rows), "CSV of every row")
    return [
        kit.row(el(html.H2, f"Against release {subject.previous_release}", cls="report-heading spacer"), whole),
        [el(html.P, line, cls="footnote warning") for line in comparison.warnings],
        summary(request, comparison, rows) if len(rows) else el(html.P, "No test ran in both.", cls="muted"),
    ]


def sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield sheets of the worse, the better and the unpaired rows, then one for each of `subject.parts`."""
    if (comparison := subject.comparison) is None:
        return
    rows = explained_rows(subject.request, comparison)
    for verdict in (WORSE, BETTER):
        own = rows.filter(verdict=verdict)
        if len(own):
            pairs = (*subject.filters, ("verdict", verdict))
            yield Sheet(verdict.capitalize(), partial(_draw_rows, comparison, own), _PATH, pairs, _GROUP)
    if len(comparison.unpaired):
        draw = partial(unpaired_table, comparison=comparison)
        yield Sheet("Failed, vanished and new", draw, _PATH, (*subject.filters, ("view", "unpaired")), _GROUP)
    for part in subject.parts():
        selection = Selection(part.pairs)
        tests = subject.snapshot.results.select(_TEST_KEY).filter(newest_version_mask(subject.snapshot, selection))
        tests = tests.cast({name: rows.schema[name] for name in _TEST_KEY})
        own = rows.join(tests, _TEST_KEY, "semi", nulls_equal=True, maintain_order="left")
        if len(own):
            pairs = selection.without("release").filters
            yield Sheet(part.title, partial(_draw_rows, comparison, own), _PATH, pairs, part.testbed)


def _draw_rows(comparison: Comparison, rows: pl.DataFrame, request: Request) -> Child:
    """The comparison page's table of these rows, with only the downloads that a report has."""
    table = rows_table(request, comparison, rows)
    for form in DOWNLOADS.keys() - _KEPT_DOWNLOADS:
        del request.downloads[request.link(download=DOWNLOADS[form].filename)]
    return table


def _csv_file(comparison: Comparison, rows: pl.DataFrame) -> ReadyFile:
    return ReadyFile(write(comparison, filter_and_sort(rows, [], "", ""), "csv"), DOWNLOADS["csv"].mimetype)
