"""Parsers of text, given valid samples with a few parts replaced. Each gives storable values or its own error."""

import json
import random
import re
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.etl.formats import read_records
from benchlake.etl.testbed.agent import processes
from benchlake.etl.testbed.agent.calibration_tools import read_tool_output
from benchlake.etl.testbed.agent.plan import load_plan
from benchlake.etl.testbed.agent.telemetry import read_telemetry
from benchlake.models import telemetry
from benchlake.models.errors import UnreadableFileError, UsageError
from benchlake.models.records import Origin
from tests.etl.formats import documents
from tests.etl.formats.test_read_records import assert_storable
from tests.etl.formats.tool_files import ORIGIN
from tests.raw_files import RawFiles, sample, samples_of

ODD = ["", "\n", " ", "\0", '"', "'", "\\", ",", "=", "{", "]", "-1", "9" * 300, "9" * 400, "1e999", "nan", "²"]
MACHINE = """Linux Jitter testing program
Inst_Min Inst_Max Inst_jitter
 160 170 10 1 2 3 4 5 6
Memory Latency Checker
Each iteration took 202.0 core clocks ( 80.8 ns)
Measuring idle latencies
Numa node 0 1
 0 81.4 131.1
Measuring Peak Injection Memory Bandwidths
ALL Reads : 215733.9
"""
RUNTIME = "Thread 1 vpp_wk_0 (lcore 2)\nName State Vectors/Call\nip4-lookup active 10 2560 0 3.5e1 256.00\n"
PROMETHEUS = 'requests{method="post",path="a\\"b"} 1027 1395066363000\nup 1\n'
PLAN = """[[test]]
name = "ip4-{cores}c"
method = "mrr"
max_load = 1e6
generator = { type = "simulated", capacity = 5e5 }
matrix = { frame = [64, 1518], cores = [1, 2] }
frame_size = "{frame}"
"""


def accepted(parse, text, error):
    """What `parse` makes of those damaged copies that it does not refuse."""
    rng, found = random.Random(1), []
    for _ in range(300):
        words = re.findall(r"[\d.]+|\w+|\W", text)
        for _ in range(rng.randint(1, 3)):
            words[rng.randrange(len(words))] = rng.choice(ODD)
        with suppress(error):
            found.append(parse("".join(words)))
    assert found
    return found


def decoded(text):
    return samples_of([telemetry.unpack(read_telemetry(text, "DUT1", "mrr"))])


def test_the_machines_tools():
    assert_storable(accepted(read_tool_output, MACHINE, UnreadableFileError))


@pytest.mark.parametrize("text", [RUNTIME, PROMETHEUS])
def test_what_a_probe_prints(text):
    for samples in accepted(decoded, text, processes.TestError):
        assert_storable([samples.value.tolist(), samples.label_sets])


def test_plans(tmp_path):
    def load(text):
        (tmp_path / "plan.toml").write_text(text, "utf-8")
        return load_plan(tmp_path / "plan.toml").tests

    for tests in accepted(load, PLAN, UsageError):
        assert_storable([(test.id, test.spec.max_load, test.spec.frame_size) for test in tests])


@given(st.text('an ,=}"\\\n', max_size=10))
def test_a_prometheus_label_keeps_its_value(value):
    samples = decoded(f"up {{ path = {json.dumps(value)} }}  1")
    assert [json.loads(labels[-1]) for labels in samples.label_sets] == [{"path": value}]


def test_a_cost_that_overflows_is_null(tmp_path):
    labels = {"node_name": "input", "state": "polling"}
    raw = RawFiles(tmp_path / "raw")
    raw.add(telemetry=[sample(1e300, **labels), sample(5, "vpp.runtime.vectors", **labels)])
    raw.ingest(tmp_path / "lake")
    assert pl.read_parquet(tmp_path / "lake/costs").select("clocks", "visits").rows() == [(None, 1)]


@pytest.mark.parametrize(
    "data", [documents.encode(start_time="9999-12-31T23:59:59Z"), b"test,value,unit,time\na,1,s,31.12.9999"]
)
def test_a_time_that_no_schedule_could_follow_is_rejected(data):
    with pytest.raises(UnreadableFileError, match="in the future"):
        read_records(data, ORIGIN)


def test_a_run_of_impossible_length_has_none():
    (span,) = read_records(documents.encode(without=["test_id"], duration=1e300), Origin("tests/suite.info.json", "a"))
    assert span.duration is None
