"""VPP's `show runtime` and Prometheus text, as their programs print them."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from benchlake.etl.lake.parquet import encode
from benchlake.etl.lake.schemas import COSTS
from benchlake.etl.testbed.agent import processes
from benchlake.etl.testbed.agent.telemetry import read_telemetry
from benchlake.models import telemetry
from benchlake.models.csit.node_costs import node_costs, thread_counters
from tests.raw_files import RawFiles, ingest, sample, samples_of

LONG = "acl-plugin-fa-worker-cleaner-process"
NODES = [
    ("dpdk-input", "polling", 100, 20),
    ("memif-input", "interrupt wait", 800, 30),
    (LONG, "interrupt wait", 100, 40),
    ("ip4-lookup", "active", 1000, 50),
    ("ip4-full-reassembly-expire-walk", '"event wait"', 0, 900),
    ("fib-walk", '"one time event wait"', 0, 900),
    ("api-rx-from-ring", '"running"', 0, 900),
]


def show_runtime(column="Packet-Clocks"):
    """With the widths of VPP's `format_vlib_node_stats`, which cuts what is longer."""
    header = f"{'Name':^30}{'State':^12}" + "".join(f"{each:^16}" for each in ("Calls", "Vectors", "Suspends", column))
    rows = [
        f"{name:<30.30}{state:^12.12}{10:16}{vectors:16}{0:16}{clocks / 10:14.2f}e1{vectors / 10:16.2f}"
        for name, state, vectors, clocks in NODES
    ]
    return "\n".join(["Time 1.0, 10.000000 sec internal node vector rate 0.00", f"{header}Vectors/Call", *rows])


def decoded(text):
    return samples_of([telemetry.unpack(read_telemetry(text, "DUT1", "mrr"))])


def test_every_row_is_read_and_every_input_counts():
    samples = decoded(show_runtime())
    states = {labels[3]: labels[6] for labels in samples.label_sets}
    assert list(states) == [name[:30] for name, *_ in NODES]
    assert list(states.values())[2:] == ["interrupt wa", "active", "event wait", "one time ev", "running"]
    costs = dict(node_costs(thread_counters(samples)).select("node_name", "clocks").rows())
    assert costs == pytest.approx({"dpdk-input": 2, "memif-input": 24, LONG[:30]: 4, "ip4-lookup": 50})


def test_nanoseconds_are_not_clocks():
    samples = decoded(show_runtime("Packet-Time"))
    assert {"vpp.runtime.nanoseconds", "vpp.runtime.clocks"} & set(samples.metrics) == {"vpp.runtime.nanoseconds"}
    assert node_costs(thread_counters(samples)).is_empty()


def test_the_table_of_maxima_is_refused():
    text = "Name Max Node Clocks Vectors at Max Max Clocks Avg Clocks Avg Vectors/Call\nip4-lookup 1e1 2 3e1 4e1 5e0"
    with pytest.raises(processes.TestError):
        decoded(text)


def test_verify_repairs_costs_that_missed_an_input(tmp_path, benchlake):
    # CSIT's own parser leaves half the state on a long name.
    nodes = [("a", "polling", 100), ("b", "interrupt wa", 800), ("cinterrupt", "wa", 100), ("d", "active", 1000)]
    nodes.append(("crypto-dispatch", "polling", 1000))  # It hands back packets that the others received.
    lines = [
        sample(value, f"vpp.runtime.{counter}", node_name=name, state=state)
        for name, state, vectors in nodes
        for counter, value in (("vectors", vectors), ("clocks", 50))
    ]
    raw = RawFiles(tmp_path / "raw")
    raw.add(telemetry=lines)
    raw.ingest(tmp_path / "lake")
    (path,) = (tmp_path / "lake/costs").rglob("*.parquet")
    right = pl.read_parquet(path, hive_partitioning=False)
    assert dict(right.select("node_name", "clocks").rows()) == {"a": 5, "b": 40, "c": 5, "d": 50, "crypto-dispatch": 50}
    path.write_bytes(encode([right.with_columns(pl.col("clocks") * 10).to_arrow()], COSTS))
    assert benchlake("verify", "--lake", str(tmp_path / "lake")).returncode == 0
    assert pl.read_parquet(path, hive_partitioning=False).equals(right)


def stored(tmp_path, lines):
    result = {"test": "a", "value": 1, "unit": "s", "telemetry": lines}
    (tmp_path / "a.json").write_text(json.dumps({"benchlake": 1, "time": 1_700_000_000, "results": [result]}))
    ingest(tmp_path / "lake", tmp_path / "a.json")
    return pl.read_parquet(tmp_path / "lake/results")["damage"].item().to_list()


def test_any_prometheus_text_is_decoded():
    lines = ["queue_depth 100", "# HELP up Up.\n  up\t1  5000\n", 'hits { path = "/a 1}", } 2e1', "not a sample", "#"]
    samples = samples_of([telemetry.unpack(lines, datetime.fromtimestamp(9, UTC))])
    names = [samples.metrics[code] for code in samples.metric]
    found = list(zip(names, samples.value, samples.time, strict=True))
    assert found == [("queue_depth", 100, 9000), ("up", 1, 5000), ("hits", 20, 9000)]
    assert list(samples.bad_lines) == [1]


def test_a_plain_results_sample_gets_its_time(tmp_path):
    assert stored(tmp_path, ["queue_depth 100"]) == []
    rows = pl.read_parquet(tmp_path / "lake/telemetry").select("metric", "value", pl.col("time").dt.epoch("s"))
    assert rows.rows() == [("queue_depth", 100, 1_700_000_000)]


def test_too_much_telemetry_is_noted(tmp_path):
    assert stored(tmp_path, ["a 1\n" * (telemetry.MAX_LINES + 2)]) == [
        "telemetry: more than the limit of 200,000 lines"
    ]
