"""Writes a page's tree as HTML. Text is always escaped; whatever needs a server is left out."""

import re
from collections.abc import Callable, Mapping
from html import escape
from typing import Any

from benchlake.dash_app.kit import Child, Node, el

# Elements that have no closing tag.
_VOID_TAGS = {"br", "col", "hr", "img", "wbr"}
# Fields and controls need a server, so they are left out.
_FORM_TAGS = {"button", "input", "label", "select", "textarea"}
_CONTROL_CLASSES = {"segmented", "tabs", "toggle", "keep", "kept", "row-action"}
# Links of these classes are left out if they lead nowhere in the report. Others stay as text.
_BUTTON_CLASSES = {"button", "chip"}
# These are left out if nothing remains inside them.
_WRAPPER_CLASSES = {"row", "stack", "grid", "card", "card-body", "facts"}
_ATTRIBUTE_NAMES = {"className": "class"}
# `key` is only for React, and `href` is written once its target in the report is known.
_SKIPPED_PROPS = {"key", "href"}
# React adds `px` to the number of any other style.
_UNITLESS_STYLES = {
    "flex",
    "flexGrow",
    "fontWeight",
    "gridColumn",
    "gridRow",
    "lineHeight",
    "opacity",
    "order",
    "zIndex",
}
_CAPITAL = re.compile("[A-Z]")


def classes(node: Node) -> list[str]:
    """The CSS classes of a node."""
    return str(node["props"].get("className", "")).split()


class Markup:
    """Writes the HTML of one file, and collects the data that report.js needs to draw its charts and icons.

    `locate` returns where a link leads within the report, or None if the report has no such place.
    """

    def __init__(self, locate: Callable[[Node], str | None]) -> None:
        self._locate = locate
        self.parts: list[Node] = []
        """The components that report.js draws, by the number in `data-part`."""
        self.texts: dict[str, int] = {}
        """What the hovers of samples say, each text once and with its number."""

    def html(self, child: Child) -> str:
        """The HTML of a tree. Its components are added to `parts`."""
        if child is None:
            return ""
        if isinstance(child, str):
            return escape(child, quote=False)
        if isinstance(child, dict):
            return self._component(child) if child["type"][0].isupper() else self._element(child)
        if isinstance(child, int | float):
            return str(child)
        return "".join(map(self.html, child))

    def _component(self, node: Node) -> str:
        """A placeholder for report.js to fill, or nothing if the component needs a server."""
        props = node["props"]
        if node["type"] == "Chart":
            # On the dashboard, a click or a zoom changes the address. Here Plotly's own zoom is all there is.
            config = {name: value for name, value in props["config"].items() if name != "doubleClick"}
            figure = props["figure"] | {"data": list(map(self._pack_hovers, props["figure"]["data"]))}
            self.parts.append(el("Chart", figure=figure, label=props["label"], height=props["height"], config=config))
            return f'<div data-part="{len(self.parts) - 1}" style="min-height:{int(props["height"])}px"></div>'
        if node["type"] in ("Icon", "ThemeToggle"):
            self.parts.append(node)
            return f'<span data-part="{len(self.parts) - 1}"></span>'
        return ""

    def _pack_hovers(self, trace: dict[str, Any]) -> dict[str, Any]:
        """The trace with each hover text replaced by its number in `texts`. report.js puts them back.

        Hovers would otherwise be most of a report of trends, although every chart names the same runs.
        """
        if trace.get("meta") != "samples":
            return trace
        texts = self.texts
        # The first item of each row is the key for a click, which leads nowhere here.
        hovers = [[texts.setdefault(text, len(texts)) for text in row[1:]] for row in trace["customdata"]]
        return {name: value for name, value in trace.items() if name != "customdata"} | {"hovers": hovers}

    def _element(self, node: Node) -> str:
        tag = node["type"]
        props = node["props"]
        if tag == "td":  # A short cut: cells are most of a report, and are never left out.
            return f"<td{_attributes(props)}>{''.join(map(self.html, node['children']))}</td>"
        css_classes = classes(node)
        if _needs_server(tag, css_classes):
            return ""
        attributes = _attributes(props)
        if tag == "a":
            href = self._locate(node) if "href" in props else None
            if href:
                attributes += f' href="{escape(href)}"'
            elif _BUTTON_CLASSES.isdisjoint(css_classes):
                tag = "div" if "tile" in css_classes else "span"
            else:
                return ""
        if tag in _VOID_TAGS:
            return f"<{tag}{attributes}>"
        inside = list(map(self.html, node["children"]))
        # A card whose body was a form has only its title left.
        is_empty = not inside[-1] if "card" in css_classes and inside else not any(inside)
        if is_empty and not _WRAPPER_CLASSES.isdisjoint(css_classes):
            return ""
        return f"<{tag}{attributes}>{''.join(inside)}</{tag}>"


def _needs_server(tag: str, css_classes: list[str]) -> bool:
    """True for a form's field, a control that changes the address, and the links of a pager."""
    # A `span` of class `pager` is only the count of a table's rows.
    is_pager = tag == "div" and "pager" in css_classes
    return tag in _FORM_TAGS or is_pager or not _CONTROL_CLASSES.isdisjoint(css_classes)


def _attributes(props: Mapping[str, Any]) -> str:
    """React's props as HTML attributes, each with a space in front."""
    written = ""
    for name, value in props.items():
        # In HTML, an attribute such as `open` is true whenever it is there. Those like `aria-checked` spell it out.
        if name in _SKIPPED_PROPS or (value is False and "-" not in name):
            continue
        if name == "style":
            text = _style(value)
        elif isinstance(value, bool):
            text = str(value).lower()
        else:
            text = str(value)
        written += f' {_ATTRIBUTE_NAMES.get(name, name.lower())}="{escape(text)}"'
    return written


def _style(style: Mapping[str, Any]) -> str:
    """A style as CSS, read as React reads it: names are in camel case, and most numbers are pixels."""

    def rule(name: str, value: object) -> str:
        if name.startswith("--"):
            return f"{name}:{value}"
        unit = "px" if isinstance(value, int | float) and name not in _UNITLESS_STYLES else ""
        css_name = _CAPITAL.sub(lambda capital: "-" + capital[0].lower(), name)
        return f"{css_name}:{value}{unit}"

    return ";".join(rule(name, value) for name, value in style.items() if value is not None)
