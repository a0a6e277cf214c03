"""The search box of the navigation bar."""

import dash
import dash_mantine_components as dmc

from benchlake.dash_app.kit import Node, el
from benchlake.dash_app.views import Site


def search_box() -> Node:
    return el(dmc.TextInput, id="search", placeholder="Search", aria_label="Search", cls="search-box")


def add_callbacks(app: dash.Dash, site: Site) -> None:
    pass
