"""What the address of an alert shows if no alert has its id."""

from difflib import get_close_matches

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import link_to_test
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.alerts.identity import ALERT_IDS
from benchlake.etl.queries.dropped_alerts import DroppedAlert, dropped_alert

MAX_ID_LENGTH = 40
"""An unknown id comes from the address and can be any length, so it is cut before it is compared and shown."""
MIN_ID_SIMILARITY = 0.8
"""An id this like an unknown one is suggested. That allows for a mistyped character."""
MAX_TESTS = 3


def missing_notice(request: Request, requested_id: str) -> Child:
    """Say what became of the alert that had this id, or that none ever had."""
    dropped = dropped_alert(request.snapshot, request.journals.read(ALERT_IDS), requested_id)
    return _dropped_notice(dropped) if dropped else _not_found_notice(request, requested_id)


def _dropped_notice(dropped: DroppedAlert) -> Child:
    tests = dropped.series.unique("test_index", keep="first", maintain_order=True).head(MAX_TESTS).to_dicts()
    links = [kit.button(f"See {row['test']}", link_to_test(row, metric=row["metric"])) for row in tests]
    return kit.empty_state("This alert was dropped", dropped.explanation, links, _all_alerts_button(), icon="inbox")


def _all_alerts_button() -> Child:
    return kit.button("See all alerts", link("/alerts", status="all"), primary=True)


def _not_found_notice(request: Request, requested_id: str) -> Child:
    """Say that no alert has this id, and offer the most similar id if there is one."""
    shortened = requested_id[:MAX_ID_LENGTH]
    known_ids = request.triaged.alerts["id"].to_list()
    nearest = get_close_matches(shortened.lower(), known_ids, n=1, cutoff=MIN_ID_SIMILARITY)
    advice: Child = ["No alert has the id ", el(html.Code, shortened), "."]
    guesses = [kit.button(f"Open {name}", parts.alert_href(name)) for name in nearest]
    return kit.empty_state("No such alert", advice, _all_alerts_button(), guesses, icon="search")
