"""PORT: a stock Dash Pages app of the size of /trending with 12 tests, whose data is ready and needs no query.

It has 11 menus, a date picker, a chart of 36 traces and a table. The first menu chooses the tests.
"""

import random
import sys
from datetime import date, timedelta

import dash
from dash import Input, Output, dcc, html

TESTS = [f"test {number}" for number in range(12)]
DAYS = [str(date(2026, 1, 1) + timedelta(days=number)) for number in range(130)]
OTHER_MENUS = 10
TABLE_ROWS = 10
TABLE_COLUMNS = 9


def traces_of(test: str) -> list[dict[str, object]]:
    """A test's samples, trend and changes."""
    noise = random.Random(test)
    level = noise.uniform(5, 20)
    hovers = [[day, "build", "version", "trend"] for day in DAYS]
    return [
        {"x": DAYS, "y": [noise.gauss(level, 0.2) for _ in DAYS], "mode": "markers", "customdata": hovers},
        {"x": [DAYS[0], DAYS[-1]], "y": [level, level], "mode": "lines"},
        {"x": [DAYS[65]], "y": [level], "mode": "markers"},
    ]


TRACES = {test: traces_of(test) for test in TESTS}


def figure(tests: list[str]) -> dict[str, object]:
    return {"data": [trace for test in tests for trace in TRACES[test]], "layout": {"showlegend": False, "height": 320}}


def table_rows(tests: list[str]) -> list[html.Tr]:
    return [html.Tr([html.Td(test) for _ in range(TABLE_COLUMNS)]) for test in tests[:TABLE_ROWS]]


def layout(**_keys: object) -> html.Div:
    menus = [dcc.Dropdown(TESTS, TESTS, multi=True, id="tests")]
    menus += [dcc.Dropdown(TESTS, multi=True) for _ in range(OTHER_MENUS)]
    dates = dcc.DatePickerRange(start_date=DAYS[0], end_date=DAYS[-1])
    controls = html.Div([*menus, dates], style={"display": "flex"})
    return html.Div([controls, dcc.Graph(id="chart", figure=figure(TESTS)), html.Table(table_rows(TESTS), id="table")])


def redraw(tests: list[str]) -> tuple[dict[str, object], list[html.Tr]]:
    return figure(tests), table_rows(tests)


if __name__ == "__main__":
    app = dash.Dash(use_pages=True, pages_folder="", suppress_callback_exceptions=True)
    dash.register_page("trending", path="/", layout=layout)
    outputs = [Output("chart", "figure"), Output("table", "children")]
    app.callback(*outputs, Input("tests", "value"), prevent_initial_call=True)(redraw)
    app.layout = dash.page_container
    app.run(host="127.0.0.1", port=int(sys.argv[1]))
