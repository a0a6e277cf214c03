"""The page of CONTRIBUTING.md, and one that is written for Dash Pages alone."""

import os

import polars as pl
import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.trends.changes import changes
from benchlake.models.selection import Selection
from tests.dash_app.driving import filter_menu, pick
from tests.guide_additions import package_with_additions

STOCK_PAGE = """
import dash
from dash import Input, Output, dcc, html

dash.register_page(__name__, path="/echo")
layout = html.Div([dcc.Input(id="said", placeholder="Say"), html.P(id="heard")])
dash.callback(Output("heard", "children"), Input("said", "value"))(lambda text: f"Heard {text}")
"""


@pytest.mark.slow
def test_pages_with_stock_components_and_callbacks_work(page, serve_process, demo_lake, tmp_path):
    package_with_additions(tmp_path)
    (tmp_path / "benchlake/dash_app/pages/echo.py").write_text(STOCK_PAGE)
    site = serve_process(demo_lake, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    snapshot = load_snapshot(LakeStore(str(demo_lake)))

    def expect_count(direction, *filters):
        count = len(changes(snapshot, Selection.parse(filters)).filter(pl.col("direction") == direction))
        page.get_by_role("heading", name=f"{count:,} {direction}s", exact=True).wait_for()

    assert page.goto(site + "/echo").status == 200
    page.get_by_placeholder("Say").fill("this")
    page.get_by_text("Heard this").wait_for()

    page.get_by_role("link", name="Changes").click()
    expect_count("regression")
    page.locator("#direction").click()
    page.get_by_role("option", name="progression").click()
    expect_count("progression")
    pick(filter_menu(page, "Area"), "ip6")
    expect_count("progression", ("area", "ip6"))
    page.locator(".barlayer .point").first.wait_for(state="attached")
