"""/testbeds: every testbed at a glance, and what changed when."""

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.pages.address_keys import table_reset
from benchlake.dash_app.pages.testbeds.testbed import (
    events_table,
    filter_chips,
    noise_text,
    testbed_view,
    time_range_control,
)
from benchlake.dash_app.request import TABLE_KEYS, Request
from benchlake.etl.queries.lab.testbeds import Testbeds
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.rows import Row


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection()
    found = Testbeds(snapshot, selection)
    if len(found.names) == 1:
        return testbed_view(snapshot, request, selection, found)
    header = kit.page_header(
        "Testbeds", kit.count_text(len(found.names), "testbed"), time_range_control(snapshot, request)
    )
    filters = filter_chips(request, selection) if selection.filters else None
    if not found.names:
        return [header, filters, _no_testbeds(request)]
    # The static report has its own heading, and no controls.
    return [None if request.static else [header, filters], _overview(request, found), events_table(request, found)]


def _no_testbeds(request: Request) -> Child:
    if not request.filters:
        return kit.empty_state("This lake has no testbeds yet", "A testbed is listed from its first result on.")
    everything = kit.button("Show all testbeds", link("/testbeds"), primary=True)
    advice = "Check the testbed's name, or widen the time range."
    return kit.empty_state("No testbeds match", advice, everything, icon="search")


def _overview(request: Request, found: Testbeds) -> Child:
    def name(row: Row) -> Child:
        href = request.link(testbed=row["testbed"], **dict.fromkeys(TABLE_KEYS), **table_reset("changes"))
        anchor = el(html.A, row["testbed"], href=href) if row["testbed"] else "No testbed"
        return [anchor, el(html.P, row["cpu"], cls="footnote") if row["cpu"] else None]

    def percent(column: str, label: str) -> Column:
        return Column(column, label, lambda row: noise_text(row[column]))

    columns = [
        Column("testbed", "Testbed", name, wrap=True),
        Column("machines", "Machines"),
        Column("runs", "Runs"),
        percent("noise_percent", "Typical noise"),
        percent("high_noise_percent", "Noisiest tenth"),
        percent("sibling_percent", "Siblings differ by"),
        Column("last_run", "Last run (UTC)"),
        Column("last_changed", "Last change (UTC)"),
    ]
    return kit.table(request, found.overview(), columns, filename="testbeds.csv", page_size=40)
