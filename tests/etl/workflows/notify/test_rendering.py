"""The exact text of a digest in each format."""

import pytest

from benchlake.etl.workflows.notify.digest import Digest, DigestItem, DigestSection, LatestRun
from benchlake.etl.workflows.notify.rendering import as_chat, as_html, as_markdown, as_text

URL = "https://bench.example.org/jobs?job=_a_&page=2"
DIGEST = Digest(
    "benchlake: 2 failed tests",
    [LatestRun("<i>ci", "7", "2026-01-08", "1.2\n3", 40, 2)],
    [DigestSection("Failures", [DigestItem("<b> & *x*", ["@here\r\n{{ 1 }}"], URL), DigestItem("And <1> more")])],
    "https://bench.example.org/",
)
SILENT_HERE = "@\N{ZERO WIDTH SPACE}here"


def test_text_has_each_value_on_one_line():
    assert as_text(DIGEST).split("\n") == [
        "Latest runs",
        "- <i>ci: build 7 of 2026-01-08, version 1.2 3, 40 passed, 2 failed",
        "",
        "Failures",
        "- <b> & *x*",
        "  @here {{ 1 }}",
        f"  {URL}",
        "- And <1> more",
        "",
        "https://bench.example.org/",
    ]


def test_chat_has_no_runs_and_mentions_nobody():
    assert as_chat(DIGEST) == as_text(DIGEST).partition("\n\n")[2].replace("@here", SILENT_HERE)


def test_markdown_escapes_names_but_not_links():
    assert as_markdown(DIGEST).split("  \n") == [
        "Failures",
        r"- \<b\> \& \*x\*",
        f"  {SILENT_HERE} {{{{ 1 }}}}",
        f"  {URL}",
        r"- And \<1\> more",
        "",
        "https://bench.example.org/",
    ]


def test_html_escapes_every_value_once():
    html = as_html(DIGEST).replace(' style="text-align:left;border-bottom:1px solid #ccc"', "")
    assert html.split("\n")[3:] == [
        "<tr><th>Job </th><th>Build </th><th>Date </th><th>Version </th><th>Passed </th><th>Failed </th></tr>",
        "<tr><td>&lt;i&gt;ci </td><td>7 </td><td>2026-01-08 </td><td>1.2 3 </td><td>40 </td><td>2 </td></tr>",
        "</table>",
        "<h3>Failures</h3>",
        f'<p><a href="{URL.replace("&", "&amp;")}"><b>&lt;b&gt; &amp; *x*</b></a><br>@here {{{{ 1 }}}}</p>',
        "<p><b>And &lt;1&gt; more</b></p>",
        '<p><a href="https://bench.example.org/"><b>Open the dashboard</b></a></p>',
        "</div>",
    ]


@pytest.mark.parametrize("render", [as_text, as_chat, as_markdown, as_html])
def test_only_an_empty_digest_says_that_nothing_is_new(render):
    assert "Nothing new." in render(Digest("benchlake: nothing new", [], [], None))
    assert "Nothing new." not in render(DIGEST._replace(url=None))
