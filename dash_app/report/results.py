"""A release's charts and its tables of results, for each testbed and area."""

from collections.abc import Iterator
from functools import partial

from benchlake.dash_app.kit import Child
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.coverage import page as coverage
from benchlake.dash_app.pages.coverage.tables import FAILED
from benchlake.dash_app.pages.releases.page import VIEWS, ReleaseView
from benchlake.dash_app.report.subject import ReportSubject, Sheet
from benchlake.dash_app.report.trees import without_header
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.coverage import VANISHED, vanished_tests
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection


def chart_sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield a sheet for each view of the releases page that applies to each of `subject.parts`.

    Raises UsageError if the settings file names an unknown view, even in a report of trends.
    """
    names = [view.name for view in VIEWS]
    if unknown := [name for section in subject.outline.sections for name in section.views if name not in names]:
        raise UsageError(f"the settings file names the view {unknown[0]!r}; use some of: {', '.join(names)}")
    if not subject.release:
        return
    for part in subject.parts():
        selection = Selection(part.pairs)
        for view in VIEWS:
            if view.name in (part.views or names) and view.applies(subject.snapshot, selection):
                pairs = (*part.pairs, ("view", view.name))
                group = joined(part.testbed, part.title)
                yield Sheet(view.title, partial(_draw_view, view, selection), "/releases", pairs, group)


def coverage_sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield sheets of what ran where, failed or vanished, then one of results for each of `subject.parts`."""
    if not subject.release:
        return
    overviews = [coverage.MATRIX] if subject.results["passed"].all() else [coverage.MATRIX, FAILED]
    if len(vanished_tests(subject.snapshot, Selection(subject.pairs))):
        overviews.append(VANISHED)
    for section in overviews:
        draw = partial(_draw_coverage, [section], Selection(subject.pairs))
        yield Sheet(coverage.SECTIONS[section], draw, "/coverage", (*subject.pairs, ("view", section)), "All testbeds")
    sections = [section for section in coverage.SECTIONS if section != coverage.MATRIX]
    for part in subject.parts():
        draw = partial(_draw_coverage, sections, Selection(part.pairs))
        yield Sheet(part.title, draw, "/coverage", part.pairs, part.testbed)


def _draw_view(view: ReleaseView, selection: Selection, request: Request) -> Child:
    return without_header(lambda asked: view.render(asked.snapshot, asked, selection), request)


def _draw_coverage(sections: list[str], selection: Selection, request: Request) -> Child:
    return coverage.coverage_sections(request.snapshot, request, selection, sections)
