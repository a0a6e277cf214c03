"""Latency by percentile at each load, from the histograms of each test's newest run."""

from itertools import chain, cycle

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.percentiles import Curve, load_curves, load_legend, percentile_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import PLACE_COLUMNS, joined, link_to_test
from benchlake.dash_app.pages.columns import value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.latency import STATISTICS, latency_by_load, latency_series
from benchlake.etl.queries.samples import histograms
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.metrics import DIRECTIONS
from benchlake.models.csit.normalisation import normalised
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import GROUPING, named_in, stored_columns
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

CHART_KEYS = ("testbed", GROUPING.key, *stored_columns(named_in(NameLength.BRIEF)), "test", "test_id")
DASHES = {"solid": "solid", "dot": "dotted", "dash": "dashed", "dashdot": "dash-dotted"}
"""Plotly's line styles, and the word for each. They tell editions apart, so a chart has at most so many."""
CHARTS_PER_PAGE = 4
"""Few, as each chart reads its runs' histograms from the lake."""
EXPLANATION = "Charts show each test's newest run, at loads in percent of PDR. The table has means over all its runs."
COLUMNS = (
    Column("direction", "Direction"),
    Column("load_percent", "Load", lambda row: f"{row['load_percent']}%"),
    *(value_column(name, "Mean" if name == "avg" else name.capitalize()) for name in STATISTICS),
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return not latency_series(snapshot, selection).is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    frequencies = gallery.requested_frequencies(request)
    rows = gallery.with_editions(latency_by_load(snapshot, selection, frequencies))
    # `normalised` goes by the metric. All latencies scale alike, so any one of them gives the histograms' factor.
    rows = rows.with_columns(unit=pl.lit("s"), metric=pl.lit("latency_forward_50_avg"))
    rows = rows.with_columns(factor=1.0 if frequencies is None else normalised(pl.lit(1.0), frequencies))
    rows, charts, pager = gallery.gallery(
        request, rows, CHART_KEYS, ["edition"], most=len(DASHES), per_page=CHARTS_PER_PAGE
    )
    drawn = [row["result_index"] for chart in charts for row in _newest_rows(chart).values()]
    encoded = histograms(request.lake, snapshot, drawn)
    return [
        gallery.toolbar(EXPLANATION, pager, gallery.normalise_toggle(request)),
        gallery.frequency_notice(rows, frequencies),
        el(html.Div, [_card(snapshot, chart, encoded) for chart in charts], cls="stack gallery"),
        gallery.rows_table(request, rows, COLUMNS, "percentiles", "runs"),
    ]


def _newest_rows(chart: list[Row]) -> dict[int, Row]:
    """The row of each edition's newest run, by its slot."""
    return {row["slot"]: row for row in sorted(chart, key=lambda row: row["result_index"])}


def _card(snapshot: Snapshot, chart: list[Row], encoded: dict[int, dict[str, str]]) -> Child:
    """One test's percentile plots, a panel for each direction, from the newest run of each edition."""
    newest = _newest_rows(chart)
    curves: dict[str, list[Curve]] = {direction: [] for direction in DIRECTIONS}
    notes = []
    for slot, dash in zip(sorted(newest, reverse=True), cycle(DASHES)):
        row = newest[slot]
        run = f"{row['edition']} build {snapshot.results['build'][row['result_index']]}"
        notes.append(f"{run} ({DASHES[dash]})" if len(newest) > 1 else run)
        found = encoded[row["result_index"]]
        for direction, of_direction in curves.items():
            of_direction += load_curves(found, direction, run, dash=dash, factor=row["factor"])
    figures = {
        direction: figure
        for direction, of_direction in curves.items()
        if (figure := percentile_figure(of_direction))["data"]
    }
    first = chart[0]
    panels = [
        el(
            html.Div,
            el(html.H3, direction.capitalize()),
            kit.chart(figure, f"{first['test']}, {direction} latency", height=220),
        )
        for direction, figure in figures.items()
    ]
    return kit.card(
        kit.grid(panels, stretch=True) if panels else el(html.P, "This run has no histograms.", cls="muted"),
        title=el(html.A, first["test"], href=link_to_test(first), title=first["test_id"]),
        note=joined(*(first[key] for key in PLACE_COLUMNS), *notes),
        aside=load_legend(chain.from_iterable(curves.values())),
    )
