"""Pages are trees of plain dicts, which the browser turns into React elements. Strings always stay text."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

Node: TypeAlias = dict[str, Any]
Child: TypeAlias = "Node | str | int | float | Sequence[Child] | None"
Tone = Literal["neutral", "good", "bad", "warn", "accent"]


def el(tag: str, /, *children: Child, cls: str | None = None, **props: Any) -> Node:
    """A node for an HTML element or, if `tag` begins with a capital, for a component of static/js/components.

    Lists of children are flattened. Props are React's, with `cls` for `className` and `aria_label` for `aria-label`.
    Props that are None are left out.
    """
    props["className"] = cls
    react_props = {name.replace("_", "-"): value for name, value in props.items() if value is not None}
    return {"type": tag, "props": react_props, "children": list(_flattened(children))}


def row(*children: Child) -> Node:
    """Children side by side."""
    return el("div", children, cls="row")


def grid(*children: Child, column: int = 360, stretch: bool = False) -> Node:
    """A grid of as many columns of at least `column` pixels as fit. With `stretch`, few children fill the width."""
    return el("div", children, cls="grid fit" if stretch else "grid", style={"--column": f"{column}px"})


def icon(name: str) -> Node:
    return el("Icon", name=name)


def _flattened(children: Sequence[Child]) -> Iterator[Child]:
    for child in children:
        if isinstance(child, list | tuple):
            yield from _flattened(child)
        else:
            yield child  # None keeps its place, so that React keeps the state of the siblings after it.
