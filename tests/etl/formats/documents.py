"""Made-up CSIT documents of every result type."""

import copy
import json

from benchlake.etl.formats import read_records
from benchlake.models.records import Origin

TEST_ID = "tests.vpp.perf.ip4.100ge2p1e810cq-ethip4-ip4base-mrr.64b-1c-ethip4-ip4base-mrr"
ORIGIN = Origin(TEST_ID.replace(".", "/") + ".info.json.gz", "3n-icx")


def quantity(value, unit):
    return {"value": value, "unit": unit}


def bound(rate):
    return {"rate": quantity(rate, "pps"), "bandwidth": quantity(rate * 672, "bps")}


def mrr(**changes):
    rate = {"values": [9.0, 11.0], "avg": 10.0, "stdev": 1.0, "unit": "pps"}
    return {"type": "mrr", "receive_rate": {"rate": rate | changes}}


def ndrpdr(**changes):
    latency = {"min": 9, "avg": 59, "max": 110, "hdrh": "HISTF", "unit": "us"} | changes
    bounds = {"ndr": {"lower": bound(1)}, "pdr": {"lower": bound(2), "upper": bound(3)}}
    return {"type": "ndrpdr", **bounds, "latency_forward": {"pdr_50": latency}}


RESULTS = {
    "mrr": mrr(),
    "gso": mrr(unit="bps"),
    "ndrpdr": ndrpdr(),
    "soak": {"type": "soak", "critical_rate": {"lower": bound(-1), "upper": bound(2)}},
    "reconf": {
        "type": "reconf",
        "aggregate_rate": bound(1),
        "loss": {"packet": quantity(5, "packets"), "time": quantity(0.5, "s")},
    },
    "iperf3": {
        "type": "hoststack",
        "bandwidth": quantity(8, "bps"),
        "duration": quantity(20, "s"),
        "retransmits": quantity(0, "packets"),
    },
    "vpp_echo": {"type": "hoststack", "bandwidth": quantity(8, "bps"), "duration": quantity(20, "s")},
    "nginx": {
        "type": "hoststack",
        "bandwidth": quantity(8, "bps"),
        "rate": quantity(7, "rps"),
        "latency": quantity(1.5, "ms"),
        "completed_requests": quantity(40, "requests"),
        "failed_requests": quantity(2, "requests"),
    },
    "device": {"type": "unknown"},
}


def document(without=(), **changes):
    fields = {
        "version": "1.5.1",
        "start_time": "2026-03-26T22:41:07.123456Z",
        "duration": 35.0,
        "test_id": TEST_ID,
        "tags": ["MRR", "64B"],
        "dut_type": "vpp",
        "dut_version": "26.10-rc0~309-g11c5a0d6e",
        "tg_type": "trex",
        "tg_version": "v3.06",
        "hosts": ["192.0.2.1", "192.0.2.2"],
        "passed": True,
        "message": "",
        "result": mrr(),
        "telemetry": ["eNblock", "plain{line='1'} 1.0 1"],
    }
    return copy.deepcopy({name: value for name, value in (fields | changes).items() if name not in without})


def encode(**changes):
    return json.dumps(document(**changes)).encode()


def read(**changes):
    (result,) = read_records(encode(**changes), ORIGIN)
    return result
