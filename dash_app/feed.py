"""The alerts as an Atom feed (RFC 4287)."""

from collections.abc import Sequence
from datetime import datetime
from urllib.parse import urlencode
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

import flask

from benchlake.dash_app.links import link
from benchlake.dash_app.request import Request
from benchlake.dash_app.views import Site
from benchlake.etl.queries.alert_texts import headline
from benchlake.etl.queries.alerts import select_alerts
from benchlake.etl.triage.records import STATUSES
from benchlake.etl.triage.triaged_alerts import TriagedAlert
from benchlake.etl.workflows.notify.digest import alert_facts
from benchlake.etl.workflows.notify.rendering import one_line
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.times import EPOCH

# Readers fetch the whole feed on every poll, so it must not grow with the lake.
MOST_ENTRIES = 200


def send_feed(site: Site) -> flask.Response:
    """Answer a request for the feed with the newest confirmed alerts. It takes the filter keys and `status`."""
    request = site.request(flask.request.path, tuple(flask.request.args.items(multi=True)))
    try:
        selection = request.selection("status")
        found = select_alerts(request.snapshot, request.triaged, selection, statuses=request.get_all("status"))
    except BenchlakeError as error:
        status = 400 if isinstance(error, UsageError) else 503
        return flask.Response(f"{error}\n", status, mimetype="text/plain")
    newest = found.sort("start_time", "id", descending=True).head(MOST_ENTRIES)
    root = site.settings.dashboard_url.rstrip("/") or flask.request.host_url.rstrip("/") + link("")
    # Sorted, so that the same filters in any order give the feed the same id.
    query = f"?{urlencode(sorted(request.pairs))}" if request.pairs else ""
    feed = _build_feed(TriagedAlert.from_table(newest), root, query, _list_query(request))
    return flask.Response(tostring(feed, "utf-8", xml_declaration=True), mimetype="application/atom+xml")


def _list_query(request: Request) -> str:
    """The query of the page that lists the feed's alerts. That page shows one status, or all."""
    status = ",".join(request.get_all("status"))
    return f"?{urlencode([*request.filters, ('status', status if status in STATUSES else 'all')])}"


def _build_feed(alerts: Sequence[TriagedAlert], root: str, query: str, list_query: str) -> Element:
    """The `feed` element. `root` is the dashboard's address, and `query` the feed's own query string."""
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    own_url = f"{root}/alerts.atom{query}"
    # Atom requires an `updated` time, even of a feed without entries.
    updated = max(map(_last_updated, alerts), default=EPOCH)
    _add_metadata(feed, own_url, "benchlake alerts", updated, f"{root}/alerts{list_query}")
    SubElement(feed, "link", rel="self", href=own_url)
    SubElement(SubElement(feed, "author"), "name").text = "benchlake"
    for alert in alerts:
        _add_entry(feed, alert, root)
    return feed


def _add_entry(feed: Element, alert: TriagedAlert, root: str) -> None:
    entry = SubElement(feed, "entry")
    # The id is the alert's alone, so that neither a move, a filter nor a new host name makes it unread again.
    _add_metadata(entry, f"benchlake:{alert.id}", headline(alert), _last_updated(alert), f"{root}/alerts/{alert.id}")
    SubElement(entry, "published").text = alert.start_time.isoformat()
    for term in (alert.direction, alert.status):
        SubElement(entry, "category", term=term)
    SubElement(entry, "content", type="text").text = "\n".join(map(one_line, alert_facts(alert)))


def _add_metadata(parent: Element, name: str, title: str, updated: datetime, url: str) -> None:
    """Add the id, title, time and link that a feed and an entry both have. The id is derived from `name`."""
    SubElement(parent, "id").text = uuid5(NAMESPACE_URL, name).urn
    SubElement(parent, "title").text = one_line(title)
    SubElement(parent, "updated").text = updated.isoformat()
    SubElement(parent, "link", href=url)


def _last_updated(alert: TriagedAlert) -> datetime:
    """When the alert began, was last triaged or recovered, whichever is latest."""
    return max(alert.start_time, alert.updated or EPOCH, alert.recovered or EPOCH)
