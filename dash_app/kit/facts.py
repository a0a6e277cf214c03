"""Lists of labelled values."""

from collections.abc import Mapping

from benchlake.dash_app.kit.nodes import Child, Node, el


def facts(values: Mapping[str, Child]) -> Node:
    """A list of values with their labels. Empty values are left out."""
    pairs = [[el("dt", label), el("dd", value)] for label, value in values.items() if value not in (None, "", [])]
    return el("dl", pairs, cls="facts")
