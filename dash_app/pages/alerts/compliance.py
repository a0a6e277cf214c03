"""The trend compliance tab of /alerts."""

from functools import partial

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.pages.alerts.parts import TEST_COLUMN, limit_badge
from benchlake.dash_app.pages.columns import METRIC_COLUMN
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.compliance import LONG_TERM, compliance
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.units import format_value

MIN_SHOWN_PERCENT = 0.05
"""A smaller change rounds to 0.0%, so it is written without a direction."""


def compliance_table(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    """Each selected series' trend against its own past, with a footnote that explains the columns."""
    columns = [
        TEST_COLUMN,
        Column("testbed", "Testbed"),
        METRIC_COLUMN,
        Column(
            "trend", "Trend", lambda row: [limit_badge(row["at_limit"]), " ", format_value(row["trend"], row["unit"])]
        ),
        Column("short_term_percent", "Short term", partial(_change_cell, "short_term_percent")),
        Column("long_term_percent", "Long term", partial(_change_cell, "long_term_percent")),
        Column("regressions", "Regressions"),
        Column("progressions", "Progressions"),
    ]
    counted = "since the start of the time range" if selection.since else f"over {LONG_TERM.days} days"
    meaning = (
        "Short term compares the trend with that of a week ago, and long term with its best between "
        f"{LONG_TERM.days} days and a week ago. Changes are counted {counted}."
    )
    table = kit.table(request, compliance(snapshot, selection), columns, name="compliance")
    return [table, el(html.P, meaning, cls="footnote")]


def _change_cell(name: str, row: Row) -> Child:
    percent = row[name]
    # Only a past trend of zero gives no percentage. The present one then tells whether, and which way, it moved.
    is_steady = row["trend"] == 0 if percent is None else abs(percent) < MIN_SHOWN_PERCENT
    if is_steady:
        return el(html.Span, "0.0%", cls="steady")
    is_improvement = ((percent or row["trend"]) > 0) == (row["better"] == "higher")
    return kit.change_badge(percent, "progression" if is_improvement else "regression")
