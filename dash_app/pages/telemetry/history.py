"""A counter over time, under each test's throughput."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.history_axis import HistoryAxis, TimeAxis
from benchlake.dash_app.figures.telemetry import history_figure
from benchlake.dash_app.figures.trend import TrendLine
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.kit.chart import COLOURS
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build, link_to_test, place_name
from benchlake.dash_app.pages.address_keys import without_stale_sort
from benchlake.dash_app.pages.trending.axes import HistoryAxes
from benchlake.dash_app.pages.trending.lens import range_keys
from benchlake.dash_app.request import Request
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.telemetry import history as query
from benchlake.etl.queries.telemetry.runs import captured_results, read_result, run_names
from benchlake.etl.queries.trends.series import Trend, trend_series, trends
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.counters import COSTS, describe_counter
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

LABEL_PREFIX = "label."
"""Starts a key of the address that filters samples by a label, as in `label.node_name=ip4-lookup`."""
MOST_LINES = 8
"""One for each colour. Only the largest lines are drawn."""
MOST_RUNS = 200
"""Of each test. Their telemetry is read from the lake for each request, so only the newest are drawn."""
MOST_OPTIONS = 500
"""The values in a label's menu. A label can have any number, and all that are offered are sent with the page."""
COMBINE_WORDS = {"sum": "Summed", "by packets": "Averaged by packets", "mean": "Averaged"}


class CounterHistory(NamedTuple):
    """One test's history of the chosen counter."""

    test: Row
    runs: pl.DataFrame
    """Its selected results that have telemetry."""
    points: pl.DataFrame
    """The counter's value for each of those runs and each line of the chart."""


def history_view(snapshot: Snapshot, request: Request, selection: Selection, tests: pl.DataFrame) -> Child:
    """The counter that the address names: its controls, a card for each of `tests`, and a table of its changes."""
    selected = result_mask(snapshot, selection)
    runs = [captured_results(snapshot, index, selected).tail(MOST_RUNS) for index in tests["test_index"]]
    results = pl.concat(runs)
    counters = _counter_options(snapshot, request, tests)
    name = request.get("counter").strip() or next(iter(counters))
    samples = query.counter_samples(request.lake, snapshot, results, name, fold=not kit.is_on(request, "interfaces"))
    by = query.grouping(samples, _split_values(request, "by"))
    wanted = {
        key.removeprefix(LABEL_PREFIX): _split_values(request, key) for key, _ in request.pairs if _is_label_key(key)
    }
    matching = query.with_labels(samples, wanted)
    histories = []
    for test, own in zip(tests.to_dicts(), runs, strict=True):
        of_test = matching.filter(pl.col("result_index").is_in(own["result_index"].implode()))
        histories.append(CounterHistory(test, own, query.with_runs(snapshot, query.history(of_test, name, by))))
    times = results["history_time"].sort()
    of_tests = snapshot.results["test_index"].is_in(tests["test_index"].implode()).to_numpy()
    axes = HistoryAxes(request, selected & of_tests, (times[0], times[-1]))
    cards = [_card(request, selection, history, name, by, axes) for history in histories]
    points = pl.concat([history.points for history in histories]).with_columns(counter=pl.lit(name))
    # The menu must offer the counter that the address names, even if the newest runs lack it.
    options = list((counters | {name: counters.get(name, name)}).items())
    tools = kit.row(
        kit.address_select("counter", "Counter", name, options),
        kit.toggle(request, "interfaces", "Each interface") if "node_name" in samples.columns else None,
        axes.switch(),
        el(html.Span, cls="spacer"),
        el(html.Span, _counter_caption(samples, name, by, [*wanted, *_split_values(request, "by")]), cls="marks"),
        _downloads(request, points),
    )
    charts = el(html.Div, cards, cls="stack overlay")
    pruned = None if name in COSTS else read_pruned(request.lake).telemetry_notice(results)
    notice = kit.notice(f"{pruned}. Any node costs are kept.") if pruned else None
    return [tools, notice, _label_bar(request, samples, wanted), charts, _changes_table(request, points, by)]


def _downloads(request: Request, points: pl.DataFrame) -> Child:
    """A button for the lines that are drawn, and one for all of them if the charts leave some out."""
    rows = points.drop("result_index", "line")
    is_drawn = points["line"] < MOST_LINES
    if is_drawn.all():
        return kit.download_button(request, "telemetry.csv", lambda: rows)
    return [
        kit.download_button(request, "telemetry-drawn.csv", lambda: rows.filter(is_drawn)),
        kit.download_button(request, "telemetry.csv", lambda: rows, "CSV of all lines"),
    ]


def _is_label_key(key: str) -> bool:
    return key.startswith(LABEL_PREFIX)


def _split_values(request: Request, key: str) -> list[str]:
    """The key's values, split at commas. Each is also given whole, as a label's value may hold a comma."""
    return [*dict.fromkeys(piece.strip() for text in request.get_all(key) for piece in (*text.split(","), text))]


def _counter_options(snapshot: Snapshot, request: Request, tests: pl.DataFrame) -> dict[str, str]:
    """The label of each counter in the tests' newest runs, by name. Costs come first, if those runs have any."""

    def newest(table: str, column: str) -> pl.DataFrame:
        return pl.concat([read_result(request.lake, snapshot, table, index, column) for index in tests["newest"]])

    sampled = {name: name for name in newest("telemetry", "metric")["metric"].unique().sort()}
    costs = {name: counter.label for name, counter in COSTS.items()}
    if len(newest("costs", "visits")):
        return costs | sampled
    # Earlier runs may have costs, but only in a lake of packet rates.
    return sampled | costs if contents(snapshot).network_metrics or not sampled else sampled


def _counter_caption(samples: pl.DataFrame, name: str, by: Sequence[str], asked: Sequence[str]) -> str:
    """Says which way is better, which labels were merged and how, and which of the `asked` labels were ignored."""
    counter = describe_counter(name)
    labels = query.labels_of(samples)
    merged = [label for label in labels if label not in by]
    unknown = [label for label in asked if label not in labels and "," not in label]
    return joined(
        f"{counter.better.capitalize()} is better" if counter.better else "Neither way is better",
        f"{COMBINE_WORDS[counter.combine]} over {', '.join(merged)}" if merged else None,
        f"Ignored, as this counter lacks it: {', '.join(unknown)}" if unknown else None,
    )


def _label_bar(request: Request, samples: pl.DataFrame, wanted: dict[str, list[str]]) -> Child:
    """A filter bar with a menu to group by, and one for each label that has several values."""
    labels = query.labels_of(samples)
    names = {"by": "Group by"} | {LABEL_PREFIX + label: label for label in (*labels, *wanted)}
    options = {"by": [(label, samples[label].n_unique()) for label in labels]}
    for label in labels:
        counts = samples[label].drop_nulls().value_counts(name="value").sort(label)
        options[LABEL_PREFIX + label] = counts.head(MOST_OPTIONS).rows()
    menus = {key: values for key, values in options.items() if len(values) > 1}
    return kit.filter_bar(request, menus, "samples or values", labels=names)


def _card(
    request: Request, selection: Selection, history: CounterHistory, name: str, by: Sequence[str], axes: HistoryAxes
) -> Child:
    """One test's throughput above its counter, on the same time axis."""
    test, runs, points = history
    rates = _throughput_lines(request.snapshot, selection, test)
    lines = _counter_lines(points, name, by, run_names(request.snapshot, runs["result_index"]))
    count = points["line"].n_unique()
    title = describe_counter(name).label
    if count > MOST_LINES:
        title += f": the {MOST_LINES} largest of {count} lines. Filter by a label for the others"
    no_match = el(html.P, f"No sample of {name} matches. Change the counter or labels.", cls="telemetry-caption")
    axis = axes.axis_of(line.trend for line in (*rates, *lines))
    body = [
        _chart(rates, axis, joined(*(line.name for line in rates)), 130) if rates else None,
        _chart(lines, axis, f"{title}. Click a sample for its run.", 300) if lines else None,
        kit.legend((line.style, line.name, None) for line in lines),
        None if lines else no_match,
    ]
    limit = f"the newest {MOST_RUNS} runs of {test['runs']}" if test["runs"] > MOST_RUNS else None
    return kit.card(
        body,
        title=el(html.A, test["test"], href=link_to_test(test, **range_keys(request)), title=test["test_id"]),
        note=joined(place_name(test), limit),
        aside=test["alert"] and kit.button(f"Open alert: {test['suspect']}", link(f"/alerts/{test['alert']}")),
    )


def _chart(lines: Sequence[TrendLine], axis: HistoryAxis, label: str, height: int) -> Child:
    is_time = isinstance(axis, TimeAxis)
    chart = kit.chart(history_figure(lines, axis), label, height=height, click_key="run", zooms_time=is_time)
    return [el(html.P, label, cls="telemetry-caption"), chart]


def _throughput_lines(snapshot: Snapshot, selection: Selection, test: Row) -> list[TrendLine]:
    """Lines for the test's rates, or for the metrics that the filter names. Each mark names its own run."""
    series = trend_series(snapshot, selection.narrowed(stream=test["stream"]))
    own = series.filter(pl.col("test_index") == test["test_index"]).to_dicts()
    # One chart has one unit: that of the throughput, if the test has any.
    own.sort(key=lambda row: describe(row["metric"]).family != "throughput")
    alike = [row["series_index"] for row in own if row["unit"] == own[0]["unit"]]
    drawn = trends(snapshot, selection, series.filter(pl.col("series_index").is_in(alike)))
    marks = [mark for trend in drawn for mark in (*trend.points, *trend.failures)]
    names = run_names(snapshot, {mark["result_index"] for mark in marks})
    for mark in marks:
        mark["point"] = names[mark["result_index"]]
    # All rates have the last colour, which the counter's lines take last, and differ by their markers.
    return [
        TrendLine(trend, describe(trend.series["metric"]).label, kit.series_style(COLOURS * (number + 1) - 1))
        for number, trend in enumerate(drawn)
    ]


def _counter_lines(points: pl.DataFrame, name: str, by: Sequence[str], names: dict[int, str]) -> list[TrendLine]:
    """The counter's largest lines, in the shape of a series' trend so that the trend figure can draw them."""
    counter = describe_counter(name)
    series = {"metric": counter.label, "unit": counter.unit, "better": counter.better, "normalised": None}
    # The DUT and the load are always grouped by, but name a line only if they differ.
    naming_labels = [label for label in by if label not in query.CAPTURE or points[label].n_unique() > 1]
    drawn = points.filter(pl.col("line") < MOST_LINES).with_columns(
        pl.col("history_time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f"),
        confirmed=pl.col("direction").is_not_null(),
        point=pl.col("result_index").replace_strict(names, return_dtype=pl.String),
    )
    lines = []
    for number, part in enumerate(drawn.partition_by("line")):
        rows = part.to_dicts()
        line_name = joined(*(rows[0][label] for label in naming_labels)) or "All"
        lines.append(TrendLine(Trend(series, rows, []), line_name, kit.series_style(number)))
    return lines


def _changes_table(request: Request, points: pl.DataFrame, by: Sequence[str]) -> Child:
    steps = points.filter(pl.col("direction").is_not_null()).sort("start_time", "line", descending=[True, False])
    if steps.is_empty():
        return None
    columns = [
        Column("start_time", "Time"),
        Column("build", "Build", lambda row: el(html.A, row["build"], href=link_to_build(row))),
        *(
            [Column("test_id", "Test", partial(_test_link, request), wrap=True)]
            if points["test_id"].n_unique() > 1
            else []
        ),
        Column("testbed", "Testbed"),
        *(Column(label, label) for label in by),
        Column("before", "Before"),
        Column("trend", "After"),
        Column("change_percent", "Change", lambda row: kit.change_badge(row["change_percent"], row["direction"])),
    ]
    rows = steps.drop("result_index", "line", "value")
    sortable = without_stale_sort(request, "changes", columns)
    return kit.table(sortable, rows, columns, name="changes", title="Changes in this counter", page_size=10)


def _test_link(request: Request, row: Row) -> Child:
    href = link("/test", test_id=row["test_id"], testbed=row["testbed"] or None, **range_keys(request))
    return el(html.A, row["test_id"].rpartition(".")[2], href=href)
