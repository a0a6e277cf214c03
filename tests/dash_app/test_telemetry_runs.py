"""/telemetry shows the runs that its controls say, and no others."""

import json
import re
from urllib.parse import urlsplit

import pytest

from benchlake.dash_app.app import create_app
from benchlake.dash_app.pages.telemetry.links import link_to_telemetry
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.telemetry.runs import run_name
from benchlake.models.settings import Settings
from tests.dash_app.driving import components, filter_menu, pick, point_at, reload, slow_answers, view_of, visit
from tests.raw_files import DAILY, PER_PATCH, RawFiles, compressed, id_of, ingest, mrr, sample

FAILED_BUILD = 4
BUILD_WITHOUT_TELEMETRY = 6
FIRST_SLOW_BUILD = 15
LAST_BUILD = 16
"""So only two runs show the drop, which is too few to confirm it."""
IP6 = id_of("ip6base", area="ip6")
IPSEC = id_of("ipsec", area="crypto")


def capture(node, clocks):
    lines = []
    for name, cost, state in (("dpdk-input", 20, "polling"), (node, clocks, "active")):
        labels = {"hook": "DUT1", "rate": "mrr", "node_name": name, "thread_id": 1, "state": state}
        lines += [sample(cost, **labels), sample(100, "vpp.runtime.vectors", **labels)]
    return [compressed(lines)]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """An IPv6 test on two testbeds and in a patch, and an IPsec test."""
    folder = tmp_path_factory.mktemp("runs")
    raw = RawFiles(folder / "raw")
    for build in range(1, LAST_BUILD + 1):
        is_slow = build >= FIRST_SLOW_BUILD
        fields = {"result": mrr((8e6 if is_slow else 10e6) + build % 3 * 1e4)}
        if build == FAILED_BUILD:
            fields |= {"passed": False, "message": "The link is down"}
        elif build != BUILD_WITHOUT_TELEMETRY:
            fields["telemetry"] = capture("ip6-lookup", 60 if is_slow else 40)
        raw.add(build, test_id=IP6, **fields)
    for build in (1, 2):
        raw.add(build, test_id=IPSEC, telemetry=capture("esp-encrypt", 500))
        raw.add(20 + build, job=DAILY.replace("3n", "2n"), day=build, test_id=IP6, telemetry=capture("ip6-lookup", 30))
    for tree in ("csit_parent/0", "csit_current/0"):
        raw.add(30, job=PER_PATCH, day=3, tree=tree, test_id=IP6, telemetry=capture("ip6-lookup", 40))
    raw.ingest(folder / "lake")
    return folder / "lake"


@pytest.fixture(scope="module")
def results(lake):
    """Each result by a short name: its build, after `ipsec` for that test, and after the side of a patch."""
    rows = load_snapshot(LakeStore(str(lake))).results.to_dicts()
    return {("ipsec" if row["test_id"] == IPSEC else row["side"] or "") + row["build"]: row for row in rows}


@pytest.fixture(scope="module")
def view(lake):
    client = create_app(Settings(lake=str(lake))).test_client()

    def get(address):
        response = client.get(address)
        assert response.status_code == 200
        return view_of(response)

    return get


def menu(page, label):
    return next(each for each in components(page, "Select") if each["aria-label"] == label)


def href_of(page, label):
    return next(each["href"] for each in components(page, "A") if each["children"] == [label])


@pytest.mark.parametrize(
    ("filters", "named", "expected", "notice"),
    [
        ("area=ip6", "", "14 16", None),  # The reference lies before the unconfirmed change.
        ("area=ip6", "run=14", "13 14", None),
        ("area=ip6", "run=current30", "parent30 current30", None),
        ("area=crypto", "ref=2 run=9", "ipsec1 ipsec2", "leave out"),
        ("area=crypto", "ref=2", "ipsec1 ipsec2", "a run of another test"),
        ("", "ref=ipsec1 run=9", "8 9", "a run of another test"),
        ("testbed=2n-icx", "ref=2 run=9", "21 22", "was chosen for that run"),
        ("until=2026-01-09", "ref=2 run=16", "2 8", "leave out"),
        ("until=2026-01-09", "ref=14 run=16", "7 8", "was chosen for that run"),
        ("testbed=3n-icx", "ref=22 run=9", "22 9", "not from the code"),
        (f"testbed=3n-icx&test_id={IP6}", "ref=22", "22 16", "not from the code"),
    ],
)
def test_the_pair_fits_the_filters_and_each_other(view, results, filters, named, expected, notice):
    keys = re.sub(r"=(\w+)", lambda found: f"={run_name(results[found[1]])}", named).replace(" ", "&")
    page = view(f"/telemetry?view=diff&{filters}&{keys}")
    shown = [menu(page, label)["value"] for label in ("Reference", "Compared")]
    assert shown == [run_name(results[name]) for name in expected.split()]
    notices = [json.dumps(each) for each in components(page) if each.get("className") == "notice warn"]
    assert [notice in text for text in notices] == ([True] if notice else [])


def test_the_menus_offer_only_runs_that_would_be_shown(view, results):
    page = view("/telemetry?view=run&area=ip6&testbed=3n-icx&stream=trending&since=2026-01-16")
    assert [each["value"] for each in menu(page, "Run")["data"]] == [run_name(results[name]) for name in ("16", "15")]
    assert len(menu(page, "Run: testbed")["data"]) == 1


def test_a_runs_link_opens_it_against_its_reference_with_the_whole_history_at_hand(view, results):
    by_build = f"/telemetry?testbed=3n-icx&test_id={IP6}&job={DAILY}&build=9"
    for address in (link_to_telemetry(results["9"]), by_build):
        page = view(address)
        assert menu(page, "Reference")["value"] == run_name(results["8"])
        assert menu(page, "Compared")["value"] == run_name(results["9"])
        _, counter = components(view(href_of(page, "Over time")), "Graph")
        assert {len(each["x"]) for each in counter["figure"]["data"] if each["meta"] == "samples"} == {LAST_BUILD - 2}


def test_each_mark_opens_its_own_run(view, results):
    rates, _ = components(view("/telemetry"), "Graph")
    marks = [mark for trace in rates["figure"]["data"] for mark in trace.get("customdata", [])]
    assert {build: name for name, _, build, *_ in marks} == {
        str(build): run_name(results[str(build)]) for build in range(1, LAST_BUILD + 1)
    }
    page = view(f"/telemetry?view=history&run={run_name(results[str(BUILD_WITHOUT_TELEMETRY)])}")
    assert "This run has no telemetry" in json.dumps(page)


@pytest.mark.slow
def test_from_a_failure_to_a_difference_and_on_to_other_filters(page, serve_lake, lake):
    def builds():
        return page.get_by_role("link", name=re.compile("^Build ")).all_inner_texts()

    def pick_and_wait(field, option):
        before = page.url
        pick(field, option)
        page.wait_for_function("(before) => location.href !== before", arg=before)
        page.settle()

    visit(page, serve_lake(lake) + "/telemetry?area=ip6&stream=trending&testbed=3n-icx")
    slow_answers(page, 300)
    page.mouse.click(*point_at(page, ".js-plotly-plot .xy2 .point"))
    page.wait_for_url("**run=**")
    page.get_by_role("link", name="Difference").click()  # Before the answer.
    page.settle()
    assert "The link is down" in page.locator(".empty").inner_text()
    assert builds() == ["Build 3", f"Build {FAILED_BUILD}"]
    pick_and_wait(page.get_by_label("Compared", exact=True).first, "2026-01-17")
    assert builds() == ["Build 14", "Build 16"]
    pick_and_wait(page.get_by_label("Reference", exact=True).first, "2026-01-03")

    page.locator(".chip[data-value='3n-icx']").click()
    page.settle()  # The answer changes the menu's options, which would move under the click.
    pick_and_wait(filter_menu(page, "Testbed"), "2n-icx")
    reload(page)
    assert builds() == ["Build 21", "Build 22"]
    # The run that was left out is still in the address, and must not stand in the way of a new choice.
    pick_and_wait(page.get_by_label("Reference: testbed").first, "3n-icx")
    reload(page)
    assert builds() == ["Build 16", "Build 22"]
    assert "not from the code" in page.locator(".notice").inner_text()


def test_a_project_gets_no_words_of_a_network_lab_and_no_link_to_the_same_page(tmp_path):
    rows = [
        {"test": "parse", "build": build, "time": f"2026-03-0{build}", "value": 1, "unit": "s"}
        | {"telemetry": [f'heap_bytes{{hook="after"}} {build}']}
        for build in (1, 2)
    ]
    (tmp_path / "all.json").write_text(json.dumps({"benchlake": 1, "release": "1.0", "results": rows}))
    ingest(tmp_path / "lake", tmp_path / "all.json")
    client = create_app(Settings(lake=str(tmp_path / "lake"))).test_client()
    telemetry = ("/telemetry", "/telemetry?view=run", "/telemetry?view=diff", "/telemetry?test=none")
    coverage = ("/coverage", "/coverage?view=other", "/coverage?view=failed")
    for address in (*telemetry, *coverage, "/testbeds", "/testbeds?since=2026-03-02", "/testbeds?testbed=none"):
        response = client.get(address)
        assert response.status_code == 200, address
        page = view_of(response)
        assert not re.findall(r"\b(?:NIC|DUT|VPP|lab|traffic generator|packet)s?\b", json.dumps(page)), address
        others = [each["href"] for each in components(page, "A") if not each.get("aria-current")]
        assert address not in others
        if urlsplit(address).path == "/testbeds" and "none" not in address:
            assert "All testbeds" not in json.dumps(page)
    assert "heap_bytes" in client.get("/telemetry?view=diff").text
