"""The control that chooses a page's time range."""

from datetime import timedelta

import polars as pl
from dash import html

from benchlake.dash_app.kit.address_controls import date_input
from benchlake.dash_app.kit.nodes import Child, InReport, el
from benchlake.dash_app.kit.switches import segments
from benchlake.dash_app.request import Request
from benchlake.models.selection import TIME_KEYS, parse_bound

# A week, a month and a quarter.
PRESET_DAYS = (7, 30, 90)


def time_range(request: Request, times: pl.Series) -> Child:
    """Presets and two date fields, which set `since` and `until`. `times` are those of all the data on offer.

    Presets count back from the newest data and not from today, so that they never select nothing. There is no
    control for data of a single day, such as an import without times, unless the address has a range.
    """
    oldest, newest = times.to_frame("time").select(first=pl.min("time"), last=pl.max("time")).row(0)
    since = request.get("since")
    until = request.get("until")
    if oldest.date() == newest.date() and not any(map(request.typed, TIME_KEYS)):
        return None
    starts = {f"{days}d": f"{newest - timedelta(days=days - 1):%Y-%m-%d}" for days in PRESET_DAYS} | {"All": ""}
    presets = [
        el(
            html.A,
            label,
            href=request.link(since=start or None, until=None, page=None),
            aria_current=(since, until) == (start, "") or None,
        )
        for label, start in starts.items()
    ]
    first_day = parse_bound(since, "since") or oldest
    end = parse_bound(until, "until")
    # The parsed bound is the first moment outside the range, and the field shows the last day inside it.
    last_day = end - timedelta(microseconds=1) if end else newest
    return el(
        html.Div,
        segments(presets, "Time range"),
        date_input(request, "since", "since", first_day.date().isoformat()),
        el(html.Span, "to", cls="muted"),
        date_input(request, "until", "until", last_day.date().isoformat()),
        cls="row time-range",
        in_report=InReport.NEVER,
    )
