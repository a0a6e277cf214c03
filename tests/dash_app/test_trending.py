import gzip
import json
import os
import re
from pathlib import Path

import polars as pl
import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.measurements import export
from benchlake.etl.queries.trends.changes import changes
from benchlake.models.selection import Selection
from tests.dash_app.driving import filter_menu, pick, point_at, reload, traces, visit, wait_for_address


def test_it_opens_on_recent_changes_and_fits_the_screen(page, site):
    visit(page, site + "/trending")
    assert page.locator(".multiples .card").count() == 12
    assert page.locator(".multiples .card").first.locator(".badge").count() == 1
    assert traces(page, "changes")
    assert page.get_by_text("Simulated data").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    buttons = page.locator(".js-plotly-plot").first.locator(".modebar-btn")
    assert [button.get_attribute("data-title") for button in buttons.all()] == ["Download plot as a PNG"]


def test_filters_live_in_the_address(page, site):
    visit(page, site + "/trending")
    everything = page.locator(".page-header p").inner_text()
    pick(filter_menu(page, "Area"), "ip4 ")
    wait_for_address(page, "/trending?area=ip4")
    pick(filter_menu(page, "Area"), "ip6 ")
    wait_for_address(page, "/trending?area=ip4,ip6")
    narrowed = page.locator(".page-header p").inner_text()
    assert narrowed != everything

    reload(page)
    assert page.locator(".page-header p").inner_text() == narrowed
    with page.expect_download() as download:
        page.locator(".page-header").get_by_text("CSV").click()
    rows = pl.read_csv(Path(download.value.path()), infer_schema=False)
    assert set(rows["area"]) == {"ip4", "ip6"}
    assert set(rows["stream"]) == {"trending"}

    page.go_back()
    page.go_back()
    page.settle()
    assert page.locator(".page-header p").inner_text() == everything
    assert page.locator(".chip").count() == 0


def test_a_regression_is_drawn_explained_and_zoomed(page, site, demo_lake):
    snapshot = load_snapshot(LakeStore(str(demo_lake)))
    found = changes(snapshot, Selection.parse([("metric", "mrr")]))
    worst = found.sort("change_percent").row(0, named=True)
    pairs = [(key, worst[key]) for key in ("testbed", "test_id", "metric")] + [("stream", "trending")]
    visit(page, f"{site}/trending?" + "&".join(map("=".join, pairs)))
    values = export(snapshot, Selection.parse(pairs))["value"]
    assert traces(page, "samples")[0]["y"] == pytest.approx((values / 1e6).to_list(), rel=1e-6)
    assert page.locator(".ytitle").text_content() == "Mpps"
    assert ["Regression" in point[4] for point in traces(page, "changes")[0]["customdata"]] == [
        direction == "regression" for direction in changes(snapshot, Selection.parse(pairs))["direction"]
    ]

    centre = point_at(page, ".scatterlayer .trace:last-child .point")
    assert re.search(r"Version.*Build.*Hosts.*UTC", page.locator(".hovertext").text_content())
    page.mouse.click(*centre)
    assert worst["test_id"] in page.get_by_role("dialog").inner_text()
    page.keyboard.press("Escape")
    page.get_by_role("dialog").wait_for(state="detached")
    page.settle()

    page.mouse.move(400, centre[1])
    page.mouse.down()
    page.mouse.move(800, centre[1], steps=4)
    page.mouse.up()
    page.wait_for_url(re.compile("since=.*until="))
    page.settle()
    assert 0 < len(traces(page, "samples")[0]["y"]) < len(values)


def test_the_theme_follows_the_system_until_it_is_switched(page, site):
    def paper():
        page.settle()
        return page.evaluate("document.querySelector('.main-svg').style.background")

    page.emulate_media(color_scheme="dark")
    page.goto(site + "/trending")
    assert paper() == "rgb(20, 22, 27)"
    page.get_by_label("Switch theme").click()
    assert paper() == "rgb(255, 255, 255)"
    page.reload()
    assert paper() == "rgb(255, 255, 255)"


def test_it_works_under_a_prefix(page, serve_process, demo_lake):
    root = serve_process(demo_lake, env=os.environ | {"SCRIPT_NAME": "/perf"}) + "/perf"
    visit(page, root + "/trending")
    assert all(href.startswith(root + "/") for href in page.evaluate("[...document.links].map((a) => a.href)"))
    page.locator(".multiples h2 a").first.click()
    page.get_by_role("link", name="All testbeds").wait_for()
    assert page.url.startswith(root + "/test?")


def test_it_says_when_the_server_is_away(page, site):
    visit(page, site + "/trending")
    page.route("**/_dash-update-component*", lambda route: route.abort())
    page.get_by_label("Next page").first.click()
    retry = page.get_by_role("alert").get_by_text("Try again")
    retry.wait_for()
    page.unroute_all()
    retry.click()
    page.get_by_text("13\N{EN DASH}24 of").wait_for()
    page.problems.clear()


def test_the_real_results_are_drawn(page, serve_lake, benchlake, shared, tmp_path):
    assert benchlake("ingest", shared / "data/csit-results", "--lake", tmp_path).returncode == 0
    visit(page, serve_lake(tmp_path) + "/trending")
    samples = traces(page, "samples")
    assert samples
    assert all(len(trace["y"]) == 1 for trace in samples)
    assert page.get_by_text("Simulated data").count() == 0


def test_names_stay_text(page, serve_lake, benchlake, demo_raw, tmp_path):
    name = '</script><a href="x">a,b</a>%{x}&amp;'
    results = (json.loads(gzip.decompress(path.read_bytes())) for path in sorted(demo_raw.rglob("*mrr.info.json.gz")))
    result = next(result for result in results if result.get("passed"))
    (tmp_path / "one.info.json").write_text(json.dumps(result | {"dut_version": name}))
    done = benchlake("ingest", tmp_path / "one.info.json", "--testbed", "<b>%{y}", "--lake", tmp_path / "lake")
    assert done.returncode == 0, done.stderr
    visit(page, serve_lake(tmp_path / "lake") + "/trending")
    centre = point_at(page, ".point")
    assert name in page.locator(".hovertext").text_content()
    assert "<b>%{y}" in page.locator(".hovertext").text_content()
    page.mouse.click(*centre)
    assert name in page.get_by_role("dialog").inner_text()
