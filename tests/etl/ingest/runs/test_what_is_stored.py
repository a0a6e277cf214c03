"""From raw files to the lake's tables, and out again."""

import polars as pl
import pytest
from hdrh.histogram import HdrHistogram

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.queries.measurements import export, select_series
from benchlake.etl.queries.telemetry.samples import telemetry_batches
from benchlake.etl.queries.trends.changes import changes
from benchlake.models.selection import Selection
from tests.etl.formats.documents import RESULTS, ndrpdr
from tests.raw_files import DAILY, PER_PATCH, RawFiles, compressed, id_of, ingest, mrr, sample

ALL = Selection()
EXPECTED = {
    "mrr": {"mrr": (10, "pps")},
    "gso": {"mrr": (10, "bps")},
    "ndrpdr": {"ndr": (1, "pps"), "pdr_bandwidth": (1344, "bps"), "latency_forward_50_avg": (59e-6, "s")},
    "soak": {"soak": (-1, "pps"), "soak_upper": (2, "pps")},
    "reconf": {"reconf_loss_time": (0.5, "s"), "reconf_loss_packets": (5, "packets")},
    "iperf3": {"hoststack_bandwidth": (8, "bps"), "hoststack_retransmits": (0, "packets")},
    "vpp_echo": {"hoststack_bandwidth": (8, "bps"), "hoststack_duration": (20, "s")},
    "nginx": {"hoststack_rate": (7, "rps"), "hoststack_latency": (0.0015, "s")},
    "device": {None: (None, None)},
}


def test_every_result_type(raw, lake):
    for name, result in RESULTS.items():
        raw.add(name=name, result=result)
    rows = export(raw.ingest(lake), ALL)
    for name in RESULTS:
        own = rows.filter(test_id=id_of(name), passed=True).select("metric", "value", "unit").rows()
        assert {metric: (value, unit) for metric, value, unit in own}.items() >= EXPECTED[name].items()
    stored = LakeStore(str(lake)).read_rows("measurements", RunId(DAILY, "1"), [id_of("mrr")])
    assert stored.select("trials", "stdev").rows() == [([9, 11], 1)]


def test_a_histogram_is_kept_with_its_percentiles(raw, lake):
    histogram = HdrHistogram(1, 10**7, 3)
    for microseconds in range(1, 201):
        histogram.record_value(microseconds)
    encoded = histogram.encode().decode()
    raw.add(result=ndrpdr(hdrh=encoded))
    values = dict(export(raw.ingest(lake), ALL).select("metric", "value").rows())
    assert [values[f"latency_forward_50_p{percent}"] for percent in (50, 90, 99)] == [100e-6, 180e-6, 198e-6]
    stored = LakeStore(str(lake)).read_rows("histograms", RunId(DAILY, "1"))
    assert stored.select("name", "count", "hdrh").rows() == [("latency_forward_50", 200, encoded)]


def test_the_sides_of_a_patch_stay_apart_from_each_other_and_from_the_trend(raw, lake):
    raw.add(result=mrr(100))
    values = {("parent", 0): 1, ("parent", 1): 2, ("current", 0): 3, ("current", 1): 4}
    for (side, repeat), value in values.items():
        raw.add(job=PER_PATCH, tree=f"csit_{side}/{repeat}", result=mrr(value), telemetry=[sample(value)])
    snapshot = raw.ingest(lake)
    series = select_series(snapshot, ALL).select("stream", "trending", "count").rows()
    assert sorted(series) == [("trending", True, 1), ("verify/current", False, 2), ("verify/parent", False, 2)]
    assert snapshot.levels["level"].to_list() == [100]
    for side in ("parent", "current"):
        chosen = Selection.parse([("side", side)])
        for rows in (export(snapshot, chosen), pl.concat(telemetry_batches(LakeStore(str(lake)), snapshot, chosen))):
            expected = [(*place, value) for place, value in values.items() if place[0] == side]
            assert sorted(rows.select("side", "repeat", "value").rows()) == expected


def test_a_failed_test_keeps_its_message_and_is_never_a_value(raw, lake):
    raw.add(1, result=mrr(100))
    raw.add(2, result=mrr(0), passed=False, message="No traffic")
    snapshot = raw.ingest(lake)
    assert export(snapshot, ALL).select("passed", "value", "message").rows() == [
        (True, 100, ""),
        (False, None, "No traffic"),
    ]
    assert snapshot.levels["level"].to_list() == [100]
    assert changes(snapshot, ALL).is_empty()


def test_a_step_is_a_change_between_two_builds(raw, lake):
    for build in range(90, 110):
        raw.add(build, result=mrr((1000 if build < 100 else 800) + (-1) ** build))
    found = changes(raw.ingest(lake), ALL)
    assert found.select("previous_build", "build", "direction", "change_percent").rows() == [
        ("99", "100", "regression", pytest.approx(-20))
    ]


def test_build_100_follows_99_when_their_times_tie(raw, lake):
    for build in (100, 99):
        raw.add(build, day=0)
    assert export(raw.ingest(lake), ALL)["build"].to_list() == ["99", "100"]


@pytest.mark.parametrize("place", ["disk", "s3"])
@pytest.mark.slow
def test_a_source_at_each_depth_names_the_same_run(place, request, tmp_path):
    root = f"s3://{request.getfixturevalue('bucket')}" if place == "s3" else str(tmp_path)
    below = RawFiles(f"{root}/raw").add(7).removeprefix(root).split("/")
    for depth in range(1, len(below) + 1):
        source, lake = root + "/".join(below[:depth]), f"{root}/lakes/{depth}"
        assert ingest(lake, source).results == 1, source
        rows = export(load_snapshot(LakeStore(lake)), ALL).select("job", "build", "testbed", "test_id").rows()
        assert rows == [(DAILY, "7", "3n-icx", id_of())], source


def test_costs_are_summed_over_the_workers_and_leave_out_the_main_thread(raw, lake):
    threads = [
        ("0", "unix-epoll-input", "polling", 50, 9000),
        ("1", "dpdk-input", "polling", 300, 20),
        ("2", "dpdk-input", "polling", 100, 40),
        ("1", "ip4-lookup", "active", 600, 10),
        ("2", "ip4-lookup", "active", 200, 30),
    ]
    lines = [
        sample(value, f"vpp.runtime.{counter}", thread_id=thread, node_name=node, state=state)
        for thread, node, state, vectors, clocks in threads
        for counter, value in (("calls", 10), ("vectors", vectors), ("clocks", clocks))
    ]
    raw.add(telemetry=[compressed(lines)])
    raw.ingest(lake)
    costs = LakeStore(str(lake)).read_rows("costs", RunId(DAILY, "1"))
    # 400 packets came in, and each was looked up twice.
    assert costs.select("node_name", "clocks", "visits", "vector_size", "imbalance").rows() == [
        ("dpdk-input", (300 * 20 + 100 * 40) / 400, 1, 20, 1.5),
        ("ip4-lookup", (600 * 10 + 200 * 30) / 400, 2, 40, 1.5),
    ]


def test_the_real_file_costs_203_8_clocks_a_packet(shared, lake):
    ingest(lake, shared / "data/csit-results/1.5.1", job="job", build="1")
    costs = LakeStore(str(lake)).read_rows("costs", RunId("job", "1"))
    assert costs["clocks"].sum() == pytest.approx(203.8, abs=0.05)
    assert costs.filter(node_name="unix-epoll-input")["clocks"].sum() == 0
