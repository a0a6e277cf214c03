"""A report as one HTML file, with its scripts and styles inside, that prints as one document."""

from base64 import b64encode
from functools import partial
from pathlib import PurePosixPath

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.report.asset_files import asset_files
from benchlake.dash_app.report.chapters import chosen_chapters
from benchlake.dash_app.report.document import document
from benchlake.dash_app.report.markup import Markup
from benchlake.dash_app.report.subject import ReportSubject, SheetPlaces, made_by

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def one_file(subject: ReportSubject) -> bytes:
    """The sheets one after the other, each from a new page on paper. It has no downloads."""
    sheets = [sheet for chapter in chosen_chapters(subject, in_one_file=True) for sheet in chapter.sheets(subject)]
    anchors = [f"sheet-{number}" for number in range(len(sheets))]
    places = SheetPlaces(zip(sheets, anchors, strict=True))

    def locate(href: str) -> str | None:
        if href.startswith(("https://", "http://")):
            return href
        anchor = places.find(href)
        return anchor and f"#{anchor}"

    sections: list[kit.Node] = []
    for sheet, anchor in zip(sheets, anchors, strict=True):
        title = joined(sheet.title, sheet.group) if sections else subject.title
        header = kit.page_header(title, subject.title if sections else made_by(), subject.simulated_badge)
        content = sheet.draw(subject.request_for(sheet.path, sheet.pairs))
        sections.append(el(html.Section, header, content, id=anchor, cls="stack report-sheet"))
    markup = Markup(locate)
    body = markup.html(el(html.Main, sections, cls="stack"))
    return document(subject.title, body, markup, partial(_inline, asset_files()))


def _inline(assets: dict[str, bytes], name: str) -> str:
    """An asset as a data address, in which nothing can end the element that has it."""
    return f"data:{_MEDIA_TYPES[PurePosixPath(name).suffix]};charset=utf-8;base64,{b64encode(assets[name]).decode()}"
