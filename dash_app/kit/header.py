"""The heading of a page."""

from dash import html

from benchlake.dash_app.kit.nodes import Child, InReport, Node, el, row


def page_header(title: Child, summary: Child = None, *actions: Child) -> Node:
    """A page's title, a line about what it shows, and controls at the right."""
    heading = el(html.Div, el(html.H1, title), el(html.P, summary) if summary else None)
    return el(html.Div, heading, row(actions), cls="page-header", in_report=InReport.AS_HEADING)
