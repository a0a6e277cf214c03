"""A release's charts and its tables of results, for each testbed and area."""

from collections.abc import Iterator
from functools import partial

from benchlake.dash_app.kit import Child
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.coverage import page as coverage
from benchlake.dash_app.pages.coverage.tables import FAILED
from benchlake.dash_app.pages.releases.page import VIEWS, View
from benchlake.dash_app.report.subject import Sheet, Subject
from benchlake.dash_app.report.trees import body
from benchlake.dash_app.request import Request
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection


def chart_sheets(subject: Subject) -> Iterator[Sheet]:
    names = [view.name for view in VIEWS]
    if unknown := [name for section in subject.outline.sections for name in section.views if name not in names]:
        raise UsageError(f"the settings file names the view {unknown[0]!r}; use some of: {', '.join(names)}")
    for part in subject.parts() if subject.release else ():
        selection = Selection(part.pairs)
        for view in VIEWS:
            if view.name in (part.views or names) and view.applies(subject.snapshot, selection):
                pairs = (*part.pairs, ("view", view.name))
                group = joined(part.testbed, part.title)
                yield Sheet(view.title, partial(_view, view, selection), "/releases", pairs, group)


def coverage_sheets(subject: Subject) -> Iterator[Sheet]:
    if not subject.release:
        return
    for section in (coverage.MATRIX, *([] if subject.results["passed"].all() else [FAILED])):
        draw = partial(_coverage, [section], Selection(subject.pairs))
        yield Sheet(coverage.SECTIONS[section], draw, "/coverage", (*subject.pairs, ("view", section)), "All testbeds")
    sections = [section for section in coverage.SECTIONS if section != coverage.MATRIX]
    for part in subject.parts():
        yield Sheet(
            part.title, partial(_coverage, sections, Selection(part.pairs)), "/coverage", part.pairs, part.testbed
        )


def _view(view: View, selection: Selection, request: Request) -> Child:
    return body(lambda asked: view.render(asked.snapshot, asked, selection), request)


def _coverage(sections: list[str], selection: Selection, request: Request) -> Child:
    return coverage.body(request.snapshot, request, selection, sections)
