"""Throughput against the number of routes, tunnels, MACs or sessions."""

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.scaling import scale_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.scaling import RATES, against_scale, scale_lines
from benchlake.etl.queries.releases.values import release_series, series_statistics
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

CHART_KEYS = ("testbed", "area", "scale_unit", "frame_size", "cores", "metric", "unit")
LINE_KEYS = ("family", "driver", "edition", "line")
EXPLANATION = "A line joins the means of tests that differ only in scale, which * stands for in their name."
COLUMNS = (
    METRIC_COLUMN,
    Column("scale", "Scale", lambda row: f"{row['scale']:,} {row['scale_unit'] or ''}"),
    value_column("mean", "Mean"),
    value_column("stdev", "Stdev"),
    Column("change_percent", "From smallest", lambda row: kit.percent_text(row["change_percent"])),
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return not scale_lines(release_series(snapshot, selection, RATES)).is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    frequencies = gallery.requested_frequencies(request)
    statistics = series_statistics(snapshot, selection, release_series(snapshot, selection, RATES), frequencies)
    rows = gallery.with_editions(against_scale(statistics)).sort("scale")
    rows, charts, pager = gallery.line_gallery(request, rows, CHART_KEYS, LINE_KEYS)
    return [
        gallery.toolbar(EXPLANATION, pager, gallery.normalise_toggle(request)),
        gallery.frequency_notice(rows, frequencies),
        el(html.Div, kit.grid(list(map(_card, charts)), column=480), cls="gallery"),
        gallery.rows_table(request, rows, COLUMNS, "scale", "scale_unit", "family", "runs"),
    ]


def _card(chart: list[Row]) -> Child:
    lines = gallery.chart_lines(chart, "family", "scale")
    title = gallery.chart_title(chart)
    figure = kit.chart(scale_figure(lines), title, height=260)
    return kit.card(figure, gallery.lines_legend(lines), title=title, note=gallery.shared_setup(chart))
