"""/telemetry: the chosen tests' counters over time, one run's, or the difference between two runs."""

from dataclasses import replace

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import link_to_test
from benchlake.dash_app.pages.address_keys import table_reset, without_stale_sort
from benchlake.dash_app.pages.columns import dimension_columns
from benchlake.dash_app.pages.telemetry.chosen_runs import choose_runs, left_out_notice
from benchlake.dash_app.pages.telemetry.history import LABEL_PREFIX, history_view
from benchlake.dash_app.pages.telemetry.runs import difference_view, run_view
from benchlake.dash_app.pages.trending.axes import HISTORY_AXIS_KEY
from benchlake.dash_app.pages.trending.lens import range_keys
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.telemetry.runs import telemetry_tests
from benchlake.etl.snapshot.matching import named_values, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect, NameLength
from benchlake.models.dimensions import TESTBED, named_in, of_aspects
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

VIEWS = {"history": "Over time", "run": "One run", "diff": "Difference"}
OWN_KEYS = ("view", "counter", "by", "interfaces", "run", "ref", HISTORY_AXIS_KEY)
MOST_TESTS = 3
"""Each test that is drawn reads the telemetry of all its runs from the lake. Without a filter, only one is drawn."""


def render(snapshot: Snapshot, request: Request) -> Child:
    label_keys = [key for key, _ in request.pairs if key.startswith(LABEL_PREFIX)]
    selection = request.selection(*OWN_KEYS, *label_keys).on_history()
    view = _chosen_view(snapshot, request, selection)
    if not contents(snapshot).telemetry:
        return [kit.page_header("Telemetry"), _no_telemetry(request, "This lake has no telemetry")]
    tests = telemetry_tests(snapshot, request.triaged, selection)
    times = snapshot.results["history_time"]
    shown = tests.head(MOST_TESTS if selection.filters else 1)
    summary = f"{kit.count_text(len(tests), 'test')} with telemetry"
    if view == "history" and len(shown) < len(tests):
        summary += f"; showing {len(shown)}. Pick another from the list below."
    header = kit.page_header("Telemetry", summary, kit.time_range(request, times))
    filters = kit.filter_bar(request, facets(snapshot, selection), "tests")
    if tests.is_empty():
        clear = kit.button("Clear the filters", link(request.path), primary=True)
        return [header, filters, _no_telemetry(request, "No telemetry matches", clear)]
    if view == "history":
        body = [_tabs(request, selection, view), history_view(snapshot, request, selection, shown)]
        return [header, filters, body, _tests_table(request, tests)]
    chosen = choose_runs(snapshot, request, result_mask(snapshot, selection), tests)
    # Links name the view, which may only have been implied, and do not pass on a run that is not shown.
    request = replace(request, pairs=(*request.without("view", *chosen.left_out).pairs, ("view", view)))
    body = [
        _tabs(request, selection, view),
        left_out_notice(chosen, shows_reference=view == "diff"),
        (run_view if view == "run" else difference_view)(snapshot, request, chosen),
    ]
    return [header, filters, body, _tests_table(request, tests)]


def _chosen_view(snapshot: Snapshot, request: Request, selection: Selection) -> str:
    """The key of VIEWS that the address names or implies."""
    view = request.choice("view", VIEWS)
    if view == "history" and request.get("run"):  # A click on a sample sets `run` alone.
        return "run"
    if not request.get("view") and _names_one_build(snapshot, selection):  # Its history would be one dot.
        return "diff"
    return view


def _names_one_build(snapshot: Snapshot, selection: Selection) -> bool:
    return len({build for text in selection.values("build") for build in named_values(snapshot, "build", text)}) == 1


def _tabs(request: Request, selection: Selection, current: str) -> Child:
    # The link to the history drops `run` and a single build, as either would open that run's view again.
    every_build = {"build": None} if _names_one_build(request.snapshot, selection) else {}
    links = {view: request.link(view=view) for view in VIEWS}
    links["history"] = request.link(view=None, run=None, ref=None, **every_build)
    tabs = [el(html.A, label, href=links[view], aria_current=view == current or None) for view, label in VIEWS.items()]
    return kit.tab_row(tabs, "view")


def _tests_table(request: Request, tests: pl.DataFrame) -> Child:
    """The table that leads to each of the tests; None if there is only one."""
    if len(tests) == 1:
        return None

    def show_link(row: Row) -> Child:
        place = {"test_id": row["test_id"], "testbed": row["testbed"] or None, "stream": row["stream"]}
        return el(html.A, "Show", href=request.link(**place, run=None, ref=None, **table_reset("tests")))

    def test_link(row: Row) -> Child:
        return el(html.A, row["test"], href=link_to_test(row, **range_keys(request)))

    def suspect_link(row: Row) -> Child:
        return row["alert"] and el(html.A, row["suspect"], href=link(f"/alerts/{row['alert']}"))

    places = dimension_columns([TESTBED, *named_in(NameLength.USUAL), *of_aspects(Aspect.METHOD)])
    columns = [
        Column("test_id", "Telemetry", show_link),
        Column("test", "Test", test_link, wrap=True),
        *(column for column in places if tests[column.name].count()),
        Column("stream", "Stream"),
        Column("runs", "Runs"),
        Column("suspect", "Open alert's suspect", suspect_link),
    ]
    rows = tests.select(*(column.name for column in columns), "alert")
    sortable = without_stale_sort(request, "tests", columns)
    return kit.table(sortable, rows, columns, name="tests", title="Tests with telemetry", page_size=10)


def _no_telemetry(request: Request, title: str, action: Child = None) -> Child:
    advice = (
        "A result has telemetry if its file holds lines of Prometheus text under the key telemetry, "
        "or if the plan that ran it collects some. Measurements are under Trending."
    )
    return kit.empty_state(title, advice, action, kit.button("Trending", link("/trending", request.filters)))
