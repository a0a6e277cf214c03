"""The panel that holds one section of a page."""

from dash import html

from benchlake.dash_app.kit.nodes import Child, InReport, Node, el


def card(*body: Child, title: Child = None, note: Child = None, aside: Child = None, flush: bool = False) -> Node:
    """A panel. `note` stands under the title and `aside` at its right; a `flush` body has no padding."""
    heading = el(html.Div, el(html.H2, title), el(html.P, note) if note not in (None, "") else None)
    header = el(html.Header, heading, aside) if title is not None else None
    inside = el(html.Div, body, cls="card-body flush" if flush else "card-body", in_report=InReport.IF_FILLED)
    return el(html.Section, header, inside, cls="card", in_report=InReport.IF_BODY)
