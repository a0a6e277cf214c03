"""Buttons that are links, and links to other sites."""

from collections.abc import Callable

from benchlake.dash_app.kit.nodes import Child, Node, el, icon
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.output import Rows


def button(label: Child, href: str, *, primary: bool = False) -> Node:
    """A link that looks like a button. `primary` highlights it as the main action."""
    return el("a", label, href=href, cls="button primary" if primary else "button")


def external_link(label: Child, href: str | None) -> Child:
    """A link that opens another site in a new tab.

    The address may come from a result file, so if it is not HTTP or HTTPS, the label is returned as plain text.
    """
    if not href or not href.startswith(("https://", "http://")):
        return label
    return el("a", label, href=href, target="_blank", rel="noreferrer")


def download_button(request: Request, filename: str, rows: Callable[[], Rows | ReadyFile], label: str = "CSV") -> Node:
    """A button that downloads a table as CSV, or a ready file. `rows` is only called when it is pressed."""
    href = request.offer(filename, rows)
    return el("a", icon("download"), label, href=href, download=filename, cls="button", title=f"Download {filename}")
