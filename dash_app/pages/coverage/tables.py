"""The tables of /coverage: one for each type of test, one of the failures, and one of the tests that vanished."""

from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined, link_to_build, link_to_test
from benchlake.dash_app.pages.address_keys import without_stale_sort
from benchlake.dash_app.pages.columns import dimension_columns
from benchlake.dash_app.pages.trending.lens import range_keys
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.releases.coverage import OTHER, PERCENTILES, VANISHED
from benchlake.models.csit.metrics import DIRECTIONS, LOADS
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import (
    named_in,
)
from benchlake.models.rows import Row
from benchlake.models.units import format_value

FAILED = "failed"
TITLES = {
    "ndrpdr": "NDR and PDR",
    "mrr": "MRR",
    "soak": "Soak",
    "reconf": "Reconfiguration",
    "hoststack": "Host stack",
    "device": "Device",
    OTHER: "Other tests",
    FAILED: "Failures",
    VANISHED: "Vanished",
}
ARROWS = dict(zip(DIRECTIONS, ("\N{RIGHTWARDS ARROW}", "\N{LEFTWARDS ARROW}"), strict=True))
LATENCY_NOTE = (
    f"Latency is P50 / P90 / P99 in \N{MICRO SIGN}s at each share of PDR: {ARROWS['forward']} forward, "
    f"{ARROWS['reverse']} reverse. These columns sort by the forward P99."
)
MAX_MESSAGE_LENGTH = 200
"""Longer messages are cut, to keep the table's rows low. The CSV has them whole."""


def section_table(request: Request, section: str, rows: pl.DataFrame) -> Child:
    """The table of one section of TITLES, less the columns that are empty in every row."""
    suite_cell = partial(_suite_cell, request)
    name_columns = [Column("suite", "Suite", suite_cell, wrap=True), *dimension_columns(named_in(NameLength.BRIEF))]
    if rows["suite"].is_null().any():
        name_columns[0] = Column("test_id", "Test", suite_cell, wrap=True)
    name_columns.append(Column("testbed", "Testbed", lambda row: el(html.Span, row["testbed"], cls="unbroken")))
    if rows["dut_version"].n_unique() > 1:
        name_columns.append(Column("dut_version", "Version"))
    filled = [column for column in (*name_columns, *_result_columns(section)) if rows[column.name].is_not_null().any()]
    title = "Results" if section == OTHER and not contents(request.snapshot).network_metrics else TITLES[section]
    sortable = without_stale_sort(request, section, filled)
    table = kit.table(sortable, rows, filled, name=section, title=title, filename=f"coverage-{section}.csv")
    has_latency = any(column.name.startswith("latency_") for column in filled)
    return el(html.Div, el(html.P, LATENCY_NOTE, cls="muted") if has_latency else None, table, cls="coverage-table")


def _result_columns(section: str) -> list[Column]:
    """The status column, and the columns of what this section's tests measure."""
    if section == VANISHED:
        return [Column("job", "Last ran in", lambda row: el(html.A, row["job"], href=link_to_build(row)), wrap=True)]
    message = Column("message", "Message", _message_cell, wrap=True)
    measured = {
        "ndrpdr": [
            *(_rate_column(metric) for metric in ("ndr", "pdr")),
            *(_latency_column(load) for load in LOADS),
        ],
        "mrr": [
            _value_column("mrr", "MRR"),
            _value_column("mrr_stdev", "Deviation"),
            _value_column("mrr_bandwidth", "Bandwidth", "bps"),
        ],
        "soak": [
            _value_column("soak", "Lower bound"),
            _value_column("soak_upper", "Upper bound"),
            _value_column("soak_bandwidth", "Bandwidth", "bps"),
        ],
        "reconf": [
            _value_column("reconf_loss_time", "Time lost", "s"),
            _value_column("reconf_loss_packets", "Packets lost", ""),
            _value_column("reconf_rate", "Load"),
        ],
        "hoststack": [
            _value_column("hoststack_bandwidth", "Bandwidth", "bps"),
            _value_column("hoststack_rate", "Rate"),
            _value_column("hoststack_latency", "Latency", "s"),
        ],
        "device": [message],
        OTHER: [Column("metric", "Metric"), _value_column("value", "Mean"), _value_column("stdev", "Deviation")],
        FAILED: [message],
    }
    return [Column("status", "Result", _status_cell), *measured[section]]


def _suite_cell(request: Request, row: Row) -> Child:
    href = link_to_test(row, **range_keys(request))
    return el(html.A, row["suite"] or row["test_id"], href=href, title=row["test_id"])


def _status_cell(row: Row) -> Child:
    if row["status"] == "mixed":
        badge = kit.badge(f"{row['failed']} of {row['runs']} failed", "warn")
    else:
        text = row["status"].capitalize() + (f" \N{MULTIPLICATION SIGN}{row['runs']}" if row["runs"] > 1 else "")
        badge = kit.badge(text, "bad" if row["failed"] else "good")
    hint = joined(f"Build {row['build']}", (row["message"] or "")[:MAX_MESSAGE_LENGTH])
    return el(html.A, badge, href=link_to_build(row), title=hint)


def _message_cell(row: Row) -> str:
    text: str = row["message"] or ""
    return text if len(text) <= MAX_MESSAGE_LENGTH else text[:MAX_MESSAGE_LENGTH] + "\N{HORIZONTAL ELLIPSIS}"


def _value_column(name: str, label: str, unit: str | None = None) -> Column:
    """A column of values in `unit`, or without one in each row's own unit."""

    def cell(row: Row) -> Child:
        if unit is None:
            return format_value(row[name], row["unit"] or "")
        return format_value(row[name], unit)

    return Column(name, label, cell)


def _rate_column(metric: str) -> Column:
    """A column with a rate above its bandwidth."""

    def cell(row: Row) -> Child:
        bandwidth = row[f"{metric}_bandwidth"]
        below = None if bandwidth is None else el(html.Div, format_value(bandwidth, "bps"), cls="muted")
        return [format_value(row[metric], row["unit"] or ""), below]

    return Column(metric, metric.upper(), cell)


def _latency_column(load: int) -> Column:
    """A column of the latency percentiles at one load, in microseconds, with a line for each direction."""

    def line(row: Row, direction: str) -> Child:
        seconds = [row[f"latency_{direction}_{load}_{percentile}"] for percentile in PERCENTILES]
        if None in seconds:
            return None
        figures = " / ".join(f"{value * 1e6:,.0f}" for value in seconds)
        return el(html.Div, figures, " ", el(html.Span, ARROWS[direction], cls="muted", title=direction))

    return Column(f"latency_forward_{load}_p99", f"{load}% load", lambda row: [line(row, way) for way in DIRECTIONS])
