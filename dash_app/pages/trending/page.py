"""/trending: a few series share their charts; many get small charts or a heat map, a page at a time."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.heat_map import COLOURS, FULL_COLOUR_PERCENT, MARGIN, MOST_COLUMNS, heat_map_figure
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import full_name, joined, place_name, short_names
from benchlake.dash_app.pages.trending import kept
from benchlake.dash_app.pages.trending.details import changes_table
from benchlake.dash_app.pages.trending.lab_notes import notes_card
from benchlake.dash_app.pages.trending.lens import VIEW_KEYS, range_and_lens, requested_lens, view_switches
from benchlake.dash_app.pages.trending.point import point_drawer
from benchlake.dash_app.pages.trending.scaling import AXIS_KEY, scaling_points, scaling_view
from benchlake.dash_app.pages.trending.scope import (
    MOST_OVERLAID,
    ChartScope,
    marks_legend,
)
from benchlake.dash_app.request import Request
from benchlake.etl.queries.facets import STREAM_KEYS, facets
from benchlake.etl.queries.measurements import export_batches, select_results
from benchlake.etl.queries.output import Rows
from benchlake.etl.queries.trends.choice import TrendChoice, choose
from benchlake.etl.queries.trends.scaling import scaling_axes
from benchlake.etl.queries.trends.series import (
    RECENT,
    RECENT_SIZE,
    DisplayOptions,
    Trend,
    shown_values,
    sort_by_recent_change,
    with_recent_change,
)
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import METRICS, describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

MOST_IN_A_CARD = 4
"""A small chart has room for so many series. A test with more gets further cards."""
WIDEST_RATIO = 20
"""Series of a custom metric that differ by more than this factor get separate charts, or the smaller would lie flat."""
CARDS_PER_PAGE = 12
ROWS_PER_PAGE = 30
FAMILIES = {"throughput": "Throughput", "bandwidth": "Bandwidth", "latency": "Latency", "other": "Other"}
LAYOUTS = {"overlay": "Overlay", "grid": "Grid", "heatmap": "Heat map", "scaling": "Scaling"}


class Drawing(NamedTuple):
    """What a layout puts on the page."""

    controls: Child
    charts: Child
    trends: list[Trend]
    """Those that the charts show."""
    series: pl.DataFrame
    """Those of all its pages."""


class RankedCards(NamedTuple):
    """One family's series, grouped into cards and put in the order to show."""

    controls: Child
    series: pl.DataFrame
    """Each has its `card` and its recent change."""
    cards: pl.DataFrame
    """For each card, its series with the largest recent change."""


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("layout", "family", kept.KEY, AXIS_KEY, *VIEW_KEYS).on_history()
    choice = choose(snapshot, selection, request.get_all(kept.KEY))
    display = requested_lens(request)
    series = choice.series
    if series.is_empty():
        top = _top(request, selection, choice, lambda: export_batches(snapshot, selection))
        return [top, _nothing_to_draw(snapshot, request, selection)]

    series = _with_families(series)
    layouts = _possible_layouts(snapshot, series, display)
    # A layout or family can drop out when a filter changes, which is no mistake in the link.
    if request.choice("layout", LAYOUTS) not in layouts:
        request = request.without("layout")
    layout = request.choice("layout", layouts)
    if layout == "scaling":
        top = _top(request, selection, choice, lambda: scaling_points(snapshot, request, choice.mask, series))
        return [top, scaling_view(snapshot, request, choice.mask, series, kit.segmented(request, "layout", layouts))]
    is_heat_map = layout == "heatmap"
    scope = ChartScope.of(
        snapshot, request, choice.mask, series, display._replace(percent=display.percent or is_heat_map)
    )
    draw = {"overlay": _overlay, "grid": _grid, "heatmap": _heat_map}[layout]
    tools, charts, drawn, shown = draw(scope, choice, series)
    switches = kit.row(
        kit.segmented(request, "layout", layouts),
        scope.axes.switch(),
        view_switches(request, series, values=not is_heat_map),
    )
    return [
        _top(request, selection, choice, lambda: shown_values(snapshot, choice.mask, shown, scope.display)),
        kit.row(switches, el(html.Span, cls="spacer"), None if is_heat_map else marks_legend()),
        tools,
        scope.notices(drawn),
        point_drawer(scope, drawn),
        charts,
        changes_table(request, drawn),
        notes_card(request, drawn, scope.axes),
    ]


def _top(request: Request, selection: Selection, choice: TrendChoice, csv_rows: Callable[[], Rows]) -> Child:
    """The page's header, its filters and its kept tests."""
    series = choice.series
    trending_only = len(series) > 0 and series["trending"].all() and not any(map(selection.values, STREAM_KEYS))
    header = kit.page_header(
        "Trending",
        f"{kit.count_text(series.select('testbed', 'test_id').n_unique(), 'test')} on "
        f"{kit.count_text(series['testbed'].n_unique(), 'testbed')}",
        kit.time_range(request, request.snapshot.results["history_time"]),
        kit.download_button(request, "trending.csv", csv_rows),
    )
    filters = kit.filter_bar(request, facets(request.snapshot, selection, trending_only=trending_only), "tests")
    return [header, filters, kept.kept_bar(request, choice)]


def _possible_layouts(snapshot: Snapshot, series: pl.DataFrame, display: DisplayOptions) -> dict[str, str]:
    """Those of LAYOUTS that can show these series. The first is the default."""
    # Splitting by host can draw several lines for one series.
    most_lines = MOST_OVERLAID // 2 if display.split else MOST_OVERLAID
    is_possible = {
        "overlay": series.select("test_index", "nth").n_unique() <= most_lines,
        "scaling": bool(scaling_axes(snapshot, series)),
    }
    return {name: label for name, label in LAYOUTS.items() if is_possible.get(name, True)}


def _with_families(series: pl.DataFrame) -> pl.DataFrame:
    """Sorts the series by test, and adds the columns that decide which of them share a chart.

    `family` is a key of FAMILIES. `nth` is the place among the test's series of that family and unit, such as 0 for NDR
    and 1 for PDR. `custom_metric` is the metric's name if benchlake does not know it, and else empty.
    """
    metric = pl.col("metric").cast(pl.String)
    family = metric.replace_strict({name: info.family for name, info in METRICS.items()}, default="other")
    ordered = series.with_columns(family=family.cast(pl.Enum(list(FAMILIES)))).sort("test_index", "family", metric)
    # Nothing says that two custom metrics belong on one axis, even in one unit.
    custom_metric = pl.when(metric.is_in(list(METRICS))).then(pl.lit("")).otherwise(metric)
    return ordered.with_columns(
        nth=pl.int_range(pl.len()).over("test_index", "family", "unit"), custom_metric=custom_metric
    )


def _split_by_size(own: list[Trend]) -> list[list[Trend]]:
    """Groups trends whose newest values are within WIDEST_RATIO, so that nanoseconds are not drawn beside seconds."""

    def size(trend: Trend) -> float:
        return float(abs(trend.points[-1]["value"])) if trend.points else 0.0

    parts: list[list[Trend]] = []
    for trend in sorted(own, key=size):
        if not parts or size(trend) > WIDEST_RATIO * size(parts[-1][0]):
            parts.append([])
        parts[-1].append(trend)
    return parts


def _overlay(scope: ChartScope, _choice: TrendChoice, series: pl.DataFrame) -> Drawing:
    """One chart for each family and unit, or custom metric. A test keeps its colour from chart to chart."""

    def colour_key(row: Row) -> tuple[int, int, str]:
        return row["test_index"], row["nth"], row["host_set"] or ""

    drawn = scope.trends(series.sort("family", maintain_order=True))
    colour_keys = sorted({colour_key(trend.series) for trend in drawn})
    by_axis: dict[tuple[str, ...], list[Trend]] = {}
    for trend in drawn:
        by_axis.setdefault(tuple(trend.series[key] for key in ("family", "unit", "custom_metric")), []).append(trend)
    panels: list[list[Trend]] = []
    for (*_, custom_metric), own in by_axis.items():
        panels += _split_by_size(own) if custom_metric else [own]

    def panel(own: list[Trend], height: int) -> Child:
        rows = [trend.series for trend in own]
        names = short_names(rows)
        title = _panel_title(own)
        styles = [kit.series_style(colour_keys.index(colour_key(row))) for row in rows]
        is_alone = len(own) == 1
        agree_on_better = len({row["better"] for row in rows}) == 1
        return kit.card(
            scope.chart(own, styles, title, height),
            None if is_alone else kit.legend(zip(styles, names.own, map(scope.link, rows), strict=True)),
            title=title,
            note=el(html.A, names.shared, href=scope.link(rows[0])) if is_alone else names.shared,
            aside=el(html.Span, f"{rows[0]['better'].capitalize()} is better", cls="marks")
            if agree_on_better
            else None,
        )

    # The first chart is the main one, and is taller.
    cards = [panel(own, 220 if number else 320) for number, own in enumerate(panels)]
    return Drawing(None, el(html.Div, cards, cls="stack overlay"), drawn, series)


def _rank_cards(scope: ChartScope, choice: TrendChoice, series: pl.DataFrame, per_card: int) -> RankedCards:
    """Groups the chosen family's series into cards of up to `per_card` series of one test and unit.

    Kept tests come first, then those with large recent changes.
    """
    request = scope.request
    families = {name: FAMILIES[name] for name in series["family"].unique().sort()}
    if request.choice("family", FAMILIES) not in families:
        request = request.without("family")
    series = series.filter(pl.col("family") == request.choice("family", families))
    series = with_recent_change(scope.snapshot, choice.covering, series).with_columns(
        card=pl.col("series_index").first().over("test_index", "unit", "custom_metric", pl.col("nth") // per_card)
    )
    largest_first = series.sort(RECENT_SIZE, descending=True, nulls_last=True, maintain_order=True)
    cards = sort_by_recent_change(largest_first.unique("card", keep="first", maintain_order=True))
    has_changes = series["recent_direction"].count() > 0
    tools = [
        kit.segmented(request, "family", families) if len(families) > 1 else None,
        el(html.Span, f"Large changes of the last {RECENT.days} days first", cls="marks") if has_changes else None,
        el(html.Span, cls="spacer"),
    ]
    return RankedCards(tools, series, cards.sort("is_kept", descending=True, maintain_order=True))


def _grid(scope: ChartScope, choice: TrendChoice, series: pl.DataFrame) -> Drawing:
    """One small chart for each test, in one family."""
    tools, series, cards = _rank_cards(scope, choice, series, MOST_IN_A_CARD)
    size = len(cards) if scope.request.static else CARDS_PER_PAGE
    offset, pager = kit.paging(scope.request, len(cards), size)
    cards = cards.slice(offset, size)
    drawn = scope.trends(series.filter(pl.col("card").is_in(cards["card"].implode())))
    grid = kit.grid([_grid_card(scope, row, drawn) for row in cards.iter_rows(named=True)])
    return Drawing(kit.row(tools, pager), el(html.Div, grid, cls="multiples"), drawn, series)


def _grid_card(scope: ChartScope, row: Row, drawn: list[Trend]) -> Child:
    """The card for a row of `RankedCards.cards`. Series without samples are left out, unless all are so."""
    own = [trend for trend in drawn if trend.series["card"] == row["card"]]
    own = [trend for trend in own if trend.points] or own
    styles = list(map(kit.series_style, range(len(own))))
    labels = [joined(describe(trend.series["metric"]).label, trend.series["host_set"]) for trend in own]
    charts = []
    # A series without a baseline keeps its unit, and cannot share an axis with percentages.
    for unit in dict.fromkeys(trend.series["unit"] for trend in own):
        in_unit = [n for n, trend in enumerate(own) if trend.series["unit"] == unit]
        charts.append(scope.chart([own[n] for n in in_unit], [styles[n] for n in in_unit], full_name(row), height=164))
    place = joined(row["custom_metric"], place_name(row))
    change = kit.change_badge(row["recent_percent"], row["recent_direction"]) if row["recent_direction"] else None
    return kit.card(
        charts,
        kit.legend((style, label, None) for style, label in zip(styles, labels, strict=True)),
        title=el(html.A, row["test"], href=scope.link(row), title=row["test_id"]),
        note=el(html.Span, place, title=place),
        aside=[change, kept.keep_button(scope.request, row)],
    )


def _heat_map(scope: ChartScope, choice: TrendChoice, series: pl.DataFrame) -> Drawing:
    """One row for each series, in one family."""
    tools, series, rows = _rank_cards(scope, choice, series, per_card=1)
    offset, pager = kit.paging(scope.request, len(rows), ROWS_PER_PAGE)
    drawn = scope.trends(rows.slice(offset, ROWS_PER_PAGE))
    names = short_names([trend.series for trend in drawn])
    labels = [
        el(html.A, el(html.Span, name or names.shared), href=scope.link(trend.series), title=full_name(trend.series))
        for trend, name in zip(drawn, names.own, strict=True)
    ]
    run_days = scope.snapshot.runs["history_time"].dt.date().to_list()
    figure = heat_map_figure(drawn, scope.axes.axis_of(drawn), run_days)
    body = [
        el(html.Div, labels, cls="heat-names"),
        kit.chart(figure, "Change from the baseline, by test and run", click_key="point"),
    ]
    # The style sheet gives the chart its height, as a row's height depends on the screen's width.
    sizes = {"--rows": len(drawn), "--top": f"{MARGIN['t']}px", "--bottom": f"{MARGIN['b']}px"}
    note = joined(names.shared, "Each cell is a run against its row's first trend in this time range; ✕ is a failure")
    cells = figure["data"][0]["z"]
    if len(cells[0]) == MOST_COLUMNS:
        note = joined(note, f"Only the newest {MOST_COLUMNS} runs fit")
    heat_map = el(html.Div, body, cls="heat-map", style=sizes)
    card = kit.card(_colour_key(), heat_map, title="Change from the baseline", note=note)
    return Drawing(kit.row(tools, pager), card, drawn, series)


def _colour_key() -> Child:
    scale = el(html.I, style={"background": f"linear-gradient(to right, {', '.join(COLOURS)})"})
    return el(html.Div, f"{FULL_COLOUR_PERCENT}% worse", scale, f"{FULL_COLOUR_PERCENT}% better", cls="heat-key")


def _panel_title(own: list[Trend]) -> str:
    first = own[0].series
    if first["family"] != "other":
        return FAMILIES[first["family"]]
    return joined(*dict.fromkeys(describe(trend.series["metric"]).label for trend in own))


def _nothing_to_draw(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """Says why there is no chart: no result matches, or those that do have no values."""
    unfiltered = link(request.path, **range_and_lens(request))
    actions = [kit.button("Clear the filters", unfiltered, primary=True)] if selection.filters else []
    if selection.since or selection.until:
        actions.append(kit.button("Show all time", request.link(since=None, until=None)))
    results = select_results(snapshot, selection)
    if results.is_empty():
        advice = "Remove a filter or widen the time range. Each menu counts the tests that a value would give."
        if mistakes := unmatched_filters(snapshot, selection):
            advice = f"In this lake, {'; '.join(mistakes)}"
        return kit.empty_state("No results match", advice, actions, icon="search")
    failed = len(results) - int(results["passed"].sum())
    advice = f"{kit.count_text(len(results), 'result')} without a measurement, {failed:,} failed. The CSV lists them."
    return kit.empty_state("These tests have no values to draw", advice, actions)
