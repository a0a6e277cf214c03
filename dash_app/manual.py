"""The manual's table of contents, and its Markdown as page nodes.

`manual_pages` is a link to docs/, and `manual_index.md` one to the README. A wheel has copies of both.
"""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from dash import html
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from benchlake.dash_app.kit import Child, Node, el, external_link
from benchlake.dash_app.links import link

FOLDER = Path(__file__).with_name("manual_pages")
_INDEX = Path(__file__).with_name("manual_index.md")
_TABLE_ROW = re.compile(r"^\| (.+?) \|(.*)", re.MULTILINE)
_PAGE_LINK = re.compile(r"\(docs/([\w-]+)\.md\)")
_COMMENT = re.compile(r"^<!--.*?-->$", re.MULTILINE | re.DOTALL)


@cache
def contents() -> dict[str, list[str]]:
    """The names of the pages in each part of the manual, in the order of the README's table."""
    table = _INDEX.read_text("utf-8").partition("\n## Manual\n")[2]
    parts = {part: _PAGE_LINK.findall(links) for part, links in _TABLE_ROW.findall(table)}
    return {part: names for part, names in parts.items() if names}


@cache
def titles() -> dict[str, str]:
    """Each page's title by its name, in the order of `contents`."""
    return {name: _title(name) for names in contents().values() for name in names}


def _title(name: str) -> str:
    first_line = (FOLDER / f"{name}.md").read_text("utf-8").partition("\n")[0]
    return first_line.removeprefix("# ").replace("`", "")


def page(name: str) -> Child:
    """The manual's page of this name, which must be one of `titles()`."""
    return markdown((FOLDER / f"{name}.md").read_text("utf-8"))


def markdown(text: str) -> Child:
    """Markdown as page nodes. HTML in it stays text, and comments are dropped."""
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(_COMMENT.sub("", text))
    return _draw(SyntaxTreeNode(tokens), Counter())


def _draw(node: SyntaxTreeNode, anchors: Counter[str]) -> Child:
    children = [_draw(child, anchors) for child in node.children]
    match node.type:
        case "root" | "inline":
            return children
        case "text":
            return node.content
        case "softbreak":
            return " "
        case "code_inline":
            return el(html.Code, node.content)
        case "fence" | "code_block":
            return el(html.Pre, node.content, tabIndex=0)  # The arrow keys can then scroll it.
        case "table":
            return el(html.Table, children, cls="stacking")
        case "td":
            return el(html.Td, children, cls="wrap", data_label=_column_title(node) or None)
        case "heading":
            return el(_component_for(node), children, id=anchor_of(node, anchors), disable_n_clicks=True)
        case "link":
            return _link(str(node.attrs["href"]), children)
        case "image":
            source = str(node.attrs["src"])
            if not source.startswith("images/"):  # the browser may load nothing from other hosts
                return children
            return el(html.Img, src=link(f"/docs/{source}"), alt=node.content)
        case "ordered_list":
            return el(html.Ol, children, start=node.attrs.get("start"))
    return children if node.hidden else el(_component_for(node), children)


def _component_for(node: SyntaxTreeNode) -> type[Node]:
    kind: type[Node] = getattr(html, node.tag.capitalize())
    return kind


def _plain_text(node: SyntaxTreeNode) -> str:
    return "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))


def _column_title(cell: SyntaxTreeNode) -> str:
    table = cell
    while table.type != "table" and table.parent:
        table = table.parent
    headings = table.children[0].children[0].children
    return _plain_text(headings[cell.siblings.index(cell)])


def anchor_of(heading: SyntaxTreeNode, seen: Counter[str]) -> str:
    """The heading's anchor as GitHub names it, so that links work in both places. `seen` counts repeated ones."""
    name = re.sub(r"[^\w\- ]", "", _plain_text(heading).lower()).replace(" ", "-")
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}-{seen[name] - 1}"


def _link(href: str, label: Child) -> Child:
    """A link for the dashboard. One to a source file, which an installation may lack, is left as its text."""
    path, _, anchor = href.partition("#")
    if urlsplit(href).scheme:
        return external_link(label, href)
    if not path:
        return el(html.A, label, href=href)
    name = path.removeprefix("./").removesuffix(".md")
    return el(html.A, label, href=link(f"/docs/{name}") + (anchor and f"#{anchor}")) if name in titles() else label
