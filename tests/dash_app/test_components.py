"""The quick ways to make and write components agree with Dash's own."""

import dash_mantine_components as dmc
import pytest
from dash import dcc, html

from benchlake.dash_app.components import component_json, new_component
from benchlake.dash_app.pages import PAGES
from tests.dash_app.reading import shown, walk


def test_every_component_of_every_page_is_written_as_dash_would(client):
    site = client.application.extensions["site"]
    nodes = [node for page in PAGES if not page.variable for node in walk(shown(site, page.path))]
    assert {html.Td, dcc.Graph, dmc.MultiSelect} <= set(map(type, nodes))
    for node in nodes:
        written = component_json(node)
        assert written == node.to_plotly_json() == type(node)(**written["props"]).to_plotly_json()


def test_components_of_one_shape_share_no_props():
    made = [new_component(html.A, {"href": href, "aria-label": href}) for href in ("/a", "/b", "/c")]
    made[1].title = "Set later"
    assert [component_json(each)["props"] for each in made] == [
        {"children": None, "href": "/a", "aria-label": "/a"},
        {"children": None, "href": "/b", "aria-label": "/b", "title": "Set later"},
        {"children": None, "href": "/c", "aria-label": "/c"},
    ]


def test_an_unknown_prop_is_refused_every_time():
    for _ in range(2):
        with pytest.raises(TypeError, match="unexpected keyword argument: `link`"):
            new_component(html.A, {"link": "/a"})
