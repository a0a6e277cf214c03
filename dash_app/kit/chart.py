"""Charts, their legends, and the style that all of them share.

Plotly figures are plain dicts: graph_objects would spend longer validating one than the server has for a page.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from html import escape
from itertools import count
from typing import Any, NamedTuple

from dash import dcc, html

from benchlake.dash_app.kit.nodes import Child, Node, el

Figure = dict[str, Any]

_CHART_NUMBERS: ContextVar[Iterator[int]] = ContextVar("chart_numbers")
# Charts that a page's own callbacks make are counted down, so that they get no id of the view's.
_OTHER_CHART_NUMBERS = count(-1, -1)

# On a phone, a line above a chart's row has room for so many characters, and needs a row of so many pixels.
_PHONE_NAME_WIDTH = 56
_PHONE_ROW_HEIGHT = 44
# The x axis, with its title.
_PHONE_AXIS_HEIGHT = 46

# The style sheet defines `--series-1` to `--series-8`.
COLOURS = 8
# After the colours run out, they come again with another marker.
MARKERS = (("circle", "●"), ("diamond", "◆"), ("square", "■"))
AXIS = {
    "automargin": True,
    "gridcolor": "var(--grid)",
    "linecolor": "var(--border)",
    "tickfont": {"color": "var(--faint)"},
    "ticklabelstandoff": 5,
    "title": {"font": {"size": 11}, "standoff": 8},
    "zeroline": False,
}
LAYOUT = {
    "colorway": [f"var(--series-{number + 1})" for number in range(COLOURS)],
    "font": {"family": "var(--font)", "size": 11, "color": "var(--muted)"},
    "hoverlabel": {
        "align": "left",
        "bgcolor": "var(--raised)",
        "bordercolor": "var(--border-strong)",
        "font": {"family": "var(--font)", "size": 12, "color": "var(--text)"},
    },
    "hovermode": "closest",
    "margin": {"l": 56, "r": 16, "t": 12, "b": 30},
    "modebar": {"bgcolor": "var(--surface)", "color": "var(--faint)", "activecolor": "var(--accent)"},
    "paper_bgcolor": "var(--surface)",
    "plot_bgcolor": "var(--surface)",
    "showlegend": False,
    "xaxis": AXIS,
    "yaxis": AXIS,
}
# Without `showSendToCloud`, Plotly adds a button that uploads the chart to its own site.
CONFIG = {"displaylogo": False, "showSendToCloud": False, "showTips": False, "modeBarButtons": [["toImage"]]}


class SeriesStyle(NamedTuple):
    """How one series is drawn, in its chart and in the legend."""

    colour: str
    symbol: str
    """Plotly's name for the marker."""
    glyph: str
    """The same marker as a character, for the legend."""


def series_style(index: int) -> SeriesStyle:
    """The style of a chart's `index`th series, counting from 0."""
    cycle, colour = divmod(index, COLOURS)
    symbol, glyph = MARKERS[cycle % len(MARKERS)]
    return SeriesStyle(f"var(--series-{colour + 1})", symbol, glyph)


@lru_cache(maxsize=4096)
def escape_label(text: str) -> str:
    """Escape a name so that Plotly shows it as text.

    Plotly reads tags in every label, and `%{...}` in templates, so pass every name that comes from results through
    this.
    """
    return escape(text, quote=False).replace("%", "&#37;")


def wrapped_label(text: str, width: int) -> str:
    """A name as `escape_label` gives it, in at most two lines of `width` characters."""
    return "<br>".join(map(escape_label, textwrap.wrap(text, width, max_lines=2, placeholder="…")))


def named_rows(names: Sequence[str]) -> dict[str, Any]:
    """What to add to the layout of a figure with long names along its y axis, at 0, 1 and so on.

    assets/js/phone_charts.js then puts each name above its row on a phone. The axis needs a `range`.
    """
    return {"meta": {"rows": [wrapped_label(name, _PHONE_NAME_WIDTH) for name in names]}}


def _height_style(figure: Figure, height: int) -> dict[str, int | str]:
    """A chart's height, and the one that its `named_rows` need on a phone."""
    names = figure.get("layout", {}).get("meta", {}).get("rows")
    if not names:
        return {"height": height}
    lines = 1 + max(name.count("<br>") for name in names)
    return {"height": height, "--phone-height": f"{len(names) * lines * _PHONE_ROW_HEIGHT + _PHONE_AXIS_HEIGHT}px"}


@contextmanager
def numbering_charts() -> Iterator[None]:
    """Count a view's charts from 0. So a chart keeps its id when the view changes, and Plotly redraws it in place."""
    token = _CHART_NUMBERS.set(count())
    try:
        yield
    finally:
        _CHART_NUMBERS.reset(token)


def chart(
    figure: Figure, label: str, *, height: int = 280, click_key: str | None = None, zooms_time: bool = False
) -> Node:
    """A Plotly figure in the shared style. `label` describes it to screen readers.

    Colours may be CSS variables, such as `var(--bad)`.

    A click on a point puts its `customdata[0]` in the address under `click_key`. With `zooms_time`, dragging over the
    time axis sets `since` and `until`, so that every chart follows and Back undoes it.
    """
    styled = {"data": figure["data"], "layout": {"template": {"layout": LAYOUT}, **figure.get("layout", {})}}
    config = CONFIG | {"doubleClick": False} if zooms_time else CONFIG
    number = next(_CHART_NUMBERS.get(_OTHER_CHART_NUMBERS))
    style = _height_style(figure, height)
    graph = dcc.Graph(
        id={"type": "graph", "number": number, "click_key": click_key or "", "zooms_time": zooms_time},
        figure=styled,
        config=config,  # type: ignore[arg-type]
        responsive=True,
        style=style,
    )
    # assets/js/charts.js holds the graph back until this place for it scrolls into view.
    return el(
        html.Div,
        graph,
        id={"type": "chart", "number": number},
        disable_n_clicks=True,
        cls="chart",
        role="figure",
        aria_label=label,
        style=style,
    )


def legend(entries: Iterable[tuple[SeriesStyle, Child, str | None]]) -> Node:
    """A legend of (style, label, link) entries. Unlike Plotly's own, it wraps and takes no room from the chart."""
    items = [
        el(html.A if href else html.Span, el(html.I, style.glyph, style={"color": style.colour}), label, href=href)
        for style, label, href in entries
    ]
    return el(html.Div, items, cls="legend")
