import csv
import gzip
import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from benchlake.dash_app import manual
from benchlake.dash_app.app import create_app
from benchlake.dash_app.suggestions import suggest
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.trends.choice import choose
from benchlake.etl.snapshot.search import search
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from benchlake.models.csit.test_names import long_names
from benchlake.models.settings import Settings
from tests.dash_app.driving import (
    KEY_DELAY_MS,
    components,
    first_view,
    reload,
    slow_answers,
    type_in,
    view_of,
    visit,
    wait_for_address,
)


@pytest.fixture(scope="module")
def lab(demo_lake):
    lake = LakeStore(str(demo_lake))
    snapshot = load_snapshot(lake)
    return snapshot, load_triaged_alerts(JournalCache(lake), snapshot).alerts


def request_at(client, address):
    parts = urlsplit(address)
    return client.application.extensions["site"].request(parts.path, tuple(parse_qsl(parts.query)))


def suggestions(client, text):
    return suggest(request_at(client, "/search"), text).lines


def plotted(client, address):
    """The testbed and id of each test that an address of /trending shows."""
    request = request_at(client, address)
    series = choose(request.snapshot, request.selection("keep").on_history(), request.get_all("keep")).series
    return set(series.select("testbed", "test_id").rows())


def plot_button(client, address):
    links = components(view_of(client.get(address)), "A")
    return next((link["children"][0], link["href"]) for link in links if link.get("className") == "button primary")


def listed(client, address):
    rows = csv.DictReader(client.get(f"{address}&download=tests.csv").text.splitlines())
    return {(row["testbed"], row["test_id"]) for row in rows}


def test_words_match_in_any_order_and_case(lab):
    found = search(*lab, "1c ip4 mrr").tests
    assert set(found["cores"]) == {"1c"}
    assert search(*lab, "MRR  IP4 1C").tests.equals(found)


def test_not_splits_the_tests_in_two(lab):
    whole, one, rest = (len(search(*lab, text).tests) for text in ("mrr", "mrr and 1c", "mrr and not 1c"))
    assert 0 < one == whole - rest < whole


def test_what_is_named_in_full_comes_first(client, lab):
    snapshot, alerts = lab
    result = snapshot.results.drop_nulls(["commit", "branch"]).row(-1, named=True)
    names = {"alert": alerts["id"][0], "version": result["dut_version"]}
    for kind, name in (names | {key: result[key] for key in ("testbed", "job", "build", "branch", "commit")}).items():
        first = suggestions(client, name.upper())[0]
        assert first.type == kind
        assert client.get(first.href).status_code == 200


def test_the_download_has_every_match(client, lab):
    address = re.search(r'"(/search\?[^"]*download=tests[^"]*)"', client.get("/search?q=mrr").text)[1]
    assert client.get(address).text.count("\n") - 1 == len(search(*lab, "mrr").tests) > 15


def test_csits_long_name_finds_its_test_and_no_longer_named_one(lab, demo_raw):
    files = sorted(demo_raw.rglob("*.info.json.gz"))
    documents = [json.loads(gzip.decompress(file.read_bytes())) for file in files[:: len(files) // 40]]
    tests = [document for document in documents if "test_id" in document]
    assert len(tests) > 10
    for test in tests:
        found = search(*lab, test["test_name_long"]).tests
        assert test["test_id"] in found["test_id"]
        assert found["test"].n_unique() == 1


@pytest.mark.parametrize(
    ("suite", "case", "names"),
    [
        (
            "2n1l-25ge2p1xxv710",
            "64b-1c-ethip4-ip4base-mrr",
            ["xxv710-64b-1c-ethip4-ip4base", "xxv710-64b-2t1c-ethip4-ip4base"],
        ),
        ("1ge1p82540em", "0b-1c-eth-nginx-cps", ["82540em-0b-1c-eth-nginx-cps", "82540em-0b-2t1c-eth-nginx-cps"]),
    ],
)
def test_long_names_are_spelled_with_and_without_threads(suite, case, names):
    assert long_names(f"tests.vpp.perf.ip4.{suite}-eth.{case}", ["1c", "2t1c"]) == names


@pytest.mark.parametrize(
    "query",
    ["q=ipsec", "q=ip4base&tests.q=2n-icx+1c", "q=1c&tests.q=ndr", "q=ip4+mrr&release=2606", "q=ip4+mrr&since=7d"],
)
def test_the_plot_has_the_tests_that_the_table_lists(client, query):
    tests = listed(client, f"/search?{query}")
    label, address = plot_button(client, f"/search?{query}")
    assert (label, plotted(client, address)) == (f"Plot {len(tests)} tests", tests)


def test_the_box_and_the_page_say_that_tests_without_values_are_left_out(client):
    tests = listed(client, "/search?q=ip4")
    measured = {test for test in tests if ".device." not in test[1]}  # A functional test only passes or fails.
    first = suggestions(client, "ip4")[0]
    assert (first.title, plotted(client, first.href)) == (f"Plot {len(measured)} of {len(tests)} tests", measured)
    assert first.detail == "Tests without a measured value are left out."
    assert plot_button(client, "/search?q=ip4") == (first.title, first.href)
    assert '"Plot ' not in first_view(client.get("/search?q=ip4&tests.q=(absent"))


def test_a_plot_that_no_address_can_hold_says_so(client):
    address = "/search?tests.q=ip4+r"  # As a search, these words find other tests too.
    tests = listed(client, address)
    label, plot = plot_button(client, address)
    assert plotted(client, plot) < tests
    assert label == f"Plot {len(plotted(client, plot))} of {len(tests)} tests"
    assert "No more fit in one address" in client.get(address).text


def test_another_teams_branch_is_found_and_no_word_is_csits(benchlake, tmp_path):
    for build, branch, tests in ((1, "main", ("Pack", "Sort")), (2, "faster-io", ("Pack", "Read"))):
        output = tmp_path / f"{build}.txt"
        output.write_text("goos: linux\n" + "".join(f"Benchmark{test}-8 \t100\t12 ns/op\n" for test in tests))
        benchlake("ingest", output, "--job", "ci", "--build", build, "--branch", branch, "--lake", tmp_path / "lake")
    client = create_app(Settings(lake=str(tmp_path / "lake"))).test_client()
    lines = suggestions(client, "faster-io")
    assert [line.type for line in lines] == ["branch", "plot", "test", "test", "build", "search"]
    assert len(plotted(client, lines[0].href)) == 2
    assert [line.type for line in suggestions(client, "faster")] == ["branch", "build", "search"]
    label, address = plot_button(client, "/search")
    assert (label, len(plotted(client, address))) == ("Plot 3 tests", 3)
    for text in ("", "pack", "(pack", "absent"):
        shown = first_view(client.get("/search", query_string={"q": text})) + str(
            suggest(request_at(client, "/"), text)
        )
        assert not re.findall(r"(?i)\b(?:mrr|imix|nic|1c|dut|lab)\b", shown)


@pytest.mark.slow
def test_no_key_of_the_box_is_lost_while_answers_are_slow(page, site, client):
    asked = []
    page.on("request", lambda request: "suggestions.children" in (request.post_data or "") and asked.append(request))
    visit(page, site + "/docs")
    assert asked == []
    slow_answers(page)
    box = page.get_by_role("combobox", name="Search")
    page.keyboard.press("/")
    page.keyboard.type("x")
    page.keyboard.press("Escape")
    assert box.input_value() == ""

    page.keyboard.press("/")
    page.keyboard.type("ip6 1c", delay=KEY_DELAY_MS)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    wait_for_address(page, suggestions(client, "ip6 1c")[1].href)
    assert box.input_value() == ""

    page.keyboard.press("Control+k")
    page.keyboard.type("ip4", delay=KEY_DELAY_MS)
    page.keyboard.press("Shift+Enter")
    wait_for_address(page, "/search?q=ip4")
    type_in(page.get_by_label("Filter").first, "2n 4c")
    wait_for_address(page, "tests.q=2n+4c")
    count = len(listed(client, "/search?q=ip4&tests.q=2n+4c"))
    page.get_by_role("link", name=f"Plot {count} tests").click()
    page.wait_for_url("**/trending?*")
    reload(page)
    assert f"{count} tests on " in page.locator("main").inner_text()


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
