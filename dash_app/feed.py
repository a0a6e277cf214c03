"""The alerts as an Atom feed (RFC 4287)."""

from datetime import UTC, datetime
from urllib.parse import urlencode
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

import flask

from benchlake.dash_app.links import link
from benchlake.dash_app.views import Site
from benchlake.etl.queries.alert_texts import headline
from benchlake.etl.queries.alerts import select_alerts
from benchlake.etl.triage.board import TriagedAlert
from benchlake.etl.workflows.notify.digest import alert_facts
from benchlake.etl.workflows.notify.rendering import one_line
from benchlake.models.errors import BenchlakeError, UsageError

MOST_ENTRIES = 200
_NEVER = datetime(1970, 1, 1, tzinfo=UTC)


def send_feed(site: Site) -> flask.Response:
    """The newest confirmed alerts. It takes the filter keys and `status`."""
    request = site.request(flask.request.path, tuple(flask.request.args.items(multi=True)))
    try:
        selection = request.selection("status")
        found = select_alerts(request.snapshot, request.board, selection, statuses=request.get_all("status"))
    except BenchlakeError as error:
        return flask.Response(f"{error}\n", 400 if isinstance(error, UsageError) else 503, mimetype="text/plain")
    alerts = TriagedAlert.from_table(found.sort("start_time", "id", descending=True).head(MOST_ENTRIES))
    root = site.settings.dashboard_url.rstrip("/") or flask.request.host_url.rstrip("/") + link("")
    query = f"?{urlencode(sorted(request.pairs))}" if request.pairs else ""
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max(map(_updated, alerts), default=_NEVER)
    _describe(feed, f"{root}/alerts.atom{query}", "benchlake alerts", updated, f"{root}/alerts{query}")
    SubElement(feed, "link", rel="self", href=f"{root}/alerts.atom{query}")
    SubElement(SubElement(feed, "author"), "name").text = "benchlake"
    for alert in alerts:
        entry = SubElement(feed, "entry")
        # The id is the alert's alone, so that neither a move, a filter nor a new host name makes it unread again.
        _describe(entry, f"benchlake:{alert.id}", headline(alert), _updated(alert), f"{root}/alerts/{alert.id}")
        SubElement(entry, "published").text = alert.start_time.isoformat()
        for term in (alert.direction, alert.status):
            SubElement(entry, "category", term=term)
        SubElement(entry, "content", type="text").text = "\n".join(map(one_line, alert_facts(alert)))
    return flask.Response(tostring(feed, "utf-8", xml_declaration=True), mimetype="application/atom+xml")


def _describe(parent: Element, name: str, title: str, updated: datetime, url: str) -> None:
    SubElement(parent, "id").text = uuid5(NAMESPACE_URL, name).urn
    SubElement(parent, "title").text = one_line(title)
    SubElement(parent, "updated").text = updated.isoformat()
    SubElement(parent, "link", href=url)


def _updated(alert: TriagedAlert) -> datetime:
    return max(alert.start_time, alert.updated or _NEVER)
