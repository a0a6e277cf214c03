"""Throughput against cores, beside perfect scaling and what the NIC, its link and its PCIe slot can carry."""

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.scaling import LIMITS, speedup_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.scaling import RATES, core_lines, speedup
from benchlake.etl.queries.releases.values import release_series, series_statistics
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.units import format_value

# A chart has one set of limits, and those of one-way traffic are lower.
CHART_KEYS = ("testbed", "area", "frame_size", "nic", "metric", "unit", "directions")
LINE_KEYS = ("test", "driver", "edition", "line")
EXPLANATION = "Solid lines are means, as measured. Dotted lines are perfect scaling from the best rate per core."
COLUMNS = (
    METRIC_COLUMN,
    value_column("mean", "Mean"),
    Column("speedup", "Speedup", lambda row: None if row["speedup"] is None else f"{row['speedup']:.2f}"),
    value_column("perfect", "Perfect"),
    Column("of_perfect_percent", "Of perfect", lambda row: (share := row["of_perfect_percent"]) and f"{share:.0f}%"),
    gallery.LIMIT_COLUMN,
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return not core_lines(release_series(snapshot, selection, RATES)).is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    rows = speedup(series_statistics(snapshot, selection, release_series(snapshot, selection, RATES)))
    rows = gallery.with_editions(rows).sort("core_count")
    rows, charts, pager = gallery.line_gallery(request, rows, CHART_KEYS, LINE_KEYS)
    return [
        gallery.toolbar(EXPLANATION, pager),
        el(html.Div, kit.grid(list(map(_card, charts)), column=480), cls="gallery"),
        gallery.rows_table(request, rows, COLUMNS, "speedup", "stdev", "runs", *LIMITS, "directions"),
    ]


def _card(chart: list[Row]) -> Child:
    lines = gallery.chart_lines(chart, "test", "core_count", varying="cores")
    title = gallery.chart_title(chart)
    limits = [f"{label} {format_value(chart[0][name], 'pps')}" for name, label in LIMITS.items() if chart[0][name]]
    heading = "One-way limits" if chart[0]["directions"] == 1 else "Limits"
    return kit.card(
        kit.chart(speedup_figure(lines), title),
        gallery.lines_legend(lines),
        title=title,
        note=[
            gallery.shared_setup(chart),
            el(html.Br),
            f"{heading}: {joined(*limits)}" if limits else "No known limits",
        ],
    )
