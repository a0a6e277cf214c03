"""Buttons that are links, and links to other sites."""

from collections.abc import Callable

from dash import html

from benchlake.dash_app.kit.nodes import Child, InReport, Node, el, icon
from benchlake.dash_app.request import ReadyFile, Request
from benchlake.etl.queries.output import Rows


def button(label: Child, href: str, *, primary: bool = False, of_view: bool = False) -> Node:
    """A link that looks like a button. `primary` highlights it as the main action.

    One that is `of_view` acts on all that the view shows, so a click on it waits for a view that is on the way.
    """
    return el(
        html.A,
        label,
        href=href,
        cls="button primary" if primary else "button",
        data_of_view=of_view or None,
        in_report=InReport.IF_LINKED,
    )


def external_link(label: Child, href: str | None) -> Child:
    """A link that opens another site in a new tab.

    The address may come from a result file, so if it is not HTTP or HTTPS, the label is returned as plain text.
    """
    if not href or not href.startswith(("https://", "http://")):
        return label
    return el(html.A, label, href=href, target="_blank", rel="noreferrer")


def download_button(request: Request, filename: str, rows: Callable[[], Rows | ReadyFile], label: str = "CSV") -> Node:
    """A button that downloads a table as CSV, or a ready file. `rows` is only called when it is pressed."""
    href = request.offer(filename, rows)
    return el(
        html.A,
        icon("download"),
        label,
        href=href,
        download=filename,
        cls="button",
        title=f"Download {filename}",
        in_report=InReport.IF_LINKED,
    )


def copy_button(source: str, label: str) -> Node:
    """A button that copies the text of the element whose id is `source`. `label` names it to screen readers."""
    return el(html.Button, "Copy", cls="button", aria_label=label, data_copies=source, in_report=InReport.NEVER)


def theme_toggle() -> Node:
    """The button that assets/js/theme.js listens to."""
    label = "Switch theme"
    return el(
        html.Button, icon("sun"), icon("moon"), cls="button quiet square theme-toggle", aria_label=label, title=label
    )
