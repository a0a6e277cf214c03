"""/telemetry: the chosen tests' counters over time, one run's, or the difference between two runs."""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import link_to_test
from benchlake.dash_app.pages.columns import dimension_columns
from benchlake.dash_app.pages.telemetry.history import LABEL_PREFIX, history_view
from benchlake.dash_app.pages.telemetry.runs import difference_view, run_view
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.telemetry.runs import find_run, telemetry_tests
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect, NameLength
from benchlake.models.dimensions import TESTBED, named_in, of_aspects
from benchlake.models.rows import Row

VIEWS = {"history": "Over time", "run": "One run", "diff": "Difference"}
OWN_KEYS = ("view", "counter", "by", "interfaces", "run", "ref")
MOST_TESTS = 3
"""Each test that is drawn reads the telemetry of all its runs from the lake. Without a filter, only one is drawn."""


def render(snapshot: Snapshot, request: Request) -> Child:
    label_keys = [key for key, _ in request.pairs if key.startswith(LABEL_PREFIX)]
    selection = request.selection(*OWN_KEYS, *label_keys).on_history()
    # A click on a sample sets `run` alone.
    view = "run" if request.get("run") and not request.get("view") else request.choice("view", VIEWS)
    if not contents(snapshot).telemetry and not request.filters:
        return [kit.page_header("Telemetry"), _no_telemetry(request)]
    tests = telemetry_tests(snapshot, request.triaged, selection)
    times = snapshot.results["history_time"]
    shown = tests.head(MOST_TESTS if selection.filters else 1)
    summary = f"{kit.count_text(len(tests), 'test')} with telemetry"
    if view == "history" and len(shown) < len(tests):
        summary += f"; showing {len(shown)}. Pick another from the list below."
    header = kit.page_header("Telemetry", summary, kit.time_range(request, times))
    filters = kit.filter_bar(request, facets(snapshot, selection), "tests")
    if tests.is_empty():
        return [header, filters, _no_telemetry(request)]
    if view == "history":
        body = history_view(snapshot, request, selection, shown)
    else:
        name = request.get("run")
        run = find_run(snapshot, name) if name else snapshot.results.row(tests["newest"][0], named=True)
        body = run_view(snapshot, request, run) if view == "run" else difference_view(snapshot, request, run)
    return [header, filters, _tabs(request, view), body, _tests_table(request, tests) if len(tests) > 1 else None]


def _tabs(request: Request, current: str) -> Child:
    # The link to the history drops `run`, which alone would open that run's view again.
    links = {view: request.link(view=view) for view in VIEWS} | {"history": request.link(view=None, run=None, ref=None)}
    tabs = [el(html.A, label, href=links[view], aria_current=view == current or None) for view, label in VIEWS.items()]
    return kit.tab_row(tabs, "view")


def _tests_table(request: Request, tests: pl.DataFrame) -> Child:
    def show_link(row: Row) -> Child:
        place = {"test_id": row["test_id"], "testbed": row["testbed"] or None, "stream": row["stream"]}
        return el(
            html.A, "Show", href=request.link(**place, run=None, ref=None, **{"tests.q": None, "tests.page": None})
        )

    def suspect_link(row: Row) -> Child:
        return row["alert"] and el(html.A, row["suspect"], href=link(f"/alerts/{row['alert']}"))

    places = dimension_columns([TESTBED, *named_in(NameLength.USUAL), *of_aspects(Aspect.METHOD)])
    columns = [
        Column("test_id", "Telemetry", show_link),
        Column("test", "Test", lambda row: el(html.A, row["test"], href=link_to_test(row)), wrap=True),
        *(column for column in places if tests[column.name].count()),
        Column("stream", "Stream"),
        Column("runs", "Runs"),
        Column("suspect", "Open alert's suspect", suspect_link),
    ]
    rows = tests.select(*(column.name for column in columns), "alert")
    return kit.table(request, rows, columns, name="tests", title="Tests with telemetry", page_size=10)


def _no_telemetry(request: Request) -> Child:
    advice = (
        "A result has telemetry if its file holds lines of Prometheus text under the key telemetry, "
        "or if the plan that ran it collects some. Measurements are under Trending."
    )
    clear = kit.button("Clear the filters", link(request.path), primary=True) if request.filters else None
    title = "No telemetry matches" if request.filters else "This lake has no telemetry"
    return kit.empty_state(title, advice, clear, kit.button("Trending", link("/trending", request.filters)))
