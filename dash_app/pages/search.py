"""/search: every match of some words or a tag expression."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import link_to_test
from benchlake.dash_app.pages.commits.parts import commit_href
from benchlake.dash_app.pages.search_plot import plot_of
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.findings.entries import said_entries
from benchlake.etl.queries.measurements import select_results
from benchlake.etl.snapshot.search import SEARCHED_DIMENSIONS, SearchResults, search
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimensions import (
    TESTBED,
    VERSIONED,
)
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from benchlake.models.versions import short_version

MatchRow = Mapping[str, Any]
ROWS_PER_PAGE = 15
"""Fewer than usual, since the page has two tables."""
ENTRY_LINKS: dict[str, Callable[[MatchRow], str]] = {
    "alert": lambda entry: link(f"/alerts/{entry['name']}"),
    "testbed": lambda entry: link("/testbeds", testbed=entry["name"]),
    "job": lambda entry: link("/jobs", job=entry["name"]),
    "branch": lambda entry: link("/trending", branch=entry["name"]),
    "version": lambda entry: link("/jobs", dut_version=entry["name"]),
    "commit": lambda entry: commit_href(entry["name"]),
    "build": lambda entry: link("/build", job=entry["job"], build=entry["name"]),
    **dict.fromkeys(("note", "decision", "approval"), lambda entry: link("/comparisons", parse_qsl(entry["address"]))),
}
"""For each type of match that is not a test, the address of its page."""
_TEST_COLUMNS = [Column(each.key, each.label) for each in (TESTBED, *SEARCHED_DIMENSIONS) if each is not VERSIONED]
PLACEHOLDER = "Words in any order: a test, a job, a build, a branch, a commit or an alert"
CSIT_PLACEHOLDER = "Words in any order, or tags: mrr and (1c or 2c) and not imix"


def entry_link(entry: MatchRow) -> str:
    """The address that a row of `Matches.others` leads to."""
    return ENTRY_LINKS[entry["type"]](entry)


def entry_title(entry: MatchRow) -> str:
    """The text of a row of `Matches.others`, such as `nightly #12` for a build."""
    return f"{entry['job']} #{entry['name']}" if entry["job"] else short_version(entry["name"])


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection()
    text = request.get("q").strip()
    hint = CSIT_PLACEHOLDER if contents(snapshot).network_metrics else PLACEHOLDER
    box = kit.query_input(request, "q", "Query", placeholder=hint)
    help_button = kit.button("How to search", link("/docs/search"))
    said = said_entries(request.journals)
    try:
        found = _apply_filters(snapshot, selection, search(snapshot, request.triaged.alerts, text, said))
    except UsageError as error:  # The box stays, since its text may be half typed.
        summary = None
        body = [kit.empty_state("This search cannot be read", str(error), icon="alert")]
    else:
        summary = kit.count_text(len(found.tests) + len(found.others), "match", "matches")
        body = _tables(request, found, text)
    chips = kit.filter_bar(request, {}, "tests") if selection.filters else None
    return [kit.page_header("Search", summary, help_button), el(html.Div, box, cls="search-query"), chips, body]


def _apply_filters(snapshot: Snapshot, selection: Selection, found: SearchResults) -> SearchResults:
    """The matching tests that have a selected result. Any filter leaves out all other kinds of match."""
    if selection == Selection():
        return found
    key = ["testbed", "test_id"]
    selected = select_results(snapshot, selection).select(*key, "stream", "trending").unique()
    ranked = selected.cast(dict.fromkeys((*key, "stream"), pl.String)).sort(~pl.col("trending"), "stream")
    tests = found.tests.join(ranked.group_by(key).agg(streams="stream"), key, nulls_equal=True, maintain_order="left")
    # A row's link and its plot are of a stream that has the selected results.
    streams = pl.col("streams").list
    stream = pl.when(streams.contains(pl.col("stream"))).then("stream").otherwise(streams.first())
    return SearchResults(tests.with_columns(stream=stream).drop("streams"), found.others.clear())


def _plot_button(request: Request, text: str, tests: pl.DataFrame) -> Child:
    """The button that plots the tests which the table lists, and the reason if it leaves some out."""
    searched = [("search", text)] if text else []
    table_filter = request.get("tests.q").strip()
    narrowed = [[*searched, ("search", table_filter)]] if table_filter else []
    plot = plot_of(request, tests, [*narrowed, searched])
    if not plot.plotted:
        return None
    reason = el(html.Span, plot.reason, cls="muted plot-reason") if plot.reason else None
    return [kit.button(plot.title, plot.href, primary=True, of_view=True), reason]


def _tables(request: Request, found: SearchResults, text: str) -> list[kit.Node]:
    """The table of tests and that of other matches. The others come first if one of them matches exactly."""
    tests = found.tests.drop("exact")
    others = found.others.drop("exact")
    test_columns = [
        Column(
            "test", "Test", lambda row: el(html.A, row["test"] or row["test_id"], href=link_to_test(row)), wrap=True
        ),
        *(column for column in _TEST_COLUMNS if tests[column.name].is_not_null().any()),
    ]
    other_columns = [
        Column("type", "What"),
        Column("name", "Name", lambda row: el(html.A, entry_title(row), href=entry_link(row)), wrap=True),
        Column("detail", "About", wrap=True),
        Column("time", "When"),
    ]
    plot = partial(_plot_button, request, text)
    tables = []
    if len(tests):
        tables.append(
            kit.table(request, tests, test_columns, name="tests", title="Tests", page_size=ROWS_PER_PAGE, actions=plot)
        )
    if len(others):
        tables.append(
            kit.table(request, others, other_columns, name="others", title="Other matches", page_size=ROWS_PER_PAGE)
        )
    if found.others["exact"].any():
        tables.reverse()
    return tables or [kit.empty_state("Nothing matches", "Every word must match. Try fewer words.", icon="search")]
