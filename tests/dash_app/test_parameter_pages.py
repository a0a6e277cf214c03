"""Parameters on the pages: menus, legends, sides of a comparison and scaling charts."""

import csv
import io
from urllib.parse import quote

import pytest
from dash import html

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.dash_app.figures.scaling import ScalingLine, parameter_figure
from benchlake.dash_app.kit import series_style
from benchlake.dash_app.views import Site
from benchlake.models.settings import Settings
from tests.dash_app.driving import filter_menu, pick, visit, wait_for_address
from tests.dash_app.reading import addresses, charts, find, shown, text, with_class
from tests.parameterised_lakes import CASES, WRITERS, nanoseconds, write_build

PYTEST = "suite=tests/test_io.py"


@pytest.fixture(scope="module")
def lake(tmp_path_factory, benchlake):
    """Two builds. Everything takes twice as long in the second."""
    folder = tmp_path_factory.mktemp("parameters")
    for build in (1, 2):
        files = write_build(folder / str(build), slowdown=build)
        assert benchlake("ingest", files, "--job", "ci", "--build", build, cwd=folder).returncode == 0
    return folder / "lake"


@pytest.fixture(scope="module")
def tools(lake):
    return Site(Settings(lake=str(lake)), "127.0.0.1")


def legends(page):
    return [[text(entry)[2:] for entry in legend.children] for legend in with_class(page, "legend")]


def scaling_figures(page):
    return [figure for label, figure in charts(page) if " against " in label]


def test_a_legend_names_the_parameters_that_differ(tools):
    page = shown(tools, f"/trending?{PYTEST}&param.size=8")
    assert legends(page) == [["codec=lz4", "codec=zstd"]]
    assert "tests/test_io.py::test_pack · size=8" in text(page)


def test_a_scaling_chart_has_a_line_for_each_codec_at_the_newest_values(tools):
    assert f"/trending?{quote(PYTEST, safe='=')}&layout=scaling" in addresses(shown(tools, f"/trending?{PYTEST}"))
    page = shown(tools, f"/trending?{PYTEST}&layout=scaling")
    [figure] = scaling_figures(page)
    assert legends(page) == [["codec=lz4", "codec=zstd"]]
    assert [line["x"] for line in figure["data"]] == [[8, 64, 512, 4096], [8, 64, 512]]
    assert figure["layout"]["yaxis"]["title"]["text"] == "ns"
    assert figure["data"][1]["y"] == pytest.approx([2 * nanoseconds("zstd", size) for size in (8, 64, 512)])


def test_every_tools_tests_make_lines_and_the_points_download(lake):
    client = create_app(Settings(lake=str(lake))).test_client()
    answer = client.get("/trending?layout=scaling&x=SIZE&build=1&download=scaling.csv")
    points = list(csv.DictReader(io.StringIO(answer.text)))
    assert len({point["test_id"] for point in points}) == len(CASES) * len(WRITERS)
    assert {round(float(point["value"]) * 1e9 / float(point["x"])) for point in points} == {10, 30}


def test_scaling_is_offered_only_where_a_number_varies(tools):
    page = shown(tools, "/trending?param.size=8&layout=scaling&x=size")
    assert "Scaling" not in text(page)
    assert tools.view("/trending", [("layout", "scaling"), ("x", "sise")]).status == 400


def test_a_tests_page_shows_how_it_scales_with_its_own_line_in_the_chart(tools):
    page = shown(tools, f"/test?test_id={quote('zstd -T8 -B8 big.tar[codec=zstd,size=8]')}")
    [figure] = scaling_figures(page)
    assert [len(line["x"]) for line in figure["data"]] == [4, 3]
    assert "{codec} -T8 -B{size} big.tar" in text(page)
    assert "/trending?param.codec=zstd" in addresses(page)


@pytest.mark.parametrize(
    ("xs", "ys", "types"),
    [
        ([1, 2, 4, 8], [1, 2, 3, 4], ("log", "linear")),
        (range(1, 11), range(1, 11), ("linear", "linear")),
        ([0, 10, 1000], [1, 10, 1000], ("linear", "log")),
        ([1, 10, 1000], [0, 10, 1000], ("log", "linear")),
    ],
)
def test_an_axis_is_logarithmic_where_the_values_call_for_it(xs, ys, types):
    run = {"unit": "s", "job": "ci", "build": "1"}
    points = [run | {"x": x, "x_text": str(x), "value": y} for x, y in zip(xs, ys, strict=True)]
    layout = parameter_figure([ScalingLine("a", series_style(0), points)], "n")["layout"]
    assert (layout["xaxis"]["type"], layout["yaxis"]["type"]) == types


def test_a_reader_filters_by_a_parameter_and_compares_two_of_its_values(page, serve_lake, lake):
    site = serve_lake(lake)
    visit(page, f"{site}/trending?{PYTEST}&param.CODEC=zstd")
    pick(filter_menu(page, "size"), "512")
    page.get_by_text("1 test on").wait_for()
    page.keyboard.press("Escape")
    page.locator(".filter-bar .chip", has_text="zstd").click()
    page.get_by_text("2 tests on").wait_for()
    page.get_by_text("Clear all").click()
    page.wait_for_url(f"{site}/trending")

    page.goto(f"{site}/comparisons?{PYTEST}&ref=param.CODEC=lz4&view=rows&pick=build")
    page.locator(".picks").get_by_text("codec").click()
    page.get_by_label("Compared: zstd").click()
    page.get_by_role("heading", name="codec=zstd against codec=lz4").wait_for()
    assert page.locator(".comparison-rows tbody tr").count() == 3


def test_a_comparison_has_a_mean_for_each_suite(tools):
    page = shown(tools, "/comparisons?ref=build=1&cmp=build=2")
    assert "by suite and testbed" in text(page)
    [means] = with_class(page, "change-means")
    [cell] = [link for link in find(means, html.A) if quote(PYTEST, safe="=") in link.href]
    assert text(cell) == "+100.0"
    assert "7 rows, each" in text(shown(tools, cell.href))


def test_ticking_two_values_does_not_choose_a_third_that_is_spelled_like_both(page, serve_lake, tmp_path):
    shapes = [{"test": "pad", "params": {"shape": shape}, "value": 1, "unit": "s"} for shape in ("a", "b", "a,b")]
    Lake(tmp_path / "lake").add(shapes)
    visit(page, f"{serve_lake(tmp_path / 'lake')}/trending?param.shape=a")
    pick(filter_menu(page, "shape"), "b")
    wait_for_address(page, "param.shape=a&param.shape=b")
    page.get_by_text("2 tests on").wait_for()


def test_a_value_has_one_colour_in_all_scaling_charts_of_a_page(tmp_path):
    codecs = {"pack": ("lz4", "zstd"), "scan": ("gzip", "lz4", "zstd")}
    results = [
        {"test": test, "params": {"codec": codec, "size": size}, "value": size, "unit": "s"}
        for test, own in codecs.items()
        for codec in own
        for size in (8, 64)
    ]
    Lake(tmp_path / "lake").add(results)
    page = shown(Site(Settings(lake=str(tmp_path / "lake")), "127.0.0.1"), "/trending?layout=scaling")
    pack, scan = ([line["line"]["color"] for line in figure["data"]] for figure in scaling_figures(page))
    assert pack == scan[1:]
    assert len(set(scan)) == 3
