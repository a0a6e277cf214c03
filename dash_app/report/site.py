"""From a subject to the files of its report."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import msgspec

from benchlake.dash_app import kit
from benchlake.dash_app.bundles import REPORT_SOURCES
from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.report.chapters import Chapter, chosen_chapters
from benchlake.dash_app.report.markup import Markup
from benchlake.dash_app.report.publishing import ENTRANCE
from benchlake.dash_app.report.subject import Sheet, Subject
from benchlake.dash_app.request import File, Request
from benchlake.etl.queries.output import csv_chunks

LONGEST_NAME = 100
_DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<link rel="icon" type="image/svg+xml" href="assets/logo.svg">
<script src="assets/theme.js"></script>
<link rel="stylesheet" href="assets/report.css">
{scripts}
</head>
<body class="report">
{body}
<script id="parts" type="application/json">{parts}</script>
</body>
</html>
"""


class Placed(NamedTuple):
    file: str
    chapter: Chapter
    sheet: Sheet


def report_files(subject: Subject) -> dict[str, bytes]:
    """By name. The first chapter's first sheet is the entrance."""
    return _Site(subject).files()


class _Site:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._made = datetime.now(UTC)
        self._files = {f"assets/{name}": source() for name, source in REPORT_SOURCES.items()}
        self._names: set[str] = set()
        self._placed = [each for chapter in chosen_chapters(subject) for each in self._place(chapter)]
        self._entrances = {each.chapter.title: each.file for each in reversed(self._placed)}
        self._addresses = {(each.sheet.path, frozenset(each.sheet.pairs)): each.file for each in self._placed[::-1]}
        self._paths = {each.sheet.path for each in self._placed}
        self._is_simulated = not subject.select(("tag", "SIMULATED")).is_empty()
        self._maker = f"benchlake {version('benchlake')}"

    def files(self) -> dict[str, bytes]:
        for number, each in enumerate(self._placed):
            self._files[each.file] = self._document(each, self._placed[number + 1 : number + 2])
        return self._files

    def _place(self, chapter: Chapter) -> list[Placed]:
        """A chapter of several sheets begins with its contents."""
        sheets = list(chapter.sheets(self._subject))
        own: list[Placed] = []
        if len(sheets) > 1:
            sheets.insert(0, Sheet(chapter.title, lambda _: _contents(own[1:])))
        for number, sheet in enumerate(sheets):
            words = sheet.name or (joined(chapter.title, sheet.group, sheet.title) if number else chapter.title)
            own.append(Placed(self._name(words if self._names else "index", ".html"), chapter, sheet))
        return own

    def _name(self, words: str, ending: str) -> str:
        """Names are safe on any disk and in any address, whatever the tests are called."""
        stem = "-".join(re.findall("[a-z0-9]+", words.lower()))[:LONGEST_NAME]
        names = (f"{stem}-{number}{ending}" if number > 1 else stem + ending for number in count(1))
        self._names.add(name := next(name for name in names if name not in self._names))
        return name

    def _document(self, placed: Placed, following: Sequence[Placed]) -> bytes:
        sheet = placed.sheet
        request = self._subject.request_for(placed.sheet.path, placed.sheet.pairs)
        request.downloads.clear()
        markup = Markup(lambda link: self._locate(link, placed, request))
        title = joined(sheet.title, sheet.group)
        is_inside = placed.file != self._entrances[placed.chapter.title]
        place = joined(self._subject.title, placed.chapter.title if is_inside else None)
        simulated = kit.badge("Simulated data", "warn") if self._is_simulated else None
        foot: Child = [
            el("span", f"Made by {self._maker} at {kit.time_text(self._made)}", cls="spacer"),
            [
                el("a", f"Next: {joined(each.sheet.title, each.sheet.group)}", href=each.file, cls="report-turn")
                for each in following
            ],
        ]
        content: Child = [
            kit.page_header(title, place, simulated),
            sheet.draw(request),
            el("footer", foot, cls="report-foot"),
        ]
        body = markup.html([self._bar(placed.chapter), el("main", content, cls="stack")])
        has_chart = any(part["type"] == "Chart" for part in markup.parts)
        scripts = ("react", "plotly", "report") if has_chart else ("react", "report")
        return _DOCUMENT.format(
            title=escape(joined(title, self._subject.title)),
            scripts="\n".join(f'<script defer src="assets/{name}.js"></script>' for name in scripts),
            body=body,
            parts=msgspec.json.encode({"parts": markup.parts, "texts": list(markup.texts)})
            .decode()
            .replace("<", "\\u003c"),
        ).encode()

    def _bar(self, current: Chapter) -> Node:
        tabs = [
            el("a", title, href=file, aria_current="page" if title == current.title else None)
            for title, file in reversed(self._entrances.items())
        ]
        logo = el("img", src="assets/logo.svg", alt="")
        brand = el("a", logo, el("span", self._subject.title), href=ENTRANCE, cls="brand")
        inner = [brand, el("nav", tabs, aria_label="Chapters"), el("span", cls="spacer"), el("ThemeToggle")]
        return el("header", el("div", inner, cls="topbar-inner"), cls="topbar")

    def _locate(self, link: Node, placed: Placed, request: Request) -> str | None:
        href: str = link["props"]["href"]
        if href in self._names or href.startswith(("https://", "http://", "#")):
            return href
        path, _, query = href.partition("?")
        if (path := unquote(path)) not in self._paths and "download" not in link["props"]:
            return None
        pairs = parse_qsl(query)
        if (download := dict(pairs).get("download")) in request.downloads:
            name = PurePosixPath(download)
            file = "data/" + self._name(f"{placed.file.removesuffix('.html')} {name.stem}", name.suffix)
            content = request.downloads[download]()
            self._files[file] = content.data if isinstance(content, File) else b"".join(csv_chunks(content))
            return file
        # A sheet may hold several views of its page.
        keys = (frozenset(pairs), frozenset(pair for pair in pairs if pair[0] not in ("view", "family")))
        found = next(filter(None, (self._addresses.get((path, key)) for key in keys)), None)
        return found if found != placed.file else None


def _contents(placed: Sequence[Placed]) -> Child:
    groups: dict[str, list[Node]] = {}
    for each in placed:
        groups.setdefault(each.sheet.group, []).append(el("a", each.sheet.title, href=each.file))
    lines = [[el("dt", group), el("dd", links)] for group, links in groups.items()]
    return kit.card(el("dl", lines, cls="report-contents"))
