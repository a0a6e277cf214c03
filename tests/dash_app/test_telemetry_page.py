import io

import polars as pl
import pytest

from benchlake.dash_app.app import create_app
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.telemetry.cache import TelemetryCache
from benchlake.etl.queries.telemetry.runs import run_name
from benchlake.models.settings import Settings
from tests.dash_app.driving import components, pick, view_of, visit
from tests.raw_files import DAILY, RawFiles, compressed, id_of, sample

STEP, LAST = 7, 12


def capture(build, extra=0):
    """Two workers with 100 and 300 packets. From STEP on, ip4-lookup is slower and a new node appears."""
    late, lines = build >= STEP, []
    for thread, packets in ((1, 100), (2, 300)):
        nodes = {"dpdk-input": 20 + extra, "ip4-lookup": (60 if late else 40) + 4 * thread}
        nodes |= {f"avf-0/{build}/2/0-tx": 5, f"avf-0/{build}/2/1-tx": 5} | ({"acl": 9} if late else {})
        for node, clocks in nodes.items():
            labels = {"hostname": f"sut{build % 2}", "hook": "DUT1", "rate": "mrr", "node_name": node}
            labels |= {"thread_id": thread, "thread_name": f"wk{thread}"}
            state = "polling" if node == "dpdk-input" else "active"
            lines += [
                sample(clocks, **labels, state=state),
                sample(packets, "vpp.runtime.vectors", **labels, state=state),
                sample(100 / clocks, "vpp.inst_and_clock.ipc", **labels),
            ]
    return [compressed([*lines, sample(70 if late else 50, "heat", zone="<b>"), sample(30, "heat", zone="b")])]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("telemetry")
    raw = RawFiles(folder / "raw")
    for build in range(1, LAST + 1):
        raw.add(build, telemetry=capture(build))
    raw.add(1, "zz", telemetry=capture(1, extra=500))
    raw.add(1, "bare")
    raw.add(2, job=DAILY.replace("3n", "2n"), telemetry=capture(2, extra=10))
    raw.ingest(folder / "lake")
    return LakeStore(str(folder / "lake"))


@pytest.fixture(scope="module")
def get(lake):
    client = create_app(Settings(lake=lake.url)).test_client()
    return lambda query: client.get(f"/telemetry?{query}")


def csv(get, name, query=""):
    response = get(f"test_id={id_of()}&testbed=3n-icx&{query}&download={name}.csv")
    assert response.status_code == 200
    return pl.read_csv(io.BytesIO(response.data))


def test_the_costliest_nodes_lead_and_lines_outlast_hosts_and_interfaces(get):
    rows = csv(get, "telemetry")
    newest = rows.filter(build=LAST).select("node_name", "value").rows()
    assert newest == [("ip4-lookup", 67), ("dpdk-input", 20), ("(interfaces) tx", 10), ("acl", 9)]
    assert len(rows) == 4 * LAST
    assert csv(get, "telemetry", "by=hook").filter(build=LAST)["value"].item() == 106
    assert csv(get, "telemetry", "interfaces=on")["node_name"].n_unique() == 3 + 2 * LAST


def test_the_download_has_the_lines_that_are_drawn(get):
    page = view_of(get(f"test_id={id_of()}&testbed=3n-icx&interfaces=on"))
    *_, chart = components(page, "Graph")
    drawn = [value for trace in chart["figure"]["data"] if trace["meta"] == "samples" for value in trace["y"]]
    rows = csv(get, "telemetry-drawn", "interfaces=on")
    assert rows["node_name"].n_unique() == 8
    assert rows["value"].to_list() == pytest.approx(drawn)


@pytest.mark.parametrize(
    ("query", "label", "expected"),
    [
        ("", "node_name", [("ip4-lookup", "regression"), ("acl", "regression")]),
        ("counter=vpp.inst_and_clock.ipc", "node_name", [("ip4-lookup", "regression")]),
        ("counter=heat", "zone", [("<b>", "change")]),
    ],
)
def test_changes_are_judged_by_the_counters_direction(get, query, label, expected):
    changes = csv(get, "changes", query)
    assert changes.select(label, "direction").rows() == expected
    assert set(changes["build"]) == {STEP}


def test_samples_are_filtered_grouped_and_weighed(get):
    query = "counter=vpp.runtime.clocks&label.node_name=IP4-lookup"
    assert csv(get, "telemetry", query).filter(build=1)["value"].to_list() == [47]
    apart = csv(get, "telemetry", f"{query}&by=thread_name").filter(build=1)
    assert apart.select("thread_name", "value").rows() == [("wk2", 48), ("wk1", 44)]
    assert csv(get, "telemetry", "counter=heat&label.zone=b")["value"].to_list() == [30] * LAST


def test_one_run(get):
    first = csv(get, "runtime", "view=run").filter(thread_name="wk1").row(0, named=True)
    assert (first["node_name"], first["state"], first["vpp.runtime.clocks"]) == ("ip4-lookup", "active", 64)
    assert csv(get, "workers", "view=run").select("packets", "percent").rows() == [(100, 25), (300, 75)]


def test_two_testbeds_differ(get, lake):
    other = load_snapshot(lake).results.filter(testbed="2n-icx").row(0, named=True)
    nodes = csv(get, "difference", f"view=diff&ref={run_name(other)}")
    expected = [("ip4-lookup", 20), ("dpdk-input", -10), ("acl", 9), ("(interfaces) tx", 0)]
    assert nodes.select("node_name", "difference").rows() == expected


@pytest.mark.parametrize(
    ("query", "status", "text"),
    [
        ("run=1~00", 400, "no run is named"),
        ("counter=nothing", 200, "No sample of nothing"),
        ("label.node_name=nothing", 200, "No sample of"),
        ("by=thread_name", 200, "this counter lacks it: thread_name"),
        (f"test_id={id_of('bare')}", 200, "No telemetry matches"),
        (f"test_id={id_of('zz')}&view=diff", 200, "no earlier run with telemetry"),
        ("counter=heat&changes.sort=node_name", 200, "Changes in this counter"),
        ("view=run&runtime.sort=gone", 200, "Runtime"),
        ("view=diff&difference.sort=hook", 200, "Nodes, per packet"),
        ("area=ip4", 200, "3 tests with telemetry"),
    ],
)
def test_odd_addresses_say_what_happened(get, query, status, text):
    response = get(query)
    assert (response.status_code, text in response.text) == (status, True)


def test_the_cache_follows_a_runs_revision_and_keeps_its_bound(tmp_path):
    raw, cache, lake = RawFiles(tmp_path / "raw"), TelemetryCache(), LakeStore(str(tmp_path / "lake"))

    def values(cache, snapshot):
        return cache.read(lake, snapshot, "telemetry", snapshot.results)["value"].to_list()

    for build in (1, 2):
        raw.add(build, telemetry=[compressed([sample(build, hook="a")])])
    assert values(cache, raw.ingest(lake.url)) == [1, 2]
    raw.add(2, day=3, telemetry=[compressed([sample(5, hook="a")])])
    snapshot, small = raw.ingest(lake.url), TelemetryCache(10_000)
    assert values(small, snapshot) == [1, 5]
    assert 0 < small.frames.size <= 10_000
    next((tmp_path / "lake/telemetry").glob("*/1.parquet")).unlink()
    assert values(cache, snapshot) == [1, 5]


def test_from_the_costliest_nodes_to_a_run_and_its_difference(page, site):
    visit(page, site + "/telemetry")
    suspect = page.get_by_role("link", name="Open alert:").inner_text().removeprefix("Open alert: ")
    assert page.locator(".legend", has_text=suspect).count() == 1
    rates, nodes = page.evaluate("[...document.querySelectorAll('.js-plotly-plot')].map((p) => p.layout.xaxis.range)")
    assert rates == nodes
    box = page.locator(".js-plotly-plot").last.locator(".point").nth(5).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.locator(".hovertext").wait_for()
    page.mouse.down()
    page.mouse.up()
    page.get_by_role("heading", name="Packets per worker").wait_for()
    page.get_by_role("link", name="Difference").click()
    page.settle()
    clicked = page.url
    pick(page.get_by_label("Compared", exact=True).first, "20")  # The first option is the newest run.
    page.wait_for_function("(before) => location.href !== before", arg=clicked)
    page.settle()
    assert suspect in page.locator("tbody tr").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
