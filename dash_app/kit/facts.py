"""Lists of labelled values."""

from collections.abc import Mapping

from dash import html

from benchlake.dash_app.kit.nodes import Child, InReport, Node, el


def facts(values: Mapping[str, Child]) -> Node:
    """A list of values with their labels. Empty values are left out."""
    pairs = [[el(html.Dt, label), el(html.Dd, value)] for label, value in values.items() if value not in (None, "", [])]
    return el(html.Dl, pairs, cls="facts", in_report=InReport.IF_FILLED)
