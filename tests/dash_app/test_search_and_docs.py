import re

import pytest

from benchlake.dash_app import manual
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.search import search
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts


@pytest.fixture(scope="module")
def lab(demo_lake):
    lake = LakeStore(str(demo_lake))
    snapshot = load_snapshot(lake)
    return snapshot, load_triaged_alerts(JournalCache(lake), snapshot).alerts


def test_words_match_in_any_order_and_case(lab):
    found = search(*lab, "1c ip4 mrr").tests
    assert set(found["cores"]) == {"1c"}
    assert search(*lab, "MRR  IP4 1C").tests.equals(found)


def test_not_splits_the_tests_in_two(lab):
    whole, one, rest = (len(search(*lab, text).tests) for text in ("mrr", "mrr and 1c", "mrr and not 1c"))
    assert 0 < one == whole - rest < whole


def test_what_is_named_in_full_comes_first(client, lab):
    snapshot, alerts = lab
    result = snapshot.results.drop_nulls("commit").row(-1, named=True)
    names = {"alert": alerts["id"][0], "version": result["dut_version"]}
    for kind, name in (names | {key: result[key] for key in ("testbed", "job", "build", "commit")}).items():
        first = client.get("/search/suggestions", query_string={"q": name.upper()}).json["suggestions"][0]
        assert first["type"] == kind
        assert client.get(first["href"]).status_code == 200


def test_the_download_has_every_match(client, lab):
    address = re.search(r'"(/search\?[^"]*download=tests[^"]*)"', client.get("/search?q=mrr").text)[1]
    assert client.get(address).text.count("\n") - 1 == len(search(*lab, "mrr").tests) > 15


def test_a_named_test_is_plotted_by_keyboard_from_any_page(page, site, lab):
    name = search(*lab, "ip4 mrr 1c").tests["test"][0]
    page.goto(site + "/docs")
    page.settle()
    page.keyboard.press("/")
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    page.locator(".js-plotly-plot").first.wait_for()
    assert name in page.url

    page.keyboard.press("Control+k")
    page.keyboard.type("mrr and not 1c")
    page.get_by_role("option", name=re.compile("List .* matches")).wait_for()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Plot together").wait_for()
    assert page.url == site + "/search?q=mrr+and+not+1c"
    page.go_back()
    page.locator(".js-plotly-plot").first.wait_for()


def test_the_manual_is_read_offline_and_the_bar_fits(page, site):
    page.goto(site + "/docs")
    page.get_by_role("article").get_by_role("link", name="jobs and streams").click()
    page.wait_for_function("document.getElementById('jobs-and-streams')?.getBoundingClientRect().top < innerHeight")
    assert page.url == site + "/docs/input#jobs-and-streams"
    assert page.locator(".topbar nav").evaluate("(bar) => bar.scrollWidth <= bar.clientWidth")


def test_links_in_the_manual_lead_to_a_heading(client):
    texts = {name: client.get(f"/docs/{name}").text for name in manual.titles()}
    links = {found for text in texts.values() for found in re.findall(r'"href":"/docs/([^"#]+)#([^"]+)"', text)}
    assert links
    assert [(name, anchor) for name, anchor in links if f'"id":"{anchor}"' not in texts[name]] == []


def test_an_unknown_page_of_the_manual_suggests_the_nearest(client):
    response = client.get("/docs/glosary")
    assert response.status_code == 404
    assert "Go to Glossary" in response.text
