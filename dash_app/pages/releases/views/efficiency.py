"""What a packet costs in processor cycles, which can be compared across testbeds and core counts."""

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.ranked import cycles_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.pages.releases.views.boxes import BY_SETUP, CHARTS_PER_PAGE
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.scaling import RATES, efficiency, with_packet_cost
from benchlake.etl.queries.releases.values import release_series, series_statistics
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

EXPLANATION = (
    "Cores times clock frequency, over the mean rate. A pale bar is a test at a NIC or link limit: it costs less."
)
COLUMNS = (
    METRIC_COLUMN,
    value_column("mean", "Mean"),
    Column("ghz", "GHz"),
    Column("cycles_per_packet", "Cycles per packet"),
    gallery.LIMIT_COLUMN,
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return not with_packet_cost(release_series(snapshot, selection, RATES)).is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    frequencies = request.settings.frequencies
    statistics = series_statistics(snapshot, selection, release_series(snapshot, selection, RATES))
    all_rows = gallery.with_editions(efficiency(statistics, frequencies))
    rows, charts, pager = gallery.gallery(
        request,
        all_rows.drop_nulls("cycles_per_packet"),  # The notice names testbeds that drop out for lack of their GHz.
        BY_SETUP.chart_keys,
        BY_SETUP.test_keys,
        most=BY_SETUP.most_tests,
        per_page=CHARTS_PER_PAGE,
    )
    styles = gallery.edition_styles(rows)
    return [
        gallery.toolbar(EXPLANATION, pager),
        gallery.frequency_notice(all_rows, frequencies, "Left out"),
        el(html.Div, [_card(chart, styles) for chart in charts], cls="stack gallery"),
        gallery.rows_table(request, rows, COLUMNS, "efficiency", "runs"),
    ]


def _card(chart: list[Row], styles: dict[str, kit.SeriesStyle]) -> Child:
    lanes = gallery.chart_lanes(chart, styles)
    title = gallery.chart_title(chart)
    return kit.card(
        kit.chart(cycles_figure(chart, lanes), title, height=lanes.height),
        title=title,
        note=joined(gallery.shared_setup(chart), f"{chart[0]['ghz']:g} GHz", "lower is better"),
        aside=gallery.lanes_legend(lanes, styles),
    )
