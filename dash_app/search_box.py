"""The search box of the navigation bar. assets/js/search_box.js handles its keys.

Its suggestions are links, which Mantine's Autocomplete cannot offer: that only completes the text.
"""

import dash
import dash_mantine_components as dmc
from dash import html

from benchlake.dash_app.kit import Node, badge, el, icon
from benchlake.dash_app.links import path_prefix
from benchlake.dash_app.suggestions import Suggestion, Suggestions, suggest
from benchlake.dash_app.views import Site

# Keys that come this fast are sent as one text. Ordinary typing gets an answer to each key.
KEY_PAUSE_MS = 60
KEYS_HINT = "↑ ↓ choose · Enter opens · Shift-Enter lists every match"


def search_box() -> Node:
    field = el(
        dmc.TextInput,
        id="search",
        placeholder="Search",
        debounce=KEY_PAUSE_MS,
        spellCheck=False,
        inputProps={"role": "combobox"},
        aria_label="Search",
        aria_keyshortcuts="/ Control+K",
        aria_controls="suggestion-list",
        aria_expanded="false",
        data_mantine_stop_propagation="true",  # Escape leaves the box, and an open drawer stays.
    )
    return el(
        html.Div,
        icon("search"),
        field,
        el(html.Kbd, "/", aria_hidden="true"),
        el(html.Div, _panel("", Suggestions.before_typing()), id="suggestions", cls="suggestions"),
        cls="search-box",
        role="search",
        data_page=f"{path_prefix()}/search",
    )


def add_callbacks(app: dash.Dash, site: Site) -> None:
    @app.callback(dash.Output("suggestions", "children"), dash.Input("search", "value"), prevent_initial_call=True)
    def show_suggestions(typed: str | None) -> list[Node]:
        text = typed or ""
        return _panel(text, suggest(site.request("/search", ()), text.strip()))


def _panel(text: str, suggestions: Suggestions) -> list[Node]:
    """The list and the line below it. The list names the text that it answers, so that Enter can wait for it."""
    options = [_option(number, line) for number, line in enumerate(suggestions.lines)]
    return [
        el(html.Div, options, id="suggestion-list", role="listbox", aria_label="Suggestions", data_text=text),
        el(html.P, suggestions.message or KEYS_HINT, role="status"),
    ]


def _option(number: int, line: Suggestion) -> Node:
    parts = [badge(line.type), el(html.B, line.title), el(html.Span, line.detail, cls="muted")]
    return el(html.A, parts, id=f"suggestion-{number}", href=line.href, role="option", tabIndex=-1)
