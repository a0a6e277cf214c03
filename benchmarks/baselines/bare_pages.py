"""FILE PORT: a stock Dash Pages app of the size of /trending with 12 tests: 11 menus, a date picker, a chart, a table.

FILE has their contents as JSON, ready to send: a list of views, each with its `menus` and with a `figure` and `rows`
both `before` and `after` a filter changes. `/?view=0` shows the first, and choosing in its first menu redraws it.
"""

import json
import sys
from pathlib import Path

import dash
from dash import Input, Output, State, dcc, html

MENUS = 11


def table_rows(rows: list[list[str]]) -> list[html.Tr]:
    return [html.Tr([html.Td(text) for text in row]) for row in rows]


def layout(view: str = "0") -> html.Div:
    content = VIEWS[int(view)]
    options = content["menus"][:MENUS]
    menus = [dcc.Dropdown(values, multi=True, id=f"menu-{number}") for number, values in enumerate(options)]
    dates = dcc.DatePickerRange(start_date="2026-01-01", end_date="2026-05-10")
    controls = html.Div([*menus, dates, dcc.Store(id="view", data=int(view))], style={"display": "flex"})
    chart = dcc.Graph(id="chart", figure=content["before"]["figure"], style={"height": 320})
    return html.Div([controls, chart, html.Table(table_rows(content["before"]["rows"]), id="table")])


def redraw(_chosen: list[str], view: int) -> tuple[dict[str, object], list[html.Tr]]:
    after = VIEWS[view]["after"]
    return after["figure"], table_rows(after["rows"])


if __name__ == "__main__":
    VIEWS = json.loads(Path(sys.argv[1]).read_text())
    app = dash.Dash(use_pages=True, pages_folder="", suppress_callback_exceptions=True)
    dash.register_page("trending", path="/", layout=layout)
    outputs = [Output("chart", "figure"), Output("table", "children")]
    app.callback(*outputs, Input("menu-0", "value"), State("view", "data"), prevent_initial_call=True)(redraw)
    app.layout = dash.page_container
    app.run(host="127.0.0.1", port=int(sys.argv[2]))
