from datetime import datetime, timedelta

from dash_app.kit.nodes import Node, el, row
from dash_app.request import Request

PRESET_DAYS = (7, 30, 90)


def time_range(request: Request, oldest: datetime, newest: datetime) -> Node:
    """Sets `since` and `until`. Presets count back from the newest data, so that they never select nothing."""
    since, until = request.get("since"), request.get("until")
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
    return row(
        el("div", presets, cls="segmented", role="group", aria_label="Time range"),
        _date_input("since", since or f"{oldest:%Y-%m-%d}"),
        el("span", "to", cls="muted"),
        _date_input("until", until or f"{newest:%Y-%m-%d}"),
    )


def _date_input(key: str, value: str) -> Node:
    # The limits keep a half-typed year from being sent.
    return el("QueryInput", name=key, value=value[:10], type="date", min="1970-01-01", max="2999-12-31", aria_label=key)
