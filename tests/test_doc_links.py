"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from benchlake.dash_app.manual import anchor_of
from tests.conftest import CHECKOUT

PAGES = sorted(path for folder in (".", "docs", "notebooks") for path in (CHECKOUT / folder).glob("*.md"))


@cache
def nodes(path):
    return list(SyntaxTreeNode(MarkdownIt().enable("table").parse(path.read_text("utf-8"))).walk())


def anchors(path):
    seen = Counter()
    return {anchor_of(node, seen) for node in nodes(path) if node.type == "heading"}


def broken_links(page):
    addresses = [node.attrs.get("href") or node.attrs["src"] for node in nodes(page) if node.type in ("link", "image")]
    return [address for address in addresses if not urlsplit(address).scheme and not resolves(page, address)]


def resolves(page, address):
    path, _, anchor = unquote(address).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `top`\n[a](#the-top) [b](a.md#end) [c](b.md) ![d](d.png) [e](https://example.org) `[f](f)`")
    assert broken_links(page) == ["a.md#end", "b.md", "d.png"]
