"""/failures: what failed or did not run, grouped by message."""

from dataclasses import replace

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build
from benchlake.dash_app.pages.alerts.parts import day_text
from benchlake.dash_app.pages.failures import parts
from benchlake.dash_app.pages.failures.known_issues import issue_form, issues_view
from benchlake.dash_app.pages.jobs.parts import NAME_COLUMNS, test_link
from benchlake.dash_app.request import Request
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.lab.failures import INTERNAL_COLUMNS, failure_groups, select_failures
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KNOWN_ISSUES
from benchlake.models.rows import Row

OWN_KEYS = ("view", "state", "message", "period")
VIEWS = {"groups": "By message", "tests": "By test", "known": "Known issues"}
GROUPS_PER_PAGE = 10
TESTS_PER_GROUP = 4
"""A group lists only a few tests, so that several groups fit a screen. Its own page lists all."""
MAX_NAMED_TESTBEDS = 3
"""More testbeds are only counted, to keep a group's summary short."""
MAX_MESSAGE_LENGTH = 5000
"""A group's own page has room for a traceback, but not for a whole log."""
_STATE_NOTES = {
    "new": "began in the last run",
    "persistent": "failing run after run",
    "flaky": "come and go",
    "not_run": "left no result",
    "fixed": "pass again",
}


def render(snapshot: Snapshot, request: Request) -> Child:
    view = request.choice("view", VIEWS)
    times = snapshot.results["start_time"]
    dated = request if view == "known" else _with_default_period(snapshot, request)
    selection = dated.selection(*OWN_KEYS)
    # Without `period`, the time range's "All" would lead back to last week.
    ranged = replace(dated, pairs=(*dated.without("period").pairs, ("period", "all")))
    summary = "Each test's state is as of its job's last run in the period"
    top: Child = [
        kit.page_header("Failures", summary, kit.time_range(ranged, times)),
        kit.tabs(request.without("message", "q", "sort"), "view", VIEWS),
        kit.filter_bar(request, facets(snapshot, selection), "tests"),
    ]
    if view == "known":
        return [top, issues_view(snapshot, request, selection)]
    found = select_failures(snapshot, selection, request.journals.read(KNOWN_ISSUES))
    if pattern := request.get("message"):
        found = found.filter(pl.col("pattern") == pattern)
    state = request.choice("state", ("all", *parts.STATES))
    shown = _with_test_names(snapshot, found if state == "all" else found.filter(state=state))
    if shown.is_empty():
        body = _empty_notice(request)
    elif pattern:
        body = [_group_details(request, shown), _tests_table(request, shown)]
    else:
        body = _group_list(request, shown) if view == "groups" else _tests_table(request, shown)
    return [top, _tiles(request, found, state), body]


def _with_default_period(snapshot: Snapshot, request: Request) -> Request:
    """The request, limited to a week unless it names a period.

    The week ends at the newest selected result, so that an old lake or build does not open empty.
    """
    if request.choice("period", ("week", "all")) == "all" or request.get("since") or request.get("until"):
        return request
    times = snapshot.results["start_time"].filter(result_mask(snapshot, request.selection(*OWN_KEYS)))
    if times.is_empty():
        return request
    since = times.sort()[-1] - parts.DEFAULT_LOOKBACK
    return replace(request, pairs=(*request.pairs, ("since", f"{since:%Y-%m-%d}")))


def _with_test_names(snapshot: Snapshot, found: pl.DataFrame) -> pl.DataFrame:
    """The failures with the columns that name each test, and without the internal ones."""
    return found.drop(INTERNAL_COLUMNS).hstack(snapshot.tests.select(NAME_COLUMNS)[found["test_index"]])


def _tiles(request: Request, found: pl.DataFrame, chosen: str) -> Child:
    """A tile that counts each state. A click filters by that state, or clears the filter if it is `chosen`."""

    def tile(state: str) -> Child:
        label, tone = parts.STATES[state]
        count = int((found["state"] == state).sum())
        href = request.link(state=None if state == chosen else state, page=None)
        node = kit.stat_tile(label, f"{count:,}", _STATE_NOTES[state], tone=tone if count else "neutral", href=href)
        return el(html.Div, node, cls="state-tile", aria_current=state == chosen or None)

    return kit.grid(*map(tile, parts.STATES), column=150, stretch=True)


def _group_list(request: Request, found: pl.DataFrame) -> Child:
    """One page of the failures, grouped by message."""
    groups = failure_groups(found)
    offset, pager = kit.paging(request, len(groups), GROUPS_PER_PAGE)
    rows = [
        _group_entry(request, group, found.filter(pl.col("pattern") == group["pattern"]))
        for group in groups.slice(offset, GROUPS_PER_PAGE).to_dicts()
    ]
    title = f"{kit.count_text(len(groups), 'message')} from {kit.count_text(len(found), 'test')}"
    tools = kit.row(pager, kit.download_button(request, "failures.csv", lambda: found.drop(NAME_COLUMNS)))
    return el(html.Div, kit.card(rows, title=title, aside=tools, flush=True), cls="failure-groups")


def _group_entry(request: Request, group: Row, tests: pl.DataFrame) -> Child:
    href = request.link(message=group["pattern"], page=None)
    rest = len(tests) - TESTS_PER_GROUP
    heading = el(
        html.Div, el(html.A, group["pattern"], href=href, cls="alert-title clamped"), _group_summary(request, group)
    )
    lines = [
        el(
            html.Div,
            test_link(row),
            el(html.Span, row["testbed"], cls="footnote"),
            parts.run_strip(row),
            cls="failed-test",
        )
        for row in tests.head(TESTS_PER_GROUP).to_dicts()
    ]
    more = el(html.A, f"{rest:,} more", href=href, cls="footnote") if rest > 0 else None
    return el(html.Article, heading, el(html.Div, lines, more), cls="failure-group")


def _group_summary(request: Request, group: Row) -> Child:
    """One line on a group: its counts by state, its testbeds, when it began, and its known issues."""
    testbeds = group["testbeds"]
    place = ", ".join(testbeds) if len(testbeds) <= MAX_NAMED_TESTBEDS else f"{len(testbeds)} testbeds"
    return kit.row(
        [
            kit.badge(f"{group[state]:,} {label.lower()}", tone)
            for state, (label, tone) in parts.STATES.items()
            if group[state]
        ],
        el(html.Span, joined(place, f"since {day_text(group['since'])}"), cls="footnote"),
        parts.group_issues(group, request.journals.read(KNOWN_ISSUES)),
    )


def _group_details(request: Request, found: pl.DataFrame) -> Child:
    """The newest message of one group, with a form for a known issue unless all its tests have one."""
    group = failure_groups(found).row(0, named=True)
    return kit.card(
        el(
            html.Div,
            el(html.Pre, (group["message"] or "No message")[:MAX_MESSAGE_LENGTH], cls="failure-message", tabIndex=0),
            _group_summary(request, group),
            issue_form(request, group) if group["known"] < group["tests"] else None,
            cls="stack",
        ),
        title="The newest of these messages",
        aside=kit.button("All messages", request.link(message=None, page=None, q=None, sort=None)),
    )


def _tests_table(request: Request, found: pl.DataFrame) -> Child:
    columns = [
        Column("test_id", "Test", test_link, wrap=True),
        Column("testbed", "Testbed", lambda row: el(html.Span, row["testbed"], cls="unbroken")),
        Column("state", "State", parts.state_badge),
        Column("recent", "Recent runs", parts.run_strip),
        Column("failed", "Failed", lambda row: f"{row['failed']:,} of {row['runs']:,}"),
        Column("since", "Since", lambda row: day_text(row["since"])),
        Column("build", "Build", lambda row: el(html.A, row["build"], href=link_to_build(row), title=row["job"])),
        parts.MESSAGE_COLUMN,
    ]
    return kit.table(request, found, columns, filename="failures.csv")


def _empty_notice(request: Request) -> Child:
    if request.filters or request.get("message") or request.get("state"):
        clear = kit.button("Show last week's failures", link(request.path), primary=True)
        return kit.empty_state("No failures match", "Remove a filter or widen the time range.", clear, icon="check")
    earlier = None if request.get("period") else kit.button("Look further back", request.link(period="all"))
    return kit.empty_state("No failures", "Every test passed in this period.", earlier, icon="check")
