"""The tables of a comparison, and its downloads."""

from collections.abc import Callable
from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Tone, el
from benchlake.dash_app.kit.text import compared_text
from benchlake.dash_app.naming import dimension_words, joined, link_to_test
from benchlake.dash_app.pages.alerts.parts import alert_link
from benchlake.dash_app.pages.flame_card import FLAME_KEYS
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.comparisons import DOWNLOADS, filter_and_sort, write
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.findings.review import Review
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.dimension import NameLength
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.units import format_value, scale_for

FAMILIES = {
    "all": "All metrics",
    "throughput": "Throughput",
    "bandwidth": "Bandwidth",
    "latency": "Latency",
    "other": "Other metrics",
}
VERDICT_TONES: dict[str, Tone] = {WORSE: "bad", BETTER: "good"}
MAX_NOTE_LENGTH = 80
"""Longer notes and messages are cut, to keep the table's rows low."""
MAX_HOVER_LENGTH = 1000
"""The hover text has more of a text that was cut, but not a whole log."""
_STATUS_TONES: dict[str, Tone] = {"failed": "bad", "vanished": "warn", "new": "accent"}


def of_family(request: Request, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of the family of metrics that the address chooses."""
    return filter_and_sort(rows, family=request.get("family", "all"))


def rows_table(request: Request, review: Review, rows: pl.DataFrame | None = None) -> Child:
    """The table of paired rows, filtered and sorted as the address says, with its downloads.

    `rows` are some of `review.explained_rows`; by default all.
    """
    comparison = review.comparison
    counted = of_family(request, review.explained_rows if rows is None else rows)
    rows = counted.filter("unexplained") if kit.is_on(request, "unexplained") else counted
    rows = review.rows_of(rows, request.get_all("finding"))
    rows = filter_and_sort(rows, request.get_all("verdict"), request.get("sort"))
    has_streams = comparison.rows.select(pl.struct("testbed", "test_id", "metric").is_duplicated().any()).item()
    attribution_columns = [
        Column(name, label, partial(_percent_cell, name))
        for name, label in (("software_percent", "Software"), ("environment_percent", "Environment"))
        if comparison.rows[name].count()
    ]
    columns = [
        Column("test_id", "Test", partial(_opening_cell, request.without(*FLAME_KEYS), has_streams), wrap=True),
        Column("metric", "Metric", _metric_cell),
        Column("ref_mean", comparison.labels[0], lambda row: mean_cell(row, "ref_")),
        Column("cmp_mean", comparison.labels[1], lambda row: mean_cell(row, "cmp_")),
        Column("change_percent", "Change", _change_cell),
        Column("change_low", "95% interval", interval_text, optional=True),
        *attribution_columns,
        Column("verdict", "Verdict", verdict_badge),
        Column("note", "Note", partial(_note_cell, request), wrap=True),
    ]

    def downloads(matching: pl.DataFrame) -> Child:
        return download_buttons(request, review, lambda: matching, lambda: counted)

    table = kit.table(request, rows, columns, actions=downloads, is_arranged=True)
    return el(html.Div, table, cls="comparison-rows")


def unpaired_table(request: Request, review: Review) -> Child:
    """The table of tests without a pair: those that failed, vanished or are new."""
    labels = dict(zip(("ref", "cmp"), review.comparison.labels, strict=True))
    columns = [
        Column("status", "Status", lambda row: kit.badge(row["status"].capitalize(), _STATUS_TONES[row["status"]])),
        Column("side", "In", lambda row: labels[row["side"]]),
        Column("test_id", "Test", lambda row: el(html.A, row["test_id"], href=link_to_test(row)), wrap=True),
        Column("testbed", "Testbed"),
        Column("metrics", "Metrics", lambda row: row["metrics"] and _metrics_text(row["metrics"].split(","))),
        Column("runs", "Runs"),
        Column("message", "Message", lambda row: _shortened(row["message"]), wrap=True),
    ]
    if review.unpaired["decision"].count():
        columns += [Column("decision", "Decision"), Column("reason", "Reason", wrap=True)]
    table = kit.table(request, review.unpaired, columns, name="unpaired")
    return el(html.Div, table, cls="comparison-rows")


def _opening_cell(request: Request, has_streams: bool, row: Row) -> Child:
    """`has_streams` says that some tests have rows in several streams, which only their names tell apart."""
    href = request.link(row=row["key"], pick=None)
    streams = el(html.Small, _transition_text(row["ref_stream"], row["stream"])) if has_streams else None
    return [name_cell(row, href, is_open=request.get("row") == row["key"]), streams]


def name_cell(row: Row, href: str, *, is_open: bool = False) -> Child:
    """The test's name as a link, above its testbed and dimensions."""
    testbed = _transition_text(row.get("ref_testbed", row["testbed"]), row["testbed"])
    place = joined(testbed, *dimension_words(row, NameLength.DETAILED))
    name = el(html.A, row["test"] or row["test_id"], href=href, title=row["test_id"], aria_current=is_open or None)
    return [name, el(html.Small, place)]


def mean_cell(row: Row, prefix: str) -> Child:
    """A mean above its deviation and number of runs; None without runs.

    It reads the columns `mean`, `stdev`, `n` and, if there is one, `failed`, each with `prefix` before its name.
    """
    mean = row[f"{prefix}mean"]
    stdev = row[f"{prefix}stdev"]
    count = row[f"{prefix}n"]
    failed = row.get(f"{prefix}failed")
    if not count:
        return None
    spread = f"± {_deviation_text(mean, stdev, row['unit'])}" if count > 1 else None
    details = joined(spread, kit.count_text(count, "run"), f"{failed:,} failed" if failed else None)
    return [format_value(mean, row["unit"]), el(html.Small, details)]


def interval_text(row: Row) -> str | None:
    """The confidence interval of the change; None if the row has none."""
    if row["change_low"] is None:
        return None
    return f"{kit.percent_text(row['change_low'])} to {kit.percent_text(row['change_high'])}"


def verdict_badge(row: Row) -> Child:
    badge = kit.badge(row["verdict"].capitalize(), VERDICT_TONES.get(row["verdict"], "neutral"), hint=row["remark"])
    return [badge, el(html.Small, f"noise from {row['noise_from']}") if row["noise_from"] else None]


def _deviation_text(mean: float, stdev: float, unit: str) -> str:
    """The deviation to two significant digits, in the scaled unit that its mean is written in."""
    divisor, label = scale_for(mean, unit)
    rounded = float(f"{stdev / divisor:.2g}")
    return f"{format_value(rounded, '')} {label}".rstrip()


def _metric_cell(row: Row) -> Child:
    return _transition_text(describe(row["ref_metric"]).label, describe(row["metric"]).label)


def _change_cell(row: Row) -> Child:
    spread = el(html.Small, f"± {row['change_stdev']:.1f}%") if row["change_stdev"] else None
    change = compared_text(row["change_percent"], row["ref_mean"], row["cmp_mean"])
    return [el(html.B, change, title=row["remark"]), spread]


def _percent_cell(name: str, row: Row) -> Child:
    return None if row[name] is None else kit.percent_text(row[name])


def _note_cell(request: Request, row: Row) -> Child:
    """The row's note, or else the reason for its finding's decision, or its alert's note. A report has it whole."""
    text = row["note"] or row["reason"] or row["alert_note"]
    decision = el(html.Small, row["decision"]) if row["decision"] else None
    alert = el(html.Small, "alert ", alert_link(row["alert"])) if row["alert"] else None
    return [text if request.static else _shortened(text), decision, alert]


def download_buttons(
    request: Request, review: Review, rows: Callable[[], pl.DataFrame], counted: Callable[[], pl.DataFrame]
) -> Child:
    """A button for each download format. CSIT's format is offered only by a lake with network metrics."""

    def file(form: str) -> ReadyFile:
        return ReadyFile(write(review.listing(rows(), counted()), form), DOWNLOADS[form].mimetype)

    return [
        kit.download_button(request, download.filename, partial(file, form), download.label)
        for form, download in DOWNLOADS.items()
        if form != "csit" or contents(request.snapshot).network_metrics
    ]


def _transition_text(ref: str | None, cmp: str | None) -> str | None:
    """`ref → cmp`, or the one value if both are the same."""
    return cmp if ref == cmp else f"{ref} → {cmp}"


def _metrics_text(metrics: list[str]) -> str:
    return describe(metrics[0]).label + (f" and {len(metrics) - 1} more" if metrics[1:] else "")


def _shortened(text: str | None) -> Child:
    if not text or len(text) <= MAX_NOTE_LENGTH:
        return text
    return el(html.Span, text[:MAX_NOTE_LENGTH] + "…", title=text[:MAX_HOVER_LENGTH])
