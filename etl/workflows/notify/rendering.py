"""A digest in each format. Names and messages come from outside, and stay text in all of them."""

import re
from collections.abc import Callable
from html import escape

from benchlake.etl.workflows.notify.digest import RUN_COLUMNS, Digest, Item
from benchlake.models.markdown import markdown_text

_UNPRINTABLE = re.compile("[\\s\x00-\x1f\x7f-\x9f\ufffe\uffff]+")
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])")


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()


def as_text(digest: Digest) -> str:
    return _lines(digest, one_line, with_runs=True)


def as_chat(digest: Digest) -> str:
    """Without the table of jobs, which would push the alerts off the screen."""
    return _lines(digest, _unmentioned)


def as_markdown(digest: Digest) -> str:
    return _lines(digest, lambda text: markdown_text(_unmentioned(text))).replace("\n", "  \n")


def as_html(digest: Digest) -> str:
    parts = []
    if digest.runs:
        rows = [_row("th", RUN_COLUMNS), *(_row("td", run) for run in digest.runs)]
        parts += ["<h3>Latest runs</h3>", '<table cellpadding="4" style="border-collapse:collapse">', *rows, "</table>"]
    for section in digest.sections:
        parts += [f"<h3>{section.title}</h3>", *map(_paragraph, section.items)]
    if digest.url:
        parts.append(_paragraph(Item("Open the dashboard", (), digest.url)))
    return "\n".join(['<div style="font-family:sans-serif;font-size:14px">', *(parts or ["Nothing new."]), "</div>"])


def _unmentioned(text: str) -> str:
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", one_line(text))


def _lines(digest: Digest, clean: Callable[[str], str], *, with_runs: bool = False) -> str:
    blocks = []
    if with_runs and digest.runs:
        runs = [clean("{}: build {} of {}, version {}, {} passed, {} failed".format(*run)) for run in digest.runs]
        blocks.append(["Latest runs", *(f"- {run}" for run in runs)])
    for section in digest.sections:
        blocks.append(block := [section.title])
        for item in section.items:
            block += [f"- {clean(item.title)}", *(f"  {clean(line)}" for line in item.lines)]
            block += [f"  {item.url}"] if item.url else []
    blocks += [[digest.url]] if digest.url else []
    return "\n\n".join("\n".join(block) for block in blocks) or "Nothing new."


def _row(tag: str, cells: tuple[str, ...]) -> str:
    opening = f'<{tag} style="text-align:left;border-bottom:1px solid #ccc">'
    return "<tr>" + "".join(f"{opening}{escape(one_line(cell))} </{tag}>" for cell in cells) + "</tr>"


def _paragraph(item: Item) -> str:
    title = f"<b>{escape(one_line(item.title))}</b>"
    head = f'<a href="{escape(item.url)}">{title}</a>' if item.url else title
    return "<p>" + "<br>".join([head, *(escape(one_line(line)) for line in item.lines)]) + "</p>"
