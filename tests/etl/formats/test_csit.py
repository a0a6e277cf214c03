import gzip
import json
import math
from datetime import UTC, datetime

import msgspec
import pytest

from benchlake.etl.formats import read_records
from benchlake.etl.formats.csit_results import RESULT_TYPES
from benchlake.models.errors import UnreadableFileError
from benchlake.models.metrics import METRICS, SIDE_METRICS
from benchlake.models.records import Histogram, Measurement, Origin, RunSpan
from tests.etl.formats.documents import ORIGIN, RESULTS, TEST_ID, document, encode, mrr, ndrpdr, read

START = datetime(2026, 3, 26, 22, 41, 7, 123456, tzinfo=UTC)
EXPECTED = {
    "mrr": {"mrr": (10, "pps", "higher")},
    "gso": {"mrr": (10, "bps", "higher")},
    "ndrpdr": {
        "ndr": (1, "pps", "higher"),
        "ndr_bandwidth": (672, "bps", "higher"),
        "pdr": (2, "pps", "higher"),
        "pdr_bandwidth": (1344, "bps", "higher"),
        "pdr_upper": (3, "pps", "higher"),
        "pdr_upper_bandwidth": (2016, "bps", "higher"),
        "latency_forward_50_min": (9e-6, "s", "lower"),
        "latency_forward_50_avg": (59e-6, "s", "lower"),
        "latency_forward_50_max": (110e-6, "s", "lower"),
    },
    "soak": {
        "soak": (-1, "pps", "higher"),
        "soak_bandwidth": (-672, "bps", "higher"),
        "soak_upper": (2, "pps", "higher"),
        "soak_upper_bandwidth": (1344, "bps", "higher"),
    },
    "reconf": {
        "reconf_rate": (1, "pps", "higher"),
        "reconf_rate_bandwidth": (672, "bps", "higher"),
        "reconf_loss_time": (0.5, "s", "lower"),
        "reconf_loss_packets": (5, "packets", "lower"),
    },
    "iperf3": {
        "hoststack_bandwidth": (8, "bps", "higher"),
        "hoststack_duration": (20, "s", "lower"),
        "hoststack_retransmits": (0, "packets", "lower"),
    },
    "vpp_echo": {"hoststack_bandwidth": (8, "bps", "higher"), "hoststack_duration": (20, "s", "lower")},
    "nginx": {
        "hoststack_rate": (7, "rps", "higher"),
        "hoststack_bandwidth": (8, "bps", "higher"),
        "hoststack_latency": (1.5e-3, "s", "lower"),
        "hoststack_completed_requests": (40, "requests", "higher"),
        "hoststack_failed_requests": (2, "requests", "lower"),
    },
    "device": {},
}


def values(result):
    return {measurement.metric: measurement.value for measurement in result.measurements}


@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_type(kind):
    result = read(result=RESULTS[kind])
    assert {m.metric: (m.value, m.unit, m.better) for m in result.measurements} == EXPECTED[kind]
    assert result.damage == []


@pytest.mark.parametrize("kind", RESULTS)
def test_the_source_reads_the_same_less_telemetry_and_histograms(kind):
    result = read(result=RESULTS[kind], message="naïve \ud800", duration=math.nan)
    assert read_records(result.source.encode(), ORIGIN) == [
        msgspec.structs.replace(result, telemetry=[], histograms=[])
    ]


def test_every_metric_is_described():
    produced = {metric for kind in RESULT_TYPES.values() for quantity in kind for metric in quantity.metrics.values()}
    assert produced == {
        metric for metric in METRICS.keys() - SIDE_METRICS if not metric.endswith(("_p50", "_p90", "_p99"))
    }


def test_the_fields_of_a_result():
    result = read()
    assert (result.test_id, result.start_time, result.duration, result.passed) == (TEST_ID, START, 35, True)
    assert (result.commit, result.repository) == ("11c5a0d6e", "https://github.com/FDio/vpp")
    assert (result.hosts, result.tags, result.tg_type) == (["192.0.2.1", "192.0.2.2"], ["MRR", "64B"], "trex")
    assert result.measurements == [Measurement("mrr", 10, "pps", "higher", 1, [9, 11])]
    assert result.telemetry == document()["telemetry"]
    assert read(result=ndrpdr()).histograms == [Histogram("latency_forward_50", "HISTF")]


def test_the_real_files(shared):
    root = shared / "data" / "csit-results"
    (path,) = (root / "1.5.1").iterdir()
    (result,) = read_records(path.read_bytes(), Origin(path.name, ""))
    rate = json.loads(gzip.decompress(path.read_bytes()))["result"]["receive_rate"]["rate"]
    assert result.measurements[0] == Measurement("mrr", rate["avg"], "pps", "higher", rate["stdev"], rate["values"])
    assert (result.dimensions.dut, result.commit, result.damage) == ("frouter", "1fb7ae344", [])

    span, rates, search = (
        record
        for path in sorted((root / "1.0.0").rglob("*.json"), key=lambda path: (len(path.parts), path))
        for record in read_records(path.read_bytes(), Origin(path.relative_to(root / "1.0.0").as_posix(), "2n-clx"))
    )
    assert span.duration == 2380.1300840377808
    assert values(rates) == {"mrr": 36417741.37272204}
    assert (
        rates.test_id == "tests.dpdk.perf.2n1l-25ge2p1xxv710-ethip4-ip4base-l3fwd-mrr.64b-1c-ethip4-ip4base-l3fwd-mrr"
    )
    assert values(search)["latency_forward_0_avg"] == 59e-6
    assert (len(search.measurements), len(search.histograms), search.commit, search.damage) == (32, 8, None, [])


@pytest.mark.parametrize("version", ["1.0.0", "1.0.1", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0", "1.5.1", "1.10.0"])
def test_every_version(version):
    assert values(read(version=version, future={"field": 1})) == {"mrr": 10}


@pytest.mark.parametrize("ending", [".info.json", ".info.json.gz", ".output.info.json.gz"])
def test_the_first_version_takes_its_id_from_the_path(ending):
    origin = Origin(TEST_ID.replace(".", "/") + ending, "3n-icx")
    (result,) = read_records(encode(version="1.0.0", without=["test_id"]), origin)
    assert result.test_id == TEST_ID
    assert read_records(result.source.encode(), Origin("", "3n-icx"))[0].test_id == TEST_ID


@pytest.mark.parametrize("result", [{"type": "mrr", "moved": {}}, {"type": "burst"}])
def test_a_newer_version_says_what_it_did_not_understand(result):
    newer = read(version="1.6.0", result=result)
    assert (newer.passed, newer.measurements, len(newer.damage)) == (True, [], 1)


@pytest.mark.parametrize(
    ("path", "spans"),
    [
        ("tests/suite.info.json", 1),
        ("tests/suite.info.json.gz", 1),
        ("tests/suite.output.info.json.gz", 1),
        ("tests/vpp/perf/suite.info.json.gz", 0),
        ("tests/setup.info.json.gz", 0),
        ("tests/vpp/teardown.output.info.json.gz", 0),
        ("suite.info.json", 0),
    ],
)
def test_suite_files(path, spans):
    suite = {"version": "1.5.1", "start_time": START.isoformat(), "duration": 7.5, "hosts": "None"}
    assert read_records(json.dumps(suite).encode(), Origin(path, "")) == [RunSpan(START, 7.5)] * spans


@pytest.mark.parametrize("numbers", [mrr(avg=0.0), ndrpdr(), mrr(avg="broken"), None])
def test_a_failed_test_keeps_its_message_and_no_numbers(numbers):
    result = read(passed=False, message="No traffic\nforwarded", result=numbers)
    assert (result.message, result.measurements, result.histograms) == ("No traffic\nforwarded", [], [])
    assert "hdrh" not in result.source


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": "0.4.0"}, "is a draft"),
        ({"version": "2.0.0"}, "'2.0.0' is not known"),
        ({"version": "latest"}, "not a CSIT model version"),
        ({"version": 1.5}, "version should be a string but is a number"),
        ({"without": ["test_id"]}, "test_id should be a string but is missing"),
        ({"test_id": " "}, "test_id is empty"),
        ({"test_id": "x" * 1025}, "limit of 1024"),
        ({"passed": "false"}, "passed should be a boolean but is a string"),
        ({"start_time": "yesterday"}, "start_time: 'yesterday' is not"),
        ({"start_time": "1969-12-31T23:59:59Z"}, "before 1970"),
        ({"result": []}, "result should be an object but is a list"),
        ({"result": {"type": "mrr"}}, "result.receive_rate should be an object but is missing"),
        ({"result": mrr(avg="10")}, "result.receive_rate.rate.avg should be a number but is a string"),
        ({"result": mrr(avg=True)}, "avg should be a number but is a boolean"),
        ({"result": mrr(unit=None)}, "unit should be a string"),
    ],
)
def test_refusals_name_their_cause(changes, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read(**changes)


@pytest.mark.parametrize("rate", [mrr(avg=math.nan), mrr(avg=-math.inf), mrr(avg=10**400), mrr(avg=1e308, unit="Mpps")])
def test_values_that_are_not_finite_are_left_out(rate):
    result = read(result=rate)
    assert (result.measurements, result.damage) == ([], ["mrr is not finite"])


@pytest.mark.parametrize(
    ("trials", "kept", "notes"),
    [(None, None, 0), ([], None, 0), ([10], [10], 0), ([-5, 9, None, math.nan], [9], 1), ("many", None, 1)],
)
def test_odd_trials_do_not_cost_the_mean(trials, kept, notes):
    result = read(result=mrr(values=trials, stdev=math.nan))
    assert result.measurements == [Measurement("mrr", 10, "pps", "higher", None, kept)]
    assert len(result.damage) == notes


@pytest.mark.parametrize(
    "numbers",
    [
        ndrpdr(min=-1, avg=-1, max=-1, hdrh=""),
        ndrpdr(min=None, avg=None, max=None, hdrh=None),
        ndrpdr() | {"latency_forward": None},
    ],
)
def test_missing_latency_is_not_damage(numbers):
    result = read(result=numbers)
    assert set(values(result)) == {metric for metric in EXPECTED["ndrpdr"] if "latency" not in metric}
    assert (result.histograms, result.damage) == ([], [])


@pytest.mark.parametrize(
    ("changes", "part"),
    [
        ({"telemetry": {"a": 1}}, "telemetry"),
        ({"telemetry": [1]}, "telemetry"),
        ({"result": ndrpdr(hdrh=7)}, "hdrh"),
        ({"result": ndrpdr() | {"latency_reverse": "none"}}, "latency_reverse"),
        ({"hosts": "None"}, "hosts"),
        ({"duration": -1}, "duration"),
        ({"dut_version": 26.1}, "dut_version"),
    ],
)
def test_a_damaged_part_costs_only_itself(changes, part):
    result = read(**{"result": ndrpdr()} | changes)
    assert set(values(result)) == set(EXPECTED["ndrpdr"])
    (note,) = result.damage
    assert part in note


def test_older_files_lack_fields():
    result = read(without=["hosts", "tg_type", "tg_version", "telemetry"], dut_type="VPP")
    assert (result.hosts, result.tg_type, result.commit, result.damage) == ([], None, "11c5a0d6e", [])


@pytest.mark.parametrize(("dut_type", "dut_version"), [("none", ""), ("trex", "v3.06")])
def test_trex_is_one_dut_under_both_names(dut_type, dut_version):
    test_id = "tests.trex.perf.ip4.1n1l-100ge2p1e810cq-ethip4-ip4base-tg-mrr.64b--ethip4-ip4base-tg-mrr"
    result = read(test_id=test_id, dut_type=dut_type, dut_version=dut_version)
    assert (result.dimensions.dut, result.dimensions.cores, result.repository) == ("trex", None, None)
