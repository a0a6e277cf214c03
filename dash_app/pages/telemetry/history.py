"""A counter over time, under each test's throughput."""

from collections.abc import Sequence

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.figures.telemetry import history_figure
from benchlake.dash_app.figures.trend import Line, Span
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build, link_to_test, place_name
from benchlake.dash_app.request import Request
from benchlake.etl.queries.telemetry import history as query
from benchlake.etl.queries.telemetry.runs import captured_results, read_result, run_name
from benchlake.etl.queries.trends.series import Row, Trend, trend_series, trends
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.counters import COSTS, describe_counter
from benchlake.models.metrics import describe
from benchlake.models.selection import Selection

LABEL_PREFIX = "label."
MOST_LINES = 8
MOST_RUNS = 200
MOST_OPTIONS = 500
COMBINED = {"sum": "Summed", "by packets": "Averaged by packets", "mean": "Averaged"}


def history_view(snapshot: Snapshot, request: Request, selection: Selection, tests: pl.DataFrame) -> Child:
    selected = result_mask(snapshot, selection)
    captured = [captured_results(snapshot, index) for index in tests["test_index"]]
    runs = [own.filter(selected[own["result_index"].to_numpy()]).tail(MOST_RUNS) for own in captured]
    results = pl.concat(runs)
    counters = _counters(snapshot, request, tests)
    name = request.get("counter").strip() or next(iter(counters))
    samples = query.counter_samples(request.lake, snapshot, results, name, fold=not kit.is_on(request, "interfaces"))
    by = query.grouping(samples, _values(request, "by"))
    wanted = {key.removeprefix(LABEL_PREFIX): _values(request, key) for key, _ in request.pairs if _is_label(key)}
    kept = query.with_labels(samples, wanted)
    owned = [kept.filter(pl.col("result_index").is_in(own["result_index"].implode())) for own in runs]
    histories = [query.with_runs(snapshot, query.history(own, name, by)) for own in owned]
    times = results["history_time"].sort()
    cards = [
        _card(snapshot, request, selection, test, own, points, name, by, (times[0], times[-1]))
        for test, own, points in zip(tests.to_dicts(), runs, histories, strict=True)
    ]
    points = pl.concat(histories).with_columns(counter=pl.lit(name))
    options = list((counters | {name: counters.get(name, name)}).items())
    tools = kit.row(
        el("AddressSelect", name="counter", value=name, options=options, label="Counter"),
        kit.toggle(request, "interfaces", "Each interface"),
        el("span", cls="spacer"),
        el("span", _how(samples, name, by, [*wanted, *_values(request, "by")]), cls="marks"),
        kit.download_button(request, "telemetry.csv", lambda: points.drop("result_index", "line")),
    )
    return [tools, _label_bar(samples, wanted), el("div", cards, cls="stack overlay"), _changes(request, points, by)]


def _is_label(key: str) -> bool:
    return key.startswith(LABEL_PREFIX)


def _values(request: Request, key: str) -> list[str]:
    return [*dict.fromkeys(piece.strip() for text in request.get_all(key) for piece in (*text.split(","), text))]


def _counters(snapshot: Snapshot, request: Request, tests: pl.DataFrame) -> dict[str, str]:
    """Those of each test's newest run. Costs lead, where there are any."""

    def newest(table: str) -> pl.DataFrame:
        return pl.concat([read_result(request.lake, snapshot, table, index) for index in tests["newest"]])

    sampled = {name: name for name in newest("telemetry")["metric"].unique().sort()}
    costs = {name: counter.label for name, counter in COSTS.items()}
    return costs | sampled if len(newest("costs")) else sampled | costs


def _how(samples: pl.DataFrame, name: str, by: Sequence[str], asked: Sequence[str]) -> str:
    counter = describe_counter(name)
    labels = query.labels_of(samples)
    merged = [label for label in labels if label not in by]
    unknown = [label for label in asked if label not in labels and "," not in label]
    return joined(
        f"{counter.better.capitalize()} is better" if counter.better else "Neither way is better",
        f"{COMBINED[counter.combine]} over {', '.join(merged)}" if merged else None,
        f"Ignored, as this counter lacks it: {', '.join(unknown)}" if unknown else None,
    )


def _label_bar(samples: pl.DataFrame, wanted: dict[str, list[str]]) -> Child:
    labels = query.labels_of(samples)
    names = {"by": "Group by"} | {LABEL_PREFIX + label: label for label in (*labels, *wanted)}
    options = {"by": [(label, samples[label].n_unique()) for label in labels]} | {
        LABEL_PREFIX + label: samples[label].drop_nulls().value_counts(name="value").sort(label).rows()[:MOST_OPTIONS]
        for label in labels
    }
    menus = [{"key": key, "label": names[key], "options": values} for key, values in options.items() if len(values) > 1]
    return el("FilterBar", facets=menus, labels=names, counted="samples or values")


def _card(
    snapshot: Snapshot,
    request: Request,
    selection: Selection,
    test: Row,
    runs: pl.DataFrame,
    points: pl.DataFrame,
    name: str,
    by: Sequence[str],
    span: Span,
) -> Child:
    names = {row["result_index"]: run_name(row) for row in runs.iter_rows(named=True)}
    rates = _throughput(snapshot, selection, test, names)
    lines = _lines(points, name, by, names)
    count = points["line"].n_unique()
    title = describe_counter(name).label
    if count > MOST_LINES:
        title += f": the {MOST_LINES} largest of {count} lines. Filter by a label for the others"
    body = [
        _chart(rates, span, joined(*(line.name for line in rates)), 130) if rates else None,
        _chart(lines, span, f"{title}. Click a sample for its run.", 300) if lines else None,
        kit.legend((line.style, line.name, None) for line in lines),
        None
        if lines
        else el("p", f"No sample of {name} matches. Change the counter or labels.", cls="telemetry-caption"),
    ]
    limit = f"the newest {MOST_RUNS} runs of {test['runs']}" if test["runs"] > MOST_RUNS else None
    return kit.card(
        body,
        title=el("a", test["test"], href=link_to_test(test), title=test["test_id"]),
        note=joined(place_name(test), limit),
        aside=test["alert"] and kit.button(f"Open alert: {test['suspect']}", link(f"/alerts/{test['alert']}")),
    )


def _chart(lines: Sequence[Line], span: Span, label: str, height: int) -> Child:
    chart = kit.chart(history_figure(lines, span), label, height=height, click_key="run", zooms_time=True)
    return [el("p", label, cls="telemetry-caption"), chart]


def _throughput(snapshot: Snapshot, selection: Selection, test: Row, names: dict[int, str]) -> list[Line]:
    """The test's rates, or the metrics that the filter names. A run without telemetry leads to the newest with it."""
    series = trend_series(snapshot, selection.narrowed(stream=test["stream"]))
    own = series.filter(pl.col("test_index") == test["test_index"]).to_dicts()
    own.sort(key=lambda row: describe(row["metric"]).family != "throughput")
    alike = [row["series_index"] for row in own if row["unit"] == own[0]["unit"]]
    drawn = trends(snapshot, selection, series.filter(pl.col("series_index").is_in(alike)))
    for trend in drawn:
        for point in (*trend.points, *trend.failures):
            point["point"] = names.get(point["result_index"], names[max(names)])
    return [
        Line(trend, describe(trend.series["metric"]).label, kit.series_style(7 + 8 * number))
        for number, trend in enumerate(drawn)
    ]


def _lines(points: pl.DataFrame, name: str, by: Sequence[str], names: dict[int, str]) -> list[Line]:
    counter = describe_counter(name)
    series = {"metric": counter.label, "unit": counter.unit, "better": counter.better, "normalised": None}
    telling = [label for label in by if label not in query.CAPTURE or points[label].n_unique() > 1]
    drawn = points.filter(pl.col("line") < MOST_LINES).with_columns(
        pl.col("history_time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f"),
        confirmed=pl.col("direction").is_not_null(),
        point=pl.col("result_index").replace_strict(names, return_dtype=pl.String),
    )
    parts = [part.to_dicts() for part in drawn.partition_by("line")]
    return [
        Line(Trend(series, rows, []), joined(*(rows[0][label] for label in telling)) or "All", kit.series_style(number))
        for number, rows in enumerate(parts)
    ]


def _changes(request: Request, points: pl.DataFrame, by: Sequence[str]) -> Child:
    steps = points.filter(pl.col("direction").is_not_null()).sort("start_time", "line", descending=[True, False])
    if steps.is_empty():
        return None
    columns = [
        Column("start_time", "Time"),
        Column("build", "Build", lambda row: el("a", row["build"], href=link_to_build(row))),
        *([Column("test_id", "Test", _test_link, wrap=True)] if points["test_id"].n_unique() > 1 else []),
        Column("testbed", "Testbed"),
        *(Column(label, label) for label in by),
        Column("before", "Before"),
        Column("trend", "After"),
        Column("change_percent", "Change", lambda row: kit.change_badge(row["change_percent"], row["direction"])),
    ]
    rows = steps.drop("result_index", "line", "value")
    return kit.table(request, rows, columns, name="changes", title="Changes in this counter", page_size=10)


def _test_link(row: Row) -> Child:
    href = link("/test", test_id=row["test_id"], testbed=row["testbed"] or None)
    return el("a", row["test_id"].rpartition(".")[2], href=href)
