"""NFV service density: a heat map for each way of sharing cores, and the change between them."""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.density import change_map, rate_map
from benchlake.dash_app.kit import Child, Column, Figure, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.pages.releases.views.spread_parts import change_column
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.density import WEEKLY_WINDOW, density_series, service_density
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.units import scale_for
from benchlake.models.versions import version_key

GRIDS_PER_PAGE = 6
SHARES = {"1t": "Two functions on a core", "2t": "One function on a core", "1c": "One function on a core"}
"""What each way of sharing cores means, by its mark in a test's name."""
EXPLANATION = "Each cell is a mean. An empty one was not run, or never passed."
NOT_THE_RELEASE = "Not measured on this release"
WEEKLY = (
    "The release has no such results, so these are of other versions: each test's last weekly run "
    f"in the {WEEKLY_WINDOW.days} days before the release's testing ended. The table gives each one's version."
)
COLUMNS = (
    METRIC_COLUMN,
    Column("instances", "Instances"),
    Column("functions", "Functions"),
    Column("runs", "Runs"),
    value_column("mean", "Mean"),
    value_column("stdev", "Stdev"),
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    _, series = density_series(snapshot, selection)
    return not series.is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    frequencies = gallery.requested_frequencies(request)
    rows = gallery.with_editions(service_density(snapshot, selection, frequencies))
    is_weekly = rows["trending"].any()
    if is_weekly:
        rows = rows.with_columns(edition=pl.lit("weekly"))
    grids = rows.partition_by("grid")
    size = max(len(grids), 1) if request.static else GRIDS_PER_PAGE
    offset, pager = kit.paging(request, len(grids), size)
    has_changes = rows["from_1t_percent"].is_not_null().any()
    change_columns = [change_column("from_1t_percent", "From 1t")] if has_changes else []
    versions = [Column("version", "Weekly version")] if is_weekly else []
    cards = [_card(grid.to_dicts()) for grid in grids[offset : offset + size]]
    return [
        el(html.Div, el(html.H2, NOT_THE_RELEASE), el(html.P, WEEKLY), cls="stand-in", role="note")
        if is_weekly
        else None,
        gallery.toolbar(EXPLANATION, pager, gallery.normalise_toggle(request)),
        gallery.frequency_notice(rows, frequencies),
        el(html.Div, cards, cls="density-grids"),
        gallery.rows_table(request, rows, [*versions, *COLUMNS, *change_columns], "density", "share"),
    ]


def _card(cells: list[Row]) -> Child:
    is_weekly = cells[0]["trending"]
    title = joined(gallery.chart_title(cells), "weekly runs" if is_weekly else None)
    height = 70 + 38 * len({cell["instances"] for cell in cells})
    panels = [
        el(html.Div, el(html.H3, name), kit.chart(figure, joined(title, name), height=height))
        for name, figure in _maps(cells).items()
    ]
    newest = max((cell["version"] for cell in cells if cell["version"]), key=version_key, default=None)
    note = joined(cells[0]["service"], gallery.shared_setup(cells), newest)
    warning = kit.badge(NOT_THE_RELEASE, "warn", hint=WEEKLY) if is_weekly else None
    card = kit.card(kit.grid(panels, column=300, stretch=True), title=title, note=note, aside=warning)
    return el(html.Div, card, cls="wide" if len(panels) > 1 else None)


def _maps(cells: list[Row]) -> dict[str, Figure]:
    """A map of rates for each way of sharing cores, then one of the change between them, by heading."""
    highest = max(cell["mean"] for cell in cells)
    unit = scale_for(highest, cells[0]["unit"]).label
    maps = {}
    for share in dict.fromkeys(cell["share"] for cell in cells):
        heading = joined(f"{SHARES.get(share, 'Functions')} ({share})", unit)
        maps[heading] = rate_map([cell for cell in cells if cell["share"] == share], highest)
    if changed := [cell for cell in cells if cell["from_1t_percent"] is not None]:
        maps["Change from 1t to 2t"] = change_map(changed)
    return maps
