"""How a commit is written, on every page that shows one."""

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.etl.queries.contents import commit_page
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.code import commit_graph, commit_subject
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.versions import short_version


def commit_href(commit: str) -> str:
    return link(f"/commits/{commit}")


def linked_to_commit(snapshot: Snapshot, commit: str | None, label: Child) -> Child:
    """The label as a link to the commit's page here if the lake has the commit, or else to its page on the web."""
    if whole := commit_graph(snapshot).find(commit):
        return el(html.A, label, href=commit_href(whole))
    return kit.external_link(label, commit_page(snapshot, commit))


def commit_link(snapshot: Snapshot, commit: str | None) -> Child:
    """The short hash as a link, with the subject as its hover text."""
    if not commit:
        return None
    label = el(html.Span, short_version(commit), cls="mono", title=joined(commit, commit_subject(snapshot, commit)))
    return linked_to_commit(snapshot, commit, label)


def culprit_link(alert: Alert) -> Child:
    """The short hash of the alert's culprit, linked to that commit's page; None without a culprit."""
    if not alert.culprit:
        return None
    label = el(html.Code, short_version(alert.culprit), cls="suspect")
    return el(html.A, label, href=commit_href(alert.culprit), title=joined(alert.culprit_subject, alert.culprit_reason))
