from collections.abc import Callable

from benchlake.dash_app.kit.nodes import Child, Node, el, icon
from benchlake.dash_app.request import File, Request
from benchlake.etl.queries.output import Rows


def button(label: Child, href: str, *, primary: bool = False) -> Node:
    return el("a", label, href=href, cls="button primary" if primary else "button")


def external_link(label: Child, href: str | None) -> Child:
    """A link to another site. Its address may come from a result file, so anything but HTTP stays plain text."""
    if not href or not href.startswith(("https://", "http://")):
        return label
    return el("a", label, href=href, target="_blank", rel="noreferrer")


def download_button(request: Request, filename: str, rows: Callable[[], Rows | File], label: str = "CSV") -> Node:
    """`rows` is only called when the button is pressed."""
    href = request.offer(filename, rows)
    return el("a", icon("download"), label, href=href, download=filename, cls="button", title=f"Download {filename}")
