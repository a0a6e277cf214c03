"""How far back a view of a long history goes, and the notice that says so."""

from collections.abc import Mapping, Sequence
from urllib.parse import parse_qsl

from dash import html

from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.request import HISTORY_KEY, Request
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.triage.related_alerts import extent_of_alerts
from benchlake.models.extent import WHOLE, HistoryExtent, extent_of_sides, lenient_selection

# The keys of addresses and forms that may hold an alert's id.
_ALERT_KEYS = ("id", "ticked", "alert", "q")


def extent_of_view(journals: JournalCache, pairs: Sequence[tuple[str, str]], parts: Mapping[str, str]) -> HistoryExtent:
    """What a page or a form needs: the recent months, and whatever older it names."""
    pairs = [*pairs, *parse_qsl(dict(pairs).get("question", "")), *parts.items()]
    if dict(pairs).get(HISTORY_KEY) == "all":
        return WHOLE
    where = lenient_selection([*pairs, *(("commit", value) for key, value in pairs if key == "hash")])
    extent = extent_of_sides(where, *([value for key, value in pairs if key == side] for side in ("ref", "cmp")))
    return extent_of_alerts(journals, [value for key, value in pairs if key in _ALERT_KEYS], extent)


def history_notice(request: Request) -> Child:
    """A line for a view that leaves out older runs and alerts, unless its own period does."""
    since = request.snapshot.since
    if since is None or request.get("since") or request.parts:
        return None
    everything = el(html.A, "Show the whole history", href=request.link(**{HISTORY_KEY: "all"}))
    return el(html.P, f"This view covers the runs and alerts since {since:%Y-%m-%d}. ", everything, cls="hint")
