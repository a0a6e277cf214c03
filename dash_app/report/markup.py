"""A page's tree as HTML. Text is always escaped; whatever needs a server is left out."""

import re
from collections.abc import Callable, Mapping
from html import escape
from typing import Any

from benchlake.dash_app.kit import Child, Node, el

_VOID = {"br", "col", "hr", "img", "wbr"}
_FIELDS = {"button", "input", "label", "select", "textarea"}
_CONTROLS = {"segmented", "tabs", "toggle", "keep", "kept", "row-action"}
_BUTTONS = {"button", "chip"}
_WRAPPERS = {"row", "stack", "grid", "card", "card-body", "facts"}
_ATTRIBUTES = {"className": "class"}
_NOT_ATTRIBUTES = {"key", "href"}
_WITHOUT_UNIT = {"flex", "flexGrow", "fontWeight", "gridColumn", "gridRow", "lineHeight", "opacity", "order", "zIndex"}
_CAPITAL = re.compile("[A-Z]")


def classes(node: Node) -> list[str]:
    return str(node["props"].get("className", "")).split()


class Markup:
    """For one file. `locate` gives the place in the report of a link, or None if it has none."""

    def __init__(self, locate: Callable[[Node], str | None]) -> None:
        self._locate = locate
        self.parts: list[Node] = []
        """The components that report.js draws, by the number in `data-part`."""
        self.texts: dict[str, int] = {}
        """What the hovers of samples say, each text once and with its number."""

    def html(self, child: Child) -> str:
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
        props = node["props"]
        if node["type"] == "Chart":
            # On the dashboard, a click or a zoom changes the address. Here Plotly's own zoom is all there is.
            config = {name: value for name, value in props["config"].items() if name != "doubleClick"}
            figure = props["figure"] | {"data": list(map(self._packed, props["figure"]["data"]))}
            self.parts.append(el("Chart", figure=figure, label=props["label"], height=props["height"], config=config))
            return f'<div data-part="{len(self.parts) - 1}" style="min-height:{int(props["height"])}px"></div>'
        if node["type"] in ("Icon", "ThemeToggle"):
            self.parts.append(node)
            return f'<span data-part="{len(self.parts) - 1}"></span>'
        return ""

    def _packed(self, trace: dict[str, Any]) -> dict[str, Any]:
        """Hovers would be most of a report of trends, yet every chart names the same runs. report.js unpacks them."""
        if trace.get("meta") != "samples":
            return trace
        texts = self.texts
        # The first is the key for a click, which leads nowhere here.
        hovers = [[texts.setdefault(text, len(texts)) for text in row[1:]] for row in trace["customdata"]]
        return {name: value for name, value in trace.items() if name != "customdata"} | {"hovers": hovers}

    def _element(self, node: Node) -> str:
        tag = node["type"]
        props = node["props"]
        if tag == "td":  # most of a report, and never left out
            return f"<td{_attributes(props)}>{''.join(map(self.html, node['children']))}</td>"
        own = classes(node)
        if tag in _FIELDS or not _CONTROLS.isdisjoint(own) or (tag == "div" and "pager" in own):
            return ""
        attributes = _attributes(props)
        if tag == "a":
            if href := self._locate(node) if "href" in props else None:
                attributes += f' href="{escape(href)}"'
            elif _BUTTONS.isdisjoint(own):
                tag = "span" if "tile" not in own else "div"
            else:
                return ""
        if tag in _VOID:
            return f"<{tag}{attributes}>"
        inside = list(map(self.html, node["children"]))
        # A card whose body was a form has only its title left.
        is_hollow = not inside[-1] if "card" in own and inside else not any(inside)
        if is_hollow and not _WRAPPERS.isdisjoint(own):
            return ""
        return f"<{tag}{attributes}>{''.join(inside)}</{tag}>"


def _attributes(props: Mapping[str, Any]) -> str:
    written = ""
    for name, value in props.items():
        if name in _NOT_ATTRIBUTES or (value is False and "-" not in name):
            continue
        text = _style(value) if name == "style" else str(value).lower() if isinstance(value, bool) else str(value)
        written += f' {_ATTRIBUTES.get(name, name.lower())}="{escape(text)}"'
    return written


def _style(style: Mapping[str, Any]) -> str:
    """As React reads it: names are in camel case, and most numbers are pixels."""

    def rule(name: str, value: object) -> str:
        if name.startswith("--"):
            return f"{name}:{value}"
        unit = "px" if isinstance(value, int | float) and name not in _WITHOUT_UNIT else ""
        return f"{_CAPITAL.sub(lambda capital: '-' + capital[0].lower(), name)}:{value}{unit}"

    return ";".join(rule(name, value) for name, value in style.items() if value is not None)
