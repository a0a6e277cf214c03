"""The control that chooses a page's time range."""

from datetime import datetime, timedelta

import polars as pl

from benchlake.dash_app.kit.nodes import Node, el, row
from benchlake.dash_app.request import Request
from benchlake.models.selection import parse_bound

# A week, a month and a quarter.
PRESET_DAYS = (7, 30, 90)


def time_range(request: Request, times: pl.Series) -> Node:
    """Presets and two date fields, which set `since` and `until`. `times` are those of all the data on offer.

    Presets count back from the newest data and not from today, so that they never select nothing.
    """
    oldest, newest = times.to_frame("time").select(first=pl.min("time"), last=pl.max("time")).row(0)
    since = request.get("since")
    until = request.get("until")
    starts = {f"{days}d": f"{newest - timedelta(days=days - 1):%Y-%m-%d}" for days in PRESET_DAYS} | {"All": ""}
    presets = [
        el(
            "a",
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
    return row(
        el("div", presets, cls="segmented", role="group", aria_label="Time range"),
        _date_input("since", first_day),
        el("span", "to", cls="muted"),
        _date_input("until", last_day),
    )


def _date_input(key: str, time: datetime) -> Node:
    day = time.date().isoformat()
    # The limits keep a half-typed year from being sent.
    return el("QueryInput", name=key, value=day, type="date", min="1970-01-01", max="2999-12-31", aria_label=key)
