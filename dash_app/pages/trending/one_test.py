"""/test: one test on all its testbeds, its MRR, PDR, NDR and soak side by side, and what happened to it."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import SEPARATOR, joined, link_to_build, link_to_job, link_to_test
from benchlake.dash_app.pages.alerts.parts import alert_href, status_badge
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.failures.parts import MESSAGE_COLUMN
from benchlake.dash_app.pages.trending import kept
from benchlake.dash_app.pages.trending.details import with_known_issues
from benchlake.dash_app.pages.trending.lab_notes import notes_card
from benchlake.dash_app.pages.trending.lens import (
    VIEW_KEYS,
    lens_keys,
    range_and_lens,
    range_keys,
    requested_lens,
    view_switches,
)
from benchlake.dash_app.pages.trending.point import point_drawer
from benchlake.dash_app.pages.trending.scaling import AXIS_KEY, family_scaling
from benchlake.dash_app.pages.trending.scope import (
    MOST_OVERLAID,
    SMALL_HEIGHT,
    ChartScope,
    marks_legend,
)
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.facets import STREAM_KEYS
from benchlake.etl.queries.releases.spread import RATES
from benchlake.etl.queries.trends.choice import kept_name
from benchlake.etl.queries.trends.relatives import SHARED_BY_RELATIVES, relatives, summaries
from benchlake.etl.queries.trends.series import IS_DETAIL, Trend, filter_unless_empty, shown_values
from benchlake.etl.snapshot.matching import conditions, result_mask, unmatched_filters
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.arrays import Mask
from benchlake.models.metrics import METRICS, describe
from benchlake.models.rows import Row
from benchlake.models.selection import SERIES_KEYS, Selection
from benchlake.models.units import format_value

MOST_CHARTS = 16
"""A test can have any number of metrics. The others are in the table of metrics, which links to the chart of each."""
MOST_TESTBEDS = 12
"""The lines in one chart. More could not be told apart; the tabs lead to each testbed."""
_LEADING_METRICS = (*RATES, "hoststack_rate", *(f"{rate}_bandwidth" for rate in RATES))
_METRIC_ORDER = {metric: place for place, metric in enumerate(dict.fromkeys((*_LEADING_METRICS, *METRICS)))}
_TESTBED_COLUMN = Column("testbed", "Testbed")


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection(AXIS_KEY, *VIEW_KEYS).on_history()
    tests = relatives(snapshot, request.get("test_id").strip())
    if tests.is_empty():
        return _test_directory(snapshot, request, selection)
    test = tests.row(0, named=True)
    display = requested_lens(request)
    test_of_result = snapshot.results["test_index"].to_numpy()
    is_own = np.isin(test_of_result, tests["test_index"].to_numpy(), kind="table")
    of_any_test = result_mask(snapshot, selection.without("test_id", "stream"))
    mask = is_own & of_any_test
    # Alerts and releases are listed for all the test's streams; the charts show only the `current` ones.
    series = _series_of_tests(snapshot, np.unique(test_of_result[mask]).tolist())
    current = _in_chosen_stream(snapshot, selection, series)
    charted = _series_to_chart(snapshot, selection, current)
    download = kit.download_button(request, "test.csv", lambda: shown_values(snapshot, mask, charted, display))
    header = kit.page_header(
        test["test"],
        _subtitle(request, test),
        kit.time_range(request, snapshot.results["history_time"]),
        _overlay_button(request, current),
        download if len(charted) else None,
    )
    top = [header, _testbed_tabs(request, tests)]
    is_failure = mask & ~snapshot.results["passed"].to_numpy()
    failures = _failures_table(request, snapshot.results[np.flatnonzero(is_failure)])
    if series.is_empty():
        return [top, _nothing_to_draw(request), failures]
    scope = ChartScope.of(snapshot, request, mask, current, display)
    drawn = scope.trends(charted)
    return [
        top,
        kit.row(scope.axes.switch(), view_switches(request, charted), el(html.Span, cls="spacer"), marks_legend()),
        scope.notices(drawn),
        point_drawer(scope, drawn),
        _charts(scope, drawn),
        family_scaling(
            snapshot, request, of_any_test, filter_unless_empty(charted, pl.col("is_named") | pl.col("watched"))
        ),
        _alerts_table(request, snapshot, series, mask),
        failures,
        _releases_table(scope, series.filter(~IS_DETAIL)) if contents(snapshot).releases else None,
        _metrics_table(scope, current, charted["metric"][0]),
        notes_card(request, drawn, scope.axes),
    ]


def _nothing_to_draw(request: Request) -> Child:
    """Says that the test has no values here, and offers to drop the filters and the time range, if there are any."""
    is_narrowed = any(key not in ("test_id", "stream") for key, _ in request.filters)
    href = link("/test", test_id=request.get("test_id"), **lens_keys(request))
    wider = kit.button("Show all testbeds and times", href, primary=True) if is_narrowed else None
    return kit.empty_state("No values to draw", "It failed or did not run here.", wider)


def _series_of_tests(snapshot: Snapshot, test_indexes: list[int]) -> pl.DataFrame:
    """All the series of these tests, in the order of their metrics and then by testbed."""
    place = pl.col("metric").cast(pl.String).replace_strict(_METRIC_ORDER, default=len(_METRIC_ORDER))
    series = snapshot.series.filter(pl.col("test_index").is_in(test_indexes))
    return series.sort(place, pl.col("testbed").cast(pl.String), maintain_order=True)


def _overlay_button(request: Request, series: pl.DataFrame) -> Child:
    """A button that opens /trending with the tests of these series kept."""
    tests = series.unique("test_index", maintain_order=True).head(MOST_OVERLAID).to_dicts()
    pairs = [(kept.KEY, kept_name(test)) for test in tests]
    metric = request.get("metric") or None
    return kit.button("Overlay", link("/trending", pairs, metric=metric, **range_and_lens(request))) if pairs else None


def _subtitle(request: Request, test: Row) -> Child:
    """The test's setup and a link to its other setups, or if it has none, its suite and parameters."""
    setup = joined(*dict.fromkeys(test[key] for key in SHARED_BY_RELATIVES[1:]))
    if not setup:
        return _suite_and_parameters(request, test)
    href = link("/trending", test=test["test"], **range_and_lens(request))
    return [setup, SEPARATOR, el(html.A, "All setups", href=href)]


def _suite_and_parameters(request: Request, test: Row) -> Child:
    """The test's suite and parameters, each as a link to the trends of all the tests that share it."""
    own = parameters.decode(test["parameters"])
    filters = {f"{name}={value}": (parameters.PREFIX + name, value) for name, value in own.items()}
    if test["suite"]:
        filters = {test["suite"]: ("suite", test["suite"]), **filters}
    links = [
        el(html.A, label, href=link("/trending", [pair], **range_and_lens(request))) for label, pair in filters.items()
    ]
    return [[SEPARATOR if number else None, each] for number, each in enumerate(links)] or None


def _in_chosen_stream(snapshot: Snapshot, selection: Selection, series: pl.DataFrame) -> pl.DataFrame:
    """The series of the stream that the address names, or by default the trending ones, if there are any such.

    If the address chooses streams in another way, as by job, all the series stay.
    """
    if found := conditions(snapshot, selection, ["stream"]):
        return filter_unless_empty(series, pl.all_horizontal(found))
    return series if any(map(selection.values, STREAM_KEYS)) else filter_unless_empty(series, pl.col("trending"))


def _series_to_chart(snapshot: Snapshot, selection: Selection, series: pl.DataFrame) -> pl.DataFrame:
    """The series of the metric that the address names, marked `is_named`, then those of the main metrics."""
    found = conditions(snapshot, selection, SERIES_KEYS)
    series = series.with_columns(is_named=pl.all_horizontal(found) if found else False)
    series = filter_unless_empty(series, pl.col("is_named") | ~IS_DETAIL)
    series = series.sort("is_named", descending=True, maintain_order=True)
    metrics = series["metric"].unique(maintain_order=True).head(MOST_CHARTS).to_list()
    nth_of_metric = pl.int_range(pl.len()).over("metric")
    return series.filter(pl.col("metric").is_in(metrics), nth_of_metric < MOST_TESTBEDS)


def _testbed_tabs(request: Request, tests: pl.DataFrame) -> Child:
    """A tab for each testbed, if the test ran on several or the address names one that it did not run on."""
    testbeds = sorted(filter(None, tests["testbed"].unique()))
    chosen = request.get("testbed").lower()
    is_elsewhere = chosen and chosen not in map(str.lower, testbeds)
    if len(testbeds) <= 1 and not is_elsewhere:
        return None
    labels = {"": "All testbeds"} | {name: name for name in testbeds}
    links = [
        el(html.A, label, href=request.link(testbed=name or None), aria_current=name.lower() == chosen or None)
        for name, label in labels.items()
    ]
    return kit.tab_row(links, "testbed")


def _charts(scope: ChartScope, drawn: Sequence[Trend]) -> Child:
    """A chart for each metric and unit. A testbed has the same colour in all of them."""

    def place(trend: Trend) -> str:
        row = trend.series
        return joined(row["testbed"], None if row["stream"] == "trending" else row["stream"], row["host_set"])

    places = sorted(set(map(place, drawn)))
    cards: dict[tuple[str, str], list[Trend]] = {}
    for trend in drawn:
        cards.setdefault((trend.series["metric"], trend.series["unit"]), []).append(trend)

    def card(metric: str, unit: str, own: list[Trend]) -> Child:
        styles = [kit.series_style(places.index(place(trend))) for trend in own]
        latest = [format_value(trend.points[-1]["value"] if trend.points else None, unit) for trend in own]
        labels = [joined(place(trend), f"latest {value}") for trend, value in zip(own, latest, strict=True)]
        return kit.card(
            scope.chart(own, styles, describe(metric).label, SMALL_HEIGHT),
            kit.legend((style, label, None) for style, label in zip(styles, labels, strict=True)),
            title=describe(metric).label,
            aside=el(html.Span, f"{own[0].series['better'].capitalize()} is better", cls="marks"),
        )

    return el(html.Div, kit.grid([card(*key, own) for key, own in cards.items()], stretch=True), cls="multiples")


def _alerts_table(request: Request, snapshot: Snapshot, series: pl.DataFrame, mask: Mask) -> Child:
    triaged = request.triaged
    changes = triaged.changes.filter(pl.col("series_index").is_in(series["series_index"].implode()))
    changes = changes.filter(mask[changes["result_index"].to_numpy()]).select("series_index", "alert", "change_percent")
    alerts = triaged.alerts.select("start_time", "title", "status", "direction", "suspect", alert="id")
    names = snapshot.series.select("series_index", "testbed", "metric")
    rows = changes.join(alerts, "alert").join(names, "series_index")
    columns = [
        Column("start_time", "First seen (UTC)"),
        Column("title", "Alert", lambda row: el(html.A, row["title"], href=alert_href(row["alert"])), wrap=True),
        _TESTBED_COLUMN,
        METRIC_COLUMN,
        Column("change_percent", "Change", lambda row: kit.change_badge(row["change_percent"], row["direction"])),
        Column("status", "Status", lambda row: status_badge(triaged.require(row["alert"]))),
        Column("suspect", "Suspect"),
    ]
    rows = rows.sort("start_time", "series_index", descending=[True, False]).drop("series_index")
    return _table(request, rows, columns, "Alerts")


def _failures_table(request: Request, failed: pl.DataFrame) -> Child:
    columns = [
        Column("start_time", "Started (UTC)"),
        _TESTBED_COLUMN,
        Column(
            "job", "Job", lambda row: el(html.A, row["job"], href=link_to_job(row, **range_keys(request))), wrap=True
        ),
        Column("build", "Build", lambda row: el(html.A, row["build"], href=link_to_build(row))),
        MESSAGE_COLUMN,
    ]
    unshown = ("test_id", "dut_version", "known_issue", "known_title", "known_bug")
    rows = with_known_issues(request, failed).select(*(column.name for column in columns), *unshown).reverse()
    return _table(request, rows, columns, "Failures")


def _releases_table(scope: ChartScope, series: pl.DataFrame) -> Child:
    columns = [
        Column("release", "Release"),
        _TESTBED_COLUMN,
        METRIC_COLUMN,
        value_column("mean", "Mean"),
        value_column("stdev", "Deviation"),
        Column("runs", "Runs"),
        Column("dut_version", "Version"),
    ]
    rows = _summary_rows(scope, series, columns, by_release=True)
    rows = rows.sort(pl.col("release").cast(pl.String), descending=True, maintain_order=True)
    return _table(scope.request, rows, columns, "Releases")


def _metrics_table(scope: ChartScope, series: pl.DataFrame, first_charted: str) -> Child:
    """The table of all the test's metrics. Each links to the view in which its chart comes first."""

    def metric_link(row: Row) -> Child:
        label = describe(row["metric"]).label
        href = scope.request.link(metric=row["metric"], point=None)
        return label if row["metric"] == first_charted else el(html.A, label, href=href)

    columns = [
        Column("metric", "Metric", metric_link),
        _TESTBED_COLUMN,
        value_column("latest", "Latest"),
        value_column("trend", "Trend"),
        Column("runs", "Runs"),
        Column("dut_version", "Latest version"),
    ]
    rows = _summary_rows(scope, series, columns)
    streams = [Column("stream", "Job or branch")] if rows["stream"].n_unique() > 1 else []
    return _table(scope.request, rows, [*columns, *streams], "Metrics")


def _summary_rows(
    scope: ChartScope, series: pl.DataFrame, columns: Sequence[Column], *, by_release: bool = False
) -> pl.DataFrame:
    rows = summaries(scope.snapshot, scope.mask, series, scope.display, by_release=by_release)
    return rows.select("stream", "test_id", *(column.name for column in columns), "unit")


def _table(request: Request, rows: pl.DataFrame, columns: Sequence[Column], title: str) -> Child:
    if rows.is_empty():
        return el(html.P, f"No {title.lower()} in this selection.", cls="muted")
    return kit.table(request, rows, columns, name=title.lower(), title=title, page_size=10)


def _test_directory(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """A table of all tests to choose from, for an address that names none or an unknown one."""
    named = Selection(tuple(pair for pair in selection.filters if pair[0] == "test_id"))
    problem = " ".join(unmatched_filters(snapshot, named))
    tests = filter_unless_empty(snapshot.tests, pl.col("trending")).select("test_id", "testbed", "stream")
    columns = [
        Column(
            "test_id",
            "Test",
            lambda row: el(html.A, row["test_id"], href=link_to_test(row, **range_and_lens(request))),
            wrap=True,
        ),
        _TESTBED_COLUMN,
    ]
    return [
        kit.page_header("No such test" if problem else "Tests", problem or "Choose one. Type any words to filter."),
        kit.table(request, tests, columns, name="tests"),
    ]
