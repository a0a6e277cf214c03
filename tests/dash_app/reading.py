"""Reads the components of a view that `Site.view` draws, without a server or a browser."""

from urllib.parse import parse_qsl, unquote, urlsplit

from dash import dcc, html
from dash.development.base_component import Component


def shown(site, address):
    """The content of the view at an address, which must be drawn without an error."""
    parts = urlsplit(address)
    view = site.view(unquote(parts.path), parse_qsl(parts.query))
    assert view.status == 200, address
    return view.content


def walk(node):
    """Yield a component and all that are inside it."""
    if isinstance(node, list | tuple):
        for child in node:
            yield from walk(child)
    elif isinstance(node, Component):
        yield node
        yield from walk(getattr(node, "children", None))


def find(node, *kinds):
    return [each for each in walk(node) if isinstance(each, kinds)]


def with_class(node, name):
    return [each for each in walk(node) if name in getattr(each, "className", "").split()]


def text(node):
    """The words inside a component, less the text to paste, which keeps whole hashes."""
    if isinstance(node, list | tuple):
        return " ".join(filter(None, map(text, node)))
    if isinstance(node, Component):
        return "" if isinstance(node, html.Pre) else text(getattr(node, "children", None))
    return "" if node is None else str(node).strip()


def addresses(node):
    return [getattr(link, "href", "") for link in find(node, html.A)]


def charts(node):
    """The label and the figure of each chart."""
    return [(getattr(chart, "aria-label"), find(chart, dcc.Graph)[0].figure) for chart in with_class(node, "chart")]
