"""Writes Dash components as HTML. Text is always escaped; whatever needs a server is left out."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from html import escape
from typing import Any

from dash import dcc, html

from benchlake.dash_app.components import prop_names, props_of
from benchlake.dash_app.kit import Child, Figure, InReport, Node
from benchlake.dash_app.kit.nodes import flattened, report_rule

# Of a component library, only these can be written without its JavaScript.
_HTML_TAGS = {kind: name.lower() for name, kind in vars(html).items() if isinstance(kind, type)}
# Elements that have no closing tag.
_VOID_TAGS = {"br", "col", "hr", "img", "wbr"}
_ATTRIBUTE_NAMES = {"className": "class"}
# These are for Dash or the dashboard's scripts. `href` is written once its target in the report is known.
_SKIPPED_PROPS = {"children", "data-sets", "data-steps", "disable_n_clicks", "href"}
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


class Markup:
    """Writes the HTML of one file, and collects the data that report.js needs to draw its charts.

    `locate` returns where a link leads within the report, or None if the report has no such place.
    """

    def __init__(self, locate: Callable[[str], str | None]) -> None:
        self._locate = locate
        self.charts: list[Figure] = []
        """The figures that report.js draws, each with its `config`, by the number in `data-chart`."""
        self.texts: dict[str, int] = {}
        """What the hovers of samples say, each text once and with its number."""

    def html(self, child: Child) -> str:
        """The HTML of a tree. Its figures are added to `charts`."""
        if child is None:
            return ""
        if isinstance(child, str):
            return escape(child, quote=False)
        if tag := _HTML_TAGS.get(type(child)):
            return self._element(tag, child)  # type: ignore[arg-type]
        if isinstance(child, (list, tuple)):
            return "".join(map(self.html, child))
        if isinstance(child, dcc.Graph):
            return self._graph(child)
        return str(child) if isinstance(child, int | float) else ""

    def _graph(self, graph: Node) -> str:
        """A place for report.js to draw the figure in."""
        props = props_of(graph)
        # On the dashboard, a click or a zoom changes the address. Here Plotly's own zoom is all there is.
        config = {name: value for name, value in props["config"].items() if name != "doubleClick"}
        data = list(map(self._pack_hovers, props["figure"]["data"]))
        self.charts.append(props["figure"] | {"data": data, "config": config})
        return f'<div data-chart="{len(self.charts) - 1}" style="{_style(props["style"])}"></div>'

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

    def _element(self, tag: str, node: Node) -> str:
        rule = report_rule(node)
        if rule is InReport.NEVER:
            return ""
        props = vars(node)
        attributes = ""
        for name in prop_names(node):
            if name not in _SKIPPED_PROPS:
                value = props[name]
                attributes += _text_attribute(name, value) if type(value) is str else _attribute(name, value)
        if tag == "a":
            if href := "href" in props and self._locate(props["href"]):
                attributes += f' href="{escape(href)}"'
            elif rule is InReport.IF_LINKED:
                return ""
            else:
                tag = "span"
        if tag in _VOID_TAGS:
            return f"<{tag}{attributes}>"
        if rule is None:
            return f"<{tag}{attributes}>{self.html(props.get('children'))}</{tag}>"
        inside = list(map(self.html, flattened([props.get("children")])))
        if (rule is InReport.IF_FILLED and not any(inside)) or (rule is InReport.IF_BODY and not inside[-1]):
            return ""
        return f"<{tag}{attributes}>{''.join(inside)}</{tag}>"


def _attribute(name: str, value: Any) -> str:
    """One of React's props as an HTML attribute with a space in front, or an empty text if HTML does without it."""
    # In HTML, an attribute such as `open` is true whenever it is there. Those like `aria-checked` spell it out.
    if value is False and "-" not in name:
        return ""
    if isinstance(value, dict) and name == "id":  # Only callbacks use such an id.
        return ""
    if name == "style":
        return _text_attribute(name, _style(value))
    return _text_attribute(name, str(value).lower() if isinstance(value, bool) else str(value))


@lru_cache(maxsize=4096)  # row after row of a table has the same classes and labels
def _text_attribute(name: str, text: str) -> str:
    return f' {_ATTRIBUTE_NAMES.get(name, name.lower())}="{escape(text)}"'


def _style(style: Mapping[str, Any]) -> str:
    """A style as CSS, read as React reads it: names are in camel case, and most numbers are pixels."""

    def rule(name: str, value: object) -> str:
        if name.startswith("--"):
            return f"{name}:{value}"
        unit = "px" if isinstance(value, int | float) and name not in _UNITLESS_STYLES else ""
        css_name = _CAPITAL.sub(lambda capital: "-" + capital[0].lower(), name)
        return f"{css_name}:{value}{unit}"

    return ";".join(rule(name, value) for name, value in style.items() if value is not None)
