"""Turns a subject into its report's files: names the sheets, draws them, and points their links at each other."""

import re
from collections.abc import Sequence
from itertools import count, zip_longest
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qsl

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.kit.button import theme_toggle
from benchlake.dash_app.naming import joined
from benchlake.dash_app.report.asset_files import asset_files
from benchlake.dash_app.report.chapters import Chapter, chosen_chapters
from benchlake.dash_app.report.document import document
from benchlake.dash_app.report.markup import Markup
from benchlake.dash_app.report.publishing import INDEX_FILE
from benchlake.dash_app.report.subject import ReportSubject, Sheet, SheetPlaces, made_by
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.output import csv_chunks

# Leaves room for a number and an ending, well within the 255 bytes that most disks allow a name.
LONGEST_NAME = 100


class SheetFile(NamedTuple):
    """A sheet, with its chapter and the name of its file."""

    file: str
    chapter: Chapter
    sheet: Sheet


def report_files(subject: ReportSubject) -> dict[str, bytes]:
    """The content of every file of a report, by name. The first chapter's first sheet is `index.html`."""
    return _ReportBuilder(subject).files()


class _ReportBuilder:
    """Makes one report. Every sheet is named before any is drawn, so that a link can lead to a later one."""

    def __init__(self, subject: ReportSubject) -> None:
        self._subject = subject
        self._files = {f"assets/{name}": content for name, content in asset_files().items()}
        self._taken_names: set[str] = set()
        self._sheet_files = [each for chapter in chosen_chapters(subject) for each in self._assign_files(chapter)]
        # It is filled backwards, so that the first sheet of a chapter is the one that stays.
        self._first_files = {each.chapter.title: each.file for each in reversed(self._sheet_files)}
        self._places = SheetPlaces((each.sheet, each.file) for each in self._sheet_files)
        self._made_by = made_by()

    def files(self) -> dict[str, bytes]:
        for current, following in zip_longest(self._sheet_files, self._sheet_files[1:]):
            self._files[current.file] = self._render_sheet(current, following)
        return self._files

    def _assign_files(self, chapter: Chapter) -> list[SheetFile]:
        """Give each of a chapter's sheets a file. A chapter of several sheets begins with its contents."""
        sheets = list(chapter.sheets(self._subject))
        own: list[SheetFile] = []
        if len(sheets) > 1:
            # The contents are drawn later, when `own` has been filled.
            sheets.insert(0, Sheet(chapter.title, lambda _: _contents(own[1:])))
        for number, sheet in enumerate(sheets):
            words = sheet.name or (joined(chapter.title, sheet.group, sheet.title) if number else chapter.title)
            is_first_of_report = not self._taken_names
            file = self._claim_name("index" if is_first_of_report else words, ".html")
            own.append(SheetFile(file, chapter, sheet))
        return own

    def _claim_name(self, words: str, ending: str) -> str:
        """Make a file name from `words` that no other file has, and reserve it.

        Names are safe on any disk and in any address, whatever the tests are called.
        """
        stem = "-".join(re.findall("[a-z0-9]+", words.lower()))[:LONGEST_NAME]
        names = (f"{stem}-{number}{ending}" if number > 1 else stem + ending for number in count(1))
        name = next(name for name in names if name not in self._taken_names)
        self._taken_names.add(name)
        return name

    def _render_sheet(self, sheet_file: SheetFile, following: SheetFile | None) -> bytes:
        """The whole HTML document of a sheet. The downloads that it links to are added to the report's files."""
        sheet = sheet_file.sheet
        chapter = sheet_file.chapter
        request = self._subject.request_for(sheet.path, sheet.pairs)
        request.downloads.clear()
        title = joined(sheet.title, sheet.group)
        opens_chapter = sheet_file.file == self._first_files[chapter.title]
        breadcrumb = joined(self._subject.title, None if opens_chapter else chapter.title)
        header = kit.page_header(title, breadcrumb, self._subject.simulated_badge)
        content: Child = [header, sheet.draw(request), self._footer(following)]

        markup = Markup(lambda href: self._locate(href, sheet_file, request))
        body = markup.html([self._navigation_bar(chapter), el(html.Main, content, cls="stack")])
        return document(joined(title, self._subject.title), body, markup, lambda name: f"assets/{name}")

    def _footer(self, following: SheetFile | None) -> Node:
        items = [el(html.Span, self._made_by, cls="spacer")]
        if following:
            label = f"Next: {joined(following.sheet.title, following.sheet.group)}"
            items.append(el(html.A, label, href=following.file, cls="report-turn"))
        return el(html.Footer, items, cls="report-foot")

    def _navigation_bar(self, current: Chapter) -> Node:
        tabs = [
            el(html.A, title, href=file, aria_current="page" if title == current.title else None)
            for title, file in reversed(self._first_files.items())
        ]
        logo = el(html.Img, src="assets/logo.svg", alt="")
        brand = el(html.A, logo, el(html.Span, self._subject.title), href=INDEX_FILE, cls="brand")
        inner = [brand, el(html.Nav, tabs, aria_label="Chapters"), el(html.Span, cls="spacer"), theme_toggle()]
        return el(html.Header, el(html.Div, inner, cls="topbar-inner"), cls="topbar")

    def _locate(self, href: str, sheet_file: SheetFile, request: Request) -> str | None:
        """Where a dashboard link leads in the report, or None if that is nowhere or the link's own sheet."""
        if href in self._taken_names or href.startswith(("https://", "http://", "#")):
            return href
        if href in request.downloads:
            return self._add_download(href, sheet_file, request)
        found = self._places.find(href)
        return found if found != sheet_file.file else None

    def _add_download(self, href: str, sheet_file: SheetFile, request: Request) -> str:
        """Add a download that a sheet offers to the report's files, and return its name there."""
        name = PurePosixPath(dict(parse_qsl(href.partition("?")[2]))["download"])
        file = "data/" + self._claim_name(f"{sheet_file.file.removesuffix('.html')} {name.stem}", name.suffix)
        content = request.downloads[href]()
        self._files[file] = content.data if isinstance(content, ReadyFile) else b"".join(csv_chunks(content))
        return file


def _contents(sheet_files: Sequence[SheetFile]) -> Child:
    """A chapter's table of contents: a line of links for each group of sheets."""
    groups: dict[str, list[Node]] = {}
    for each in sheet_files:
        groups.setdefault(each.sheet.group, []).append(el(html.A, each.sheet.title, href=each.file))
    lines = [[el(html.Dt, group), el(html.Dd, links)] for group, links in groups.items()]
    return kit.card(el(html.Dl, lines, cls="report-contents"))
