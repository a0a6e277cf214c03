"""Flame graphs and function breakdowns on an alert, a comparison's row and a point, in a simulated history."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from playwright.sync_api import expect

from benchlake.dash_app.figures.flame import short_name
from benchlake.dash_app.views import Site
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.bounded_cache import BoundedCache
from benchlake.etl.queries.flame import run_of_result
from benchlake.models.errors import BenchlakeError
from benchlake.models.settings import Settings
from tests.dash_app.driving import open_view, reload, type_in, visit, wait_for_address
from tests.dash_app.reading import addresses, shown, text, with_class
from tests.dash_app.screen_checks import PHONE
from tests.dash_app.test_screens import faults

BUILDS = 16
FIRST_SLOW_BUILD = 10
MARKUP = "<img src=x onerror=alert`1`>"
LONG = "github.com/simulated/" + "very-long-folder/" * 6 + "codec.(*Decoder).readObject"
DEEP = ";".join(f"layer{number}" for number in range(40))
COMPARISON = "/comparisons?ref=build=7,8,9&cmp=build=10,11,12"


def folded(build):
    """`escape`, 42 frames deep, makes the whole half as dear again. `legacy` goes at the same time."""
    is_slow = build >= FIRST_SLOW_BUILD
    samples = {
        f"main;{DEEP};escape": 6400 if is_slow else 1000,
        "main;parse": 5000 + build,
        f"main;{LONG}": 2000,
        f"main;parse;{MARKUP}": 1000,
        "main;legacy": 0 if is_slow else 400,
        **{f"main;tiny{number}": 6 for number in range(100)},
    }
    return "".join(f"{stack} {count}\n" for stack, count in samples.items())


@pytest.fixture(scope="module")
def lake(benchlake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flame")
    random = Random(0)
    results = []
    for build in range(1, BUILDS + 1):
        (folder / f"{build}.folded").write_text(folded(build))
        time = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=build)
        value = (15 if build >= FIRST_SLOW_BUILD else 10) * random.gauss(1, 0.002)
        results.append({"build": build, "time": time.isoformat(), "value": value, "profile": f"{build}.folded"})
    results = [result | {"test": "render", "unit": "ms"} for result in results]
    (folder / "results.json").write_text(json.dumps({"benchlake": 1, "job": "ci", "results": results}))
    assert benchlake("ingest", "results.json", cwd=folder).returncode == 0
    return folder / "lake"


def site_of(lake):
    return Site(Settings(lake=str(lake)), "127.0.0.1")


@pytest.fixture(scope="module")
def views(lake):
    return site_of(lake)


@pytest.fixture(scope="module")
def alert(views):
    return f"/alerts/{views.snapshot().alerts['id'].item()}"


@pytest.fixture(scope="module")
def row(views):
    return next(address for address in addresses(shown(views, f"{COMPARISON}&view=rows")) if "row=" in address)


def boxes(view):
    """The boxes of a view's graph, by the first line of their hovers."""
    found = [box for row in with_class(view, "flame-row") for box in row.children]
    return {getattr(box, "aria-label").split("\n")[0]: box for box in found}


def test_only_the_way_to_the_suspect_is_coloured_on_an_alert_and_on_a_row(views, alert, row):
    for address in (alert, row):
        view = shown(views, address)
        drawn = boxes(view)
        shades = [drawn[name].className for name in ("main", "layer39", "escape", "parse", LONG)]
        assert shades == ["dearer-2", "dearer-3", "dearer-3 suspect", "same", "same"]
        assert "10% of the time before, 43% after\nCost +5" in getattr(drawn["escape"], "aria-label")
        assert "escape 10% → 43% 100%" in text(with_class(view, "function-bars"))


def test_a_function_that_vanished_is_seen_in_the_old_widths(views, alert):
    assert "legacy" not in boxes(shown(views, alert))
    assert boxes(shown(views, f"{alert}?flame.side=before"))["legacy"].className == "cheaper-3"
    zoomed = shown(views, f"{alert}?flame.zoom=legacy")
    assert "zoomed" in boxes(zoomed)["legacy"].className
    assert "in no profile after the change" in text(zoomed)


def test_a_gain_is_drawn_with_the_old_widths(views):
    swapped = "/comparisons?cmp=build=7,8,9&ref=build=10,11,12&view=rows"
    opened = next(address for address in addresses(shown(views, swapped)) if "row=" in address)
    escape = boxes(shown(views, opened))["escape"]
    assert (escape.className, escape.style["width"][:2]) == ("cheaper-3 suspect", "42")


def test_a_search_and_a_zoom_reach_what_is_too_narrow_to_draw(views, alert):
    view = shown(views, f"{alert}?flame.q=TINY7")
    assert "11 functions match: 0.66% of the time before, 0.44% after" in text(view)
    group = boxes(view)["100 narrow frames"]
    assert "hides-match" in group.className
    assert boxes(shown(views, group.href))["tiny77"].className == "same match"
    assert "No function or file has this text" in text(shown(views, f"{alert}?flame.q=(.*"))


def test_bottom_up_starts_from_each_function_s_own_cost(views, alert):
    _, first, *_ = with_class(shown(views, f"{alert}?flame.order=bottom-up"), "flame-row")
    assert [text(box) for box in first.children[:2]] == ["escape", "parse"]


@pytest.mark.parametrize("zoom", ["nothing", "main~00000000", "~500-900", "~9-2", "escape~0-5", "~", "~deadbeef"])
def test_a_zoom_that_these_profiles_lack_still_gives_a_graph(views, alert, zoom):
    assert "escape" in boxes(shown(views, f"{alert}?flame.zoom={zoom}"))


def test_a_point_has_its_own_run_s_graph(views):
    charts = with_class(shown(views, "/trending?test_id=render"), "chart")
    (samples,) = (trace for trace in charts[0].children[0].figure["data"] if trace["meta"] == "samples")
    drawn = boxes(shown(views, f"/trending?test_id=render&point={samples['customdata'][0][0]}&flame.zoom=legacy"))
    assert getattr(drawn["legacy"], "aria-label") == "legacy\n4% of the time"


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-50])])
def test_lost_or_damaged_profiles_give_a_notice(lake, alert, row, tmp_path, harm):
    copy = shutil.copytree(lake, tmp_path / "lake")
    for path in copy.glob("profiles/*/*.parquet"):
        harm(path)

    view = shown(site_of(copy), alert)

    assert "No flame graph" in text(with_class(view, "notice"))
    assert "escape went from" in text(view)
    assert "No cause can be found" in text(with_class(shown(site_of(copy), row), "notice"))


def test_the_graph_says_when_it_has_fewer_runs_than_the_cause_had(views, lake, alert, tmp_path):
    copy = shutil.copytree(lake, tmp_path / "lake")
    digest = views.snapshot().results.filter(build=str(FIRST_SLOW_BUILD))["profile"].item()
    next(copy.glob(f"profiles/*/{digest}.parquet")).unlink()

    words = text(shown(site_of(copy), alert))

    assert "3 runs before and 2 after" in words
    assert "lost 1 of the cause's profiles" in words


def test_pruned_profiles_give_a_notice_and_the_alert_keeps_its_graph(views, lake, alert, tmp_path, benchlake):
    copy = shutil.copytree(lake, tmp_path / "lake")
    assert benchlake("prune", "--older-than", "1d", "--lake", copy, "--workers", 1).returncode == 0
    site = site_of(copy)
    early = shown(site, "/comparisons?ref=build=1,2&cmp=build=15,16&view=rows")

    assert set(boxes(shown(site, alert))) == set(boxes(shown(views, alert)))
    assert "prune` has dropped" in text(shown(site, next(each for each in addresses(early) if "row=" in each)))
    with pytest.raises(BenchlakeError, match="prune` has dropped"):
        run_of_result(LakeStore(str(copy)), site.snapshot(), 0, bottom_up=False)


def test_profiles_are_read_once(lake, alert, row, tmp_path):
    views = site_of(shutil.copytree(lake, tmp_path / "lake"))
    first = [set(boxes(shown(views, address))) for address in (alert, row)]
    shutil.rmtree(tmp_path / "lake" / "profiles")
    assert [set(boxes(shown(views, address))) for address in (alert, row)] == first


def test_the_cache_drops_what_was_used_longest_ago_and_refuses_what_is_too_large():
    cache = BoundedCache(10, len)
    for key in "ab":
        cache.put(key, key * 4)
    cache.get("a")
    cache.put("c", "cccc")
    cache.put("d", "d" * 11)
    assert [cache.get(key) for key in "abcd"] == ["aaaa", None, "cccc", None]


def test_a_report_has_the_graph_with_hovers_and_without_controls(benchlake, lake, tmp_path):
    assert benchlake("report", tmp_path / "report", "--lake", lake).returncode == 0
    (page,) = (html for path in tmp_path.glob("report/**/*.html") if "flame-row" in (html := path.read_text()))
    assert 'title="escape\n10% of the time before, 43% after' in page
    assert MARKUP not in page
    assert "flame.zoom" not in page
    assert "Bottom up" not in page


@pytest.mark.parametrize(
    ("name", "letters", "short"),
    [
        (LONG, 44, "codec.(*Decoder).readObject"),
        (LONG, 3, "readObject"),
        ("com.acme.shop.Cart.total", 12, "Cart.total"),
        ("acme::net::Socket::read", 12, "Socket::read"),
        ("main.Run.func1", 3, "Run.func1"),
        ("(anonymous in app.js)", 3, "(anonymous in app.js)"),
        ("operator/", 3, "operator/"),
    ],
)
def test_a_label_loses_its_packages_before_its_own_name(name, letters, short):
    assert short_name(name, letters) == short


def test_the_mouse_and_the_keyboard_zoom_and_search_and_each_view_is_a_link(page, serve_lake, lake, alert):
    visit(page, serve_lake(lake) + alert)
    zoomed = page.locator(".flame .zoomed")
    page.locator(".flame").get_by_role("link", name="<img").hover()
    expect(page.locator(".flame-hover")).to_contain_text(f"{MARKUP}10% of the time before, 6.7% after")
    assert page.locator(".flame img, .flame-hover img").count() == 0

    page.get_by_role("link", name="Zoom to the suspect").click()
    expect(zoomed).to_have_text("escape")
    expect(zoomed).to_be_focused()
    expect(zoomed).to_be_in_viewport()

    for key in ("Home", "Enter"):
        page.keyboard.press(key)
    expect(zoomed).to_have_text("All")
    page.settle()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator(".flame-hover b")).to_have_text("parse")
    page.keyboard.press("Enter")
    expect(zoomed).to_have_text("parse")
    expect(zoomed).to_be_focused()

    type_in(page.get_by_label("Find a function"), "img")
    wait_for_address(page, "flame.q=img")
    reload(page)
    expect(zoomed).to_have_text("parse")
    expect(page.locator(".flame .match")).to_have_text(MARKUP)


@pytest.mark.slow
def test_the_graph_and_the_breakdown_fit_a_phone_and_pass_axe(page, serve_lake, lake, alert, row):
    page.set_viewport_size(PHONE)
    visit(page, f"{serve_lake(lake)}{alert}?flame.side=before")
    page.locator(".flame").scroll_into_view_if_needed()
    assert faults(page, "main") == []
    open_view(page, f"{row}&flame.q=parse&flame.zoom=main")
    page.locator(".flame").scroll_into_view_if_needed()
    assert faults(page, ".drawer") == []
