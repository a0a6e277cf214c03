"""The rate that a test sustains for half an hour, beside the NDR and PDR that short trials find."""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.ranked import box_figure
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.pages.releases.views.spread_parts import RATE_STYLES, change_column, rate_columns, with_builds
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.spread import rate_statistics, soak_against_searches
from benchlake.etl.queries.releases.values import release_series
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

DRAWN_RATES = ("pdr", "ndr", "soak")
STYLES = {describe(rate).label: RATE_STYLES[rate] for rate in DRAWN_RATES}
CHART_KEYS = ("testbed", "cores", "unit", "release", "version")
TEST_KEYS = ("area", "test", "frame_size", "driver", "nic", "family")
MOST_TESTS = 10
"""In one chart. Fewer than in other box plots, as each test takes three lanes."""
CHARTS_PER_PAGE = 4
EXPLANATION = "Each dot is a run. Soak is the lower bound of the critical rate."
COLUMNS = (
    *rate_columns(*DRAWN_RATES),
    change_column("from_ndr_percent", "Soak from NDR"),
    change_column("from_pdr_percent", "Soak from PDR"),
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return not release_series(snapshot, selection, ["soak"]).is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    frequencies = gallery.requested_frequencies(request)
    statistics = rate_statistics(snapshot, selection, frequencies, having="soak")
    rows = gallery.with_editions(soak_against_searches(statistics))
    # A test's lanes are its rates, where other views have its releases.
    labels = {rate: describe(rate).label for rate in DRAWN_RATES}
    boxes = with_builds(snapshot, selection, statistics.filter(pl.col("metric").is_in(DRAWN_RATES)))
    boxes = boxes.with_columns(edition=pl.col("metric").cast(pl.String).replace(labels))
    _, charts, pager = gallery.gallery(request, boxes, CHART_KEYS, TEST_KEYS, most=MOST_TESTS, per_page=CHARTS_PER_PAGE)
    return [
        gallery.toolbar(EXPLANATION, pager, gallery.normalise_toggle(request)),
        gallery.frequency_notice(rows, frequencies),
        el(html.Div, list(map(_card, charts)), cls="stack gallery"),
        gallery.rows_table(request, rows, COLUMNS, "soak"),
    ]


def _card(chart: list[Row]) -> Child:
    lanes = gallery.chart_lanes(chart, STYLES)
    title = joined(chart[0]["testbed"], "Soak against NDR and PDR")
    return kit.card(
        kit.chart(box_figure(chart, lanes), title, height=lanes.height),
        title=title,
        note=joined(gallery.shared_setup(chart), chart[0]["version"]),
        aside=gallery.lanes_legend(lanes, STYLES),
    )
