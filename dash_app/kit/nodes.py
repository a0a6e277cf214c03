"""Shorthand for making `dash.html` components. Any other Dash component can stand among them."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from typing import Any, Literal, TypeAlias

from dash import html
from dash.development.base_component import Component

from benchlake.dash_app.components import new_component
from benchlake.dash_app.links import ViewLink

Node: TypeAlias = Component
Child: TypeAlias = "Node | str | int | float | Sequence[Child] | None"
Tone = Literal["neutral", "good", "bad", "warn", "accent"]
_LISTS = (list, tuple)  # `list | tuple` would be made anew for each child


class InReport(Enum):
    """When the static report has a component. It has no server, so controls do not work there."""

    NEVER = auto()
    IF_LINKED = auto()
    """For a button: only if the report has the place that it leads to."""
    IF_FILLED = auto()
    """For a wrapper: only if something in it remains."""
    IF_BODY = auto()
    """For a panel with a title: only if its last child remains."""
    AS_HEADING = auto()
    """For a page's heading: unless the report gives the page its own."""


def el(
    kind: type[Node], /, *children: Child, cls: str | None = None, in_report: InReport | None = None, **props: Any
) -> Node:
    """A component of this kind, such as `html.Div`. Strings among its children always stay text.

    Lists of children are flattened. `cls` stands for `className`, `aria_label` for `aria-label`, and `data_name` for
    `data-name`. Props that are None are left out.
    """
    given = {_prop_name(name): value for name, value in props.items() if value is not None} if props else {}
    if cls:
        given["className"] = cls
    if children:
        given["children"] = flattened(children)
    if "href" in given and isinstance(href := given["href"], ViewLink):
        given["data-sets"] = " ".join(href.changed_keys)
    node = new_component(kind, given)
    if in_report:
        node.in_report = in_report  # type: ignore[attr-defined]  # Dash sends only a component's own props.
    return node


def report_rule(node: Node) -> InReport | None:
    """The `in_report` that the component was made with. Without one, a report always has it."""
    return vars(node).get("in_report")


def row(*children: Child) -> Node:
    """Children side by side."""
    return el(html.Div, children, cls="row", in_report=InReport.IF_FILLED)


def grid(*children: Child, column: int = 360, stretch: bool = False) -> Node:
    """A grid of as many columns of at least `column` pixels as fit. With `stretch`, few children fill the width."""
    style = {"--column": f"{column}px"}
    return el(html.Div, children, cls="grid fit" if stretch else "grid", style=style, in_report=InReport.IF_FILLED)


def icon(name: str) -> Node:
    """One of the icons in assets/css/icons.css."""
    return el(html.Span, cls=f"icon icon-{name}")


def flattened(children: Sequence[Child]) -> list[Child]:
    """The children of nested lists, in order."""
    flat: list[Child] = []
    for child in children:
        if isinstance(child, _LISTS):
            flat += flattened(child)
        else:
            flat.append(child)  # None keeps its place, so that Dash keeps the state of the siblings after it.
    return flat


@cache
def _prop_name(name: str) -> str:
    return name.replace("_", "-") if name.startswith(("aria_", "data_")) else name
