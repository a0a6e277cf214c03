"""The tables of /coverage: one for each type of test, and one of the failures."""

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined, link_to_build, link_to_test
from benchlake.dash_app.pages.columns import dimension_columns
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.releases.coverage import OTHER, PERCENTILES
from benchlake.etl.queries.trends.series import Row
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import (
    named_in,
)
from benchlake.models.metrics import DIRECTIONS, LOADS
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
}
ARROWS = dict(zip(DIRECTIONS, ("\N{RIGHTWARDS ARROW}", "\N{LEFTWARDS ARROW}"), strict=True))
LATENCY_NOTE = (
    f"Latency is P50 / P90 / P99 in \N{MICRO SIGN}s at each share of PDR: {ARROWS['forward']} forward, "
    f"{ARROWS['reverse']} reverse. These columns sort by the forward P99."
)
MESSAGE_LENGTH = 200


def section_table(request: Request, section: str, rows: pl.DataFrame) -> Child:
    places = [Column("suite", "Suite", _suite, wrap=True), *dimension_columns(named_in(NameLength.BRIEF))]
    if rows["suite"].is_null().any():
        places[0] = Column("test_id", "Test", _suite, wrap=True)
    places.append(Column("testbed", "Testbed", lambda row: el("span", row["testbed"], cls="unbroken")))
    if rows["dut_version"].n_unique() > 1:
        places.append(Column("dut_version", "Version"))
    filled = [column for column in (*places, *_columns(section)) if rows[column.name].is_not_null().any()]
    title = "Results" if section == OTHER and not contents(request.snapshot).network_metrics else TITLES[section]
    table = kit.table(request, rows, filled, name=section, title=title, filename=f"coverage-{section}.csv")
    has_latency = any(column.name.startswith("latency_") for column in filled)
    return el("div", el("p", LATENCY_NOTE, cls="muted") if has_latency else None, table, cls="coverage-table")


def _columns(section: str) -> list[Column]:
    message = Column("message", "Message", _message, wrap=True)
    measured = {
        "ndrpdr": [
            *(_with_bandwidth(metric) for metric in ("ndr", "pdr")),
            *(_latency(load) for load in LOADS),
        ],
        "mrr": [
            _quantity("mrr", "MRR"),
            _quantity("mrr_stdev", "Deviation"),
            _quantity("mrr_bandwidth", "Bandwidth", "bps"),
        ],
        "soak": [
            _quantity("soak", "Lower bound"),
            _quantity("soak_upper", "Upper bound"),
            _quantity("soak_bandwidth", "Bandwidth", "bps"),
        ],
        "reconf": [
            _quantity("reconf_loss_time", "Time lost", "s"),
            _quantity("reconf_loss_packets", "Packets lost", ""),
            _quantity("reconf_rate", "Load"),
        ],
        "hoststack": [
            _quantity("hoststack_bandwidth", "Bandwidth", "bps"),
            _quantity("hoststack_rate", "Rate"),
            _quantity("hoststack_latency", "Latency", "s"),
        ],
        "device": [message],
        OTHER: [Column("metric", "Metric"), _quantity("value", "Mean"), _quantity("stdev", "Deviation")],
        FAILED: [message],
    }
    return [Column("status", "Result", _status), *measured[section]]


def _suite(row: Row) -> Child:
    return el("a", row["suite"] or row["test_id"], href=link_to_test(row), title=row["test_id"])


def _status(row: Row) -> Child:
    if row["status"] == "mixed":
        badge = kit.badge(f"{row['failed']} of {row['runs']} failed", "warn")
    else:
        text = row["status"].capitalize() + (f" \N{MULTIPLICATION SIGN}{row['runs']}" if row["runs"] > 1 else "")
        badge = kit.badge(text, "bad" if row["failed"] else "good")
    hint = joined(f"Build {row['build']}", (row["message"] or "")[:MESSAGE_LENGTH])
    return el("a", badge, href=link_to_build(row), title=hint)


def _message(row: Row) -> str:
    text: str = row["message"] or ""
    return text if len(text) <= MESSAGE_LENGTH else text[:MESSAGE_LENGTH] + "\N{HORIZONTAL ELLIPSIS}"


def _quantity(name: str, label: str, unit: str | None = None) -> Column:
    """Without `unit`, each row has its own."""
    return Column(name, label, lambda row: format_value(row[name], row["unit"] or "" if unit is None else unit))


def _with_bandwidth(metric: str) -> Column:
    def cell(row: Row) -> Child:
        bandwidth = row[f"{metric}_bandwidth"]
        below = None if bandwidth is None else el("div", format_value(bandwidth, "bps"), cls="muted")
        return [format_value(row[metric], row["unit"] or ""), below]

    return Column(metric, metric.upper(), cell)


def _latency(load: int) -> Column:
    def line(row: Row, direction: str) -> Child:
        seconds = [row[f"latency_{direction}_{load}_{rank}"] for rank in PERCENTILES]
        if None in seconds:
            return None
        figures = " / ".join(f"{value * 1e6:,.0f}" for value in seconds)
        return el("div", figures, " ", el("span", ARROWS[direction], cls="muted", title=direction))

    return Column(f"latency_forward_{load}_p99", f"{load}% load", lambda row: [line(row, way) for way in DIRECTIONS])
