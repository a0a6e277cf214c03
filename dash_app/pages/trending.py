"""/trending: a few series share their charts; many get a small chart each, a page at a time."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from dash_app import kit
from dash_app.figures.trend import Line, trend_figure
from dash_app.kit import Child, el
from dash_app.links import link
from dash_app.naming import full_name, joined, link_to_test, place_name, short_names
from dash_app.pages.lab_notes import notes_card, remarks
from dash_app.pages.trending_details import changes_table, point_drawer
from dash_app.request import Request
from etl.queries.facets import STREAM_KEYS, facets
from etl.queries.measurements import export_batches, result_mask, select_results
from etl.queries.selection import Selection
from etl.queries.trends import RECENT, Row, Trend, by_interest, trend_series, trends, with_recent_change
from etl.snapshot.tables import Snapshot
from models.metrics import METRICS, describe

MOST_OVERLAID = 12
MOST_IN_A_CARD = 4
CARDS_PER_PAGE = 12
FAMILIES = {"throughput": "Throughput", "bandwidth": "Bandwidth", "latency": "Latency", "other": "Other"}
LAYOUTS = {"overlay": "Overlay", "grid": "Grid"}
MARKS = (("▼", "bad", "Regression"), ("△", "good", "Progression"), ("○", "warn", "Unconfirmed"), ("✕", "bad", "Failed"))


class Scope(NamedTuple):
    snapshot: Snapshot
    request: Request
    selection: Selection
    span: tuple[datetime, datetime]


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("layout", "family", "point")
    series = trend_series(snapshot, selection)
    trending_only = len(series) > 0 and series["trending"].all() and not any(map(selection.values, STREAM_KEYS))
    times = snapshot.results["start_time"]
    header = kit.page_header(
        "Trending",
        f"{kit.count_text(series['test_index'].n_unique(), 'test')} on "
        f"{kit.count_text(series['testbed'].n_unique(), 'testbed')}",
        kit.time_range(request, times[0], times[-1]),
        kit.download_button(request, "trending.csv", lambda: export_batches(snapshot, selection)),
    )
    filters = kit.filter_bar(facets(snapshot, selection, trending_only=trending_only), "tests")
    if series.is_empty():
        return [header, filters, _nothing_to_draw(snapshot, request, selection)]

    is_drawn = snapshot.results["test_index"].is_in(series["test_index"].unique().implode()).to_numpy()
    times = times.filter(result_mask(snapshot, selection) & is_drawn)
    scope = Scope(snapshot, request, selection, (times[0], times[-1]))
    series = _arranged(series)
    can_overlay = series.select("test_index", "nth").n_unique() <= MOST_OVERLAID
    switch = kit.segmented(request, "layout", LAYOUTS) if can_overlay else None
    draw = _overlay if can_overlay and request.choice("layout", LAYOUTS) == "overlay" else _multiples
    charts, drawn = draw(scope, series, switch)
    below = [changes_table(request, drawn), notes_card(request, drawn, scope.span)]
    return [header, filters, point_drawer(snapshot, request, drawn), charts, below]


def _arranged(series: pl.DataFrame) -> pl.DataFrame:
    """Adds the family, and `nth`: the place among its test's series in that family, such as 0 for NDR and 1 for PDR."""
    metric = pl.col("metric").cast(pl.String)
    family = metric.replace_strict({name: info.family for name, info in METRICS.items()}, default="other")
    ordered = series.with_columns(family=family.cast(pl.Enum(list(FAMILIES)))).sort("test_index", "family", metric)
    return ordered.with_columns(nth=pl.int_range(pl.len()).over("test_index", "family", "unit"))


def _overlay(scope: Scope, series: pl.DataFrame, switch: Child) -> tuple[Child, list[Trend]]:
    """One chart for each family and unit. A test keeps its colour from chart to chart."""
    drawn = trends(scope.snapshot, scope.selection, series.sort("family", maintain_order=True))
    slots = sorted(set(series.select("test_index", "nth").rows()))
    panels: dict[tuple[str, str], list[Trend]] = {}
    for trend in drawn:
        panels.setdefault((trend.series["family"], trend.series["unit"]), []).append(trend)

    def panel(own: list[Trend], height: int) -> Child:
        rows = [trend.series for trend in own]
        names, title = short_names(rows), _panel_title(own)
        styles = [kit.series_style(slots.index((row["test_index"], row["nth"]))) for row in rows]
        lines = [Line(trend, full_name(trend.series), style) for trend, style in zip(own, styles, strict=True)]
        links = [_link(scope, trend) for trend in own]
        figure = trend_figure(lines, scope.span, remarks=remarks(scope.request, lines, scope.span))
        return kit.card(
            kit.chart(figure, title, height=height, click_key="point", zooms_time=True),
            kit.legend(zip(styles, names.own, links, strict=True)) if len(own) > 1 else None,
            title=title,
            note=names.shared,
            aside=el("span", f"{rows[0]['better'].capitalize()} is better", cls="marks")
            if len({row["better"] for row in rows}) == 1
            else None,
        )

    cards = [panel(own, 220 if number else 320) for number, own in enumerate(panels.values())]
    tools = kit.row(switch, el("span", cls="spacer"), _marks())
    return [tools, el("div", cards, cls="stack overlay")], drawn


def _multiples(scope: Scope, series: pl.DataFrame, switch: Child) -> tuple[Child, list[Trend]]:
    """One small chart for each test, in one family."""
    request = scope.request
    families = {name: FAMILIES[name] for name in series["family"].unique().sort()}
    # The chosen family can drop out when a filter changes, which is no mistake in the link.
    if request.choice("family", FAMILIES) not in families:
        request = request.without("family")
    series = series.filter(pl.col("family") == request.choice("family", families))
    series = with_recent_change(scope.snapshot, scope.selection, series).with_columns(
        card=pl.col("series_index").first().over("test_index", "unit", pl.col("nth") // MOST_IN_A_CARD)
    )
    leaders = series.sort(pl.col("recent_percent").abs(), descending=True, nulls_last=True, maintain_order=True)
    cards = by_interest(leaders.unique("card", keep="first", maintain_order=True))
    offset, pager = kit.paging(request, len(cards), CARDS_PER_PAGE)
    cards = cards.slice(offset, CARDS_PER_PAGE)
    drawn = trends(scope.snapshot, scope.selection, series.filter(pl.col("card").is_in(cards["card"].implode())))

    def card(row: Row) -> Child:
        own = [trend for trend in drawn if trend.series["card"] == row["card"]]
        lines = [Line(trend, full_name(row), kit.series_style(number)) for number, trend in enumerate(own)]
        figure = trend_figure(lines, scope.span, compact=True, remarks=remarks(request, lines, scope.span))
        return kit.card(
            kit.chart(figure, full_name(row), height=164, click_key="point", zooms_time=True),
            kit.legend((line.style, describe(line.trend.series["metric"]).label, None) for line in lines),
            title=el("a", row["test"], href=_link(scope, own[0]), title=row["test_id"]),
            note=el("span", place_name(row), title=place_name(row)),
            aside=kit.change_badge(row["recent_percent"], row["recent_direction"]) if row["recent_direction"] else None,
        )

    has_changes = series["recent_percent"].count() > 0
    tools = kit.row(
        switch,
        kit.segmented(request, "family", families) if len(families) > 1 else None,
        el("span", f"Large changes of the last {RECENT.days} days first", cls="marks") if has_changes else None,
        el("span", cls="spacer"),
        _marks(),
        pager,
    )
    return [tools, el("div", kit.grid([card(row) for row in cards.iter_rows(named=True)]), cls="multiples")], drawn


def _link(scope: Scope, trend: Trend) -> str:
    return link_to_test(trend.series, **{key: scope.request.get(key) or None for key in ("since", "until")})


def _panel_title(own: list[Trend]) -> str:
    first = own[0].series
    if first["family"] != "other":
        return FAMILIES[first["family"]]
    return joined(*dict.fromkeys(describe(trend.series["metric"]).label for trend in own))


def _marks() -> Child:
    return el("div", [el("span", el("i", glyph, cls=tone), label) for glyph, tone, label in MARKS], cls="row marks")


def _nothing_to_draw(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    actions = [kit.button("Clear the filters", link(request.path), primary=True)] if request.filters else []
    if selection.since or selection.until:
        actions.append(kit.button("Show all time", request.link(since=None, until=None)))
    results = select_results(snapshot, selection)
    if results.is_empty():
        advice = "Remove a filter or widen the time range. Each menu counts the tests that a value would give."
        return kit.empty_state("No results match", advice, actions, icon="search")
    failed = len(results) - int(results["passed"].sum())
    advice = f"{kit.count_text(len(results), 'result')} without a measurement, {failed:,} failed. The CSV lists them."
    return kit.empty_state("These tests have no values to draw", advice, actions)
