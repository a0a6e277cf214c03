"""The ways to show and join trends, a point's details, and the page of one test."""

import io
import json
import shutil
from itertools import pairwise
from urllib.parse import parse_qsl, urlencode, urlsplit

import polars as pl
import pytest

from benchlake.dash_app.app import create_app
from benchlake.dash_app.naming import short_names
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.measurements import export
from benchlake.etl.triage.known_issues import add_issue
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.dash_app.driving import components, first_view, reload, slow_answers, traces, view_of, visit

SETUP = {"testbed": "2n-icx", "test": "ethip4-ip4base", "driver": "avf", "frame_size": "64b", "cores": "1c"}
MRR, PDR = (f"/trending?{urlencode(SETUP)}&metric={metric}" for metric in ("mrr", "pdr"))


@pytest.fixture(scope="module")
def snapshot(demo_lake):
    return load_snapshot(LakeStore(str(demo_lake)))


def measured(snapshot, metric):
    return export(snapshot, Selection.parse([*SETUP.items(), ("metric", metric), ("stream", "trending")]))


def view(client, address):
    response = client.get(address)
    assert response.status_code == 200
    return first_view(response)


def served_traces(client, address, kind):
    found = []
    json.loads(view(client, address), object_hook=lambda node: node.get("meta") == kind and found.append(node))
    return found


def drawn_traces(page, kind):
    page.settle()
    return traces(page, kind)


def click_on(page, selector):
    page.settle()
    box = page.locator(selector).last.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    page.locator(".hovertext").wait_for()
    page.mouse.click(*centre)


def test_normalising_scales_chart_and_file_alike(client, snapshot):
    expected = measured(snapshot, "mrr")["value"] * 2 / 2.6
    [samples] = served_traces(client, MRR + "&normalise=on", "samples")
    assert samples["y"] == pytest.approx((expected / 1e6).to_list(), rel=1e-6)
    rows = pl.read_csv(io.BytesIO(client.get(MRR + "&normalise=on&download=trending.csv").data), infer_schema=False)
    assert rows["value"].drop_nulls().cast(float).to_list() == pytest.approx(expected.to_list())


@pytest.mark.parametrize(
    ("address", "filename"),
    [
        ("/trending?test=ethip4-ip4base&testbed=2n-icx&driver=avf&frame_size=64b&cores=1c&layout=overlay", "trending"),
        ("/trending?test=ethip4-ip4base&testbed=2n-icx&cores=1c&layout=grid&family=latency", "trending"),
        (MRR + "&values=percent&split=host", "trending"),
        ("/test?test_id={test_id}", "test"),
    ],
)
def test_a_download_has_the_samples_on_the_charts_and_an_exports_columns(client, snapshot, address, filename):
    exported = measured(snapshot, "pdr")
    address = address.format(test_id=exported["test_id"][0])
    rows = pl.read_csv(client.get(f"{address}&download={filename}.csv").data, infer_schema=False)
    drawn = [point[2] for trace in served_traces(client, address, "samples") for point in trace["customdata"]]
    assert sorted(rows.drop_nulls("value")["build"]) == sorted(drawn) != []
    assert rows.columns == [*exported.columns, "stream", "trend", "normalised", "measured", "measured_unit"]


def test_a_download_has_all_pages_and_the_failures(client, snapshot):
    rows = pl.read_csv(client.get("/trending?metric=mrr&download=trending.csv").data, infer_schema=False)
    exported = export(snapshot, Selection.parse([("test_type", "mrr"), ("stream", "trending")]))
    assert rows["value"].count() == len(exported.filter(metric="mrr"))
    assert len(rows.filter(passed="false")) == len(exported.filter(passed=False)) > 0


def test_links_keep_the_time_range_and_the_lens(client, snapshot):
    kept = {"since": "2001-01-01", "until": "2999-01-01", "values": "percent", "trials": "on", "axis": "build"}
    point = served_traces(client, MRR, "samples")[0]["customdata"][0][0]
    one_test = f"/test?test_id={measured(snapshot, 'mrr')['test_id'][0]}"
    for address in (f"{one_test}&point={point}", f"/trending?metric=mrr&point={point}", "/test?q=ip4"):
        shown = view_of(client.get(f"{address}&{urlencode(kept)}"))
        # A link with `data-sets` is a control of this view, and may change these keys.
        links = [urlsplit(link.get("href", "")) for link in components(shown, "A") if "data-sets" not in link]
        wanted = {"/test": kept, "/trending": kept, "/jobs": {key: kept[key] for key in ("since", "until")}}
        links = [link for link in links if link.path in wanted and "metric=mrr" not in link.query]
        assert len(links) > 2
        for link in links:
            assert wanted[link.path].items() <= set(parse_qsl(link.query)), link.geturl()


def test_an_unknown_frequency_is_not_guessed(benchlake, demo_raw, tmp_path):
    files = sorted(demo_raw.rglob("*ip4base-mrr.info.json.gz"))
    assert benchlake("ingest", files[0], "--testbed", "mine", "--lake", tmp_path).returncode == 0
    unknown, known = (
        create_app(Settings(lake=str(tmp_path), frequencies=ghz)).test_client() for ghz in ({}, {"mine": 4.0})
    )
    value = served_traces(unknown, "/trending", "samples")[0]["y"][0]
    assert served_traces(unknown, "/trending?normalise=on", "samples")[0]["y"] == [value]
    assert "Not normalised: mine" in view(unknown, "/trending?normalise=on")
    assert served_traces(known, "/trending?normalise=on", "samples")[0]["y"] == pytest.approx([value / 2])


def test_percent_starts_the_trend_at_a_hundred(client):
    assert served_traces(client, MRR + "&values=percent", "trend")[0]["y"][0] == 100


def test_splitting_gives_each_set_of_hosts_its_own_samples(client):
    [whole], parts = (served_traces(client, MRR + more, "samples") for more in ("", "&split=host"))
    assert len(parts) == len({point[3] for point in whole["customdata"]}) > 1
    assert all(len({point[3] for point in part["customdata"]}) == 1 for part in parts)
    assert sorted(y for part in parts for y in part["y"]) == sorted(whole["y"])


def test_trials_average_to_their_sample(client):
    [samples], [trials] = (served_traces(client, MRR + "&trials=on", kind) for kind in ("samples", "trials"))
    means = pl.DataFrame({"x": trials["x"], "y": trials["y"]}).group_by("x", maintain_order=True).mean()
    assert len(trials["y"]) > len(samples["y"])
    assert means["y"].to_list() == pytest.approx(samples["y"], rel=1e-4)


def test_a_point_opens_even_off_the_charts(client):
    point = served_traces(client, MRR, "samples")[0]["customdata"][0]
    assert point[2] not in view(client, "/trending?area=ip6&since=7d")
    assert point[2] in view(client, f"/trending?area=ip6&since=7d&point={point[0]}")
    assert "is not in the lake" in view(client, MRR + "&point=00000000-2020-01-01T00:00:00")


def test_a_known_issue_shows_beside_its_failures(snapshot, demo_lake, tmp_path):
    failed = snapshot.results.filter(~pl.col("passed"), pl.col("test_type") == "mrr", "trending").row(-1, named=True)
    lake = str(shutil.copytree(demo_lake, tmp_path / "lake"))
    add_issue(LakeStore(lake), "me", "Loose cable", test=failed["test_id"])
    client, query = create_app(Settings(lake=lake)).test_client(), urlencode({"test_id": failed["test_id"]})
    assert "Known: Loose cable" in view(client, f"/test?{query}")
    point = served_traces(client, f"/trending?{query}", "failures")[0]["customdata"][0][0]
    assert "Known: Loose cable" in view(client, f"/trending?{query}&point={point}")


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("/trending?testbed=3n-icz", "did you mean 3n-icx"),
        ("/trending?keep=gone/away", "Not in this lake"),
        ("/test?test_id=absent", "No such test"),
        ("/test", "Choose one"),
    ],
)
def test_a_stale_link_says_what_is_missing(client, address, advice):
    assert advice in view(client, address)


def test_short_names_keep_only_what_differs():
    one = dict.fromkeys(("frame_size", "driver", "dut")) | {"test": "a", "test_id": "a", "stream": "trending"}
    one |= {"testbed": "x", "nic": "n", "cores": "1c", "metric": "mrr"}
    assert short_names([one, one | {"testbed": "y", "nic": "m"}]) == (["x", "y"], "a · 1c · MRR")


@pytest.mark.slow
def test_unrelated_tests_are_joined_in_one_link(page, site):
    page.goto(site + MRR)
    page.get_by_text("Keep this test and add others").click()
    page.get_by_text("Filter to add more").wait_for()
    other = SETUP | {"testbed": "3n-icx", "test": "ethip6-ip6base", "frame_size": "78b"}
    page.goto(f"{page.url}&{urlencode(other)}")
    assert len(drawn_traces(page, "samples")) == 2
    page.get_by_text("Only the kept tests").click()
    page.get_by_text("Filter to add more").wait_for()
    assert len(drawn_traces(page, "samples")) == 1


def test_a_heat_map_cell_opens_its_run_and_the_map_is_readable_on_a_phone(page, site):
    page.goto(site + "/trending?area=ip6&metric=mrr&layout=heatmap")
    [heat] = drawn_traces(page, "heat")
    assert len(heat["z"]) == page.locator(".heat-names a").count() > 12
    assert min(cell for cell in heat["z"][0] if cell is not None) < -10
    box = page.locator(".hm image").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 4, box["y"] + 10)
    page.locator(".hovertext").wait_for()
    page.mouse.down()
    page.mouse.up()
    assert heat["customdata"][0][-1][2] in page.get_by_role("dialog").inner_text()

    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, site + "/trending?area=ip6&metric=mrr&layout=heatmap")
    dates = page.locator(".xtick text").evaluate_all("(all) => all.map((each) => each.getBoundingClientRect())")
    dates = [box for box in dates if box["width"]]
    assert len(dates) > 1
    assert all(left["right"] < right["left"] for left, right in pairwise(dates))
    is_cut = "(all) => all.some((name) => name.scrollHeight > name.clientHeight || name.offsetWidth > innerWidth)"
    assert not page.locator(".heat-names span").evaluate_all(is_cut)
    assert page.locator(".hm image").bounding_box()["width"] > 300


def test_latency_percentiles_are_laid_over_another_run(page, site):
    page.goto(site + PDR)
    click_on(page, ".scatterlayer .point")
    page.get_by_role("dialog").get_by_text("Previous run").click()
    page.get_by_text("Dotted:").wait_for()
    page.reload()
    curves = drawn_traces(page, "percentiles")
    assert [curve["line"]["dash"] for curve in curves] == (["solid"] * 4 + ["dot"] * 4) * 2
    assert all(curve["x"][-1] == 1e6 and curve["y"] == sorted(curve["y"]) for curve in curves)
    assert curves[3]["y"] != curves[7]["y"]


@pytest.mark.slow
def test_a_tests_page_has_its_rates_side_by_side(page, site, snapshot):
    page.goto(site + MRR)
    page.locator(".overlay header a").click()
    page.get_by_role("link", name="All testbeds").click()
    page.wait_for_url(lambda url: "testbed" not in url)
    assert len(drawn_traces(page, "samples")) >= 6
    assert page.locator(".multiples h2").all_inner_texts()[:3] == ["MRR", "PDR", "NDR"]
    pdr = (measured(snapshot, "pdr")["value"].drop_nulls() / 1e6).to_list()
    assert drawn_traces(page, "samples")[2]["y"] == pytest.approx(pdr, rel=1e-6)
    assert {"Alerts", "Releases", "Metrics"} <= set(page.locator("h2").all_inner_texts())
    page.locator("a[href*='metric=pdr_bandwidth']").first.click()
    page.locator(".multiples h2").first.filter(has_text="PDR bandwidth").wait_for()

    slow_answers(page)
    page.get_by_role("link", name="7d", exact=True).click()
    page.get_by_role("link", name="All setups").click()
    page.wait_for_url("**/trending?*")
    reload(page)
    assert urlsplit(page.url).path == "/trending"
    assert page.locator("[aria-current]", has_text="7d").count() == 1
