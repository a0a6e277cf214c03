"""The `result` object of each kind of test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from hdrh.histogram import HdrHistogram

from benchlake.etl.formats import csit_model
from benchlake.etl.formats.csit_model import Json, quantity
from benchlake.etl.testbed.simulator.forwarding import Forwarding
from benchlake.etl.testbed.simulator.lab import Case

TRIALS = 10
QUEUEING = {"pdr_0": 0.0, "pdr_10": 0.25, "pdr_50": 1.0, "pdr_90": 3.2}
# How many of a trial's 45,000 probes wait how many times as long as the typical one.
PROBES = {0.3: 900, 0.55: 5200, 0.8: 11_000, 1: 12_400, 1.25: 9100, 1.6: 4300, 2.1: 1560, 3: 470, 5: 60, 9: 9, 16: 1}


@dataclass(frozen=True)
class Outcome:
    result: Json
    seconds: float
    generator: str = "trex"
    loads: dict[str, float] = field(default_factory=dict)  # the rates at which telemetry is captured


def _trials(forwarding: Forwarding, random: Random) -> list[float]:
    rate = forwarding.rate
    return [round(min(rate * random.gauss(1, 0.003), forwarding.limit), 1) for _ in range(TRIALS)]


def _mrr(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    return Outcome(csit_model.mrr(_trials(forwarding, random), case.wire_bits), 170, loads={"mrr": forwarding.rate})


def _gso(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    received = {"rate": csit_model.sample(_trials(forwarding, random), case.frame_bytes * 8, "bps")}
    return Outcome({"type": "mrr", "receive_rate": received}, 120, "iperf", {"mrr": forwarding.rate})


def _ndrpdr(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    pdr = forwarding.rate * random.gauss(0.975, 0.002)
    ndr = pdr * min(random.gauss(0.965, 0.005), 0.995)
    result = csit_model.ndrpdr(ndr, pdr, case.wire_bits)
    if case.frame != "imix":
        batch = 256 * forwarding.clocks / forwarding.hertz * 1e6  # microseconds for a full vector
        for direction in ("latency_forward", "latency_reverse"):
            result[direction] = {load: _latency(2 + batch * queueing, random) for load, queueing in QUEUEING.items()}
    return Outcome(result, 420, loads={"pdr": pdr, "ndr": ndr})


def _latency(wait: float, random: Random) -> Json:
    wait *= random.gauss(1, 0.015)
    probes = [
        (round(6 + wait * factor * random.gauss(1, 0.01 * factor)), round(count * random.uniform(0.93, 1.07)))
        for factor, count in PROBES.items()
    ]
    histogram = HdrHistogram(1, 10_000_000, 3)
    for latency, count in probes:
        histogram.record_value(latency, count)
    mean = sum(latency * count for latency, count in probes) / histogram.get_total_count()
    blob = histogram.encode().decode()
    return csit_model.latency(min(probes)[0], mean, max(probes)[0], blob)


def _soak(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    rate = forwarding.rate * random.gauss(0.92, 0.004)
    return Outcome(csit_model.soak(rate * 0.997, rate * 1.003, case.wire_bits), 1900, loads={"plr": rate})


def _reconf(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    rate = forwarding.rate * 0.94
    lost = round(rate * random.gauss(0.012, 0.0008))
    return Outcome(csit_model.reconf(rate, lost, case.wire_bits), 330)


def _stream(case: Case, forwarding: Forwarding, efficiency: float) -> Json:
    bandwidth = forwarding.rate * case.frame_bytes * 8 * efficiency
    return {"type": "hoststack", "bandwidth": quantity(bandwidth, "bps"), "duration": quantity(20.0, "s")}


def _iperf3(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    retransmits = quantity(random.randrange(40), "packets")
    return Outcome(_stream(case, forwarding, 0.82) | {"retransmits": retransmits}, 110, "iperf")


def _vperf(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    return Outcome(_stream(case, forwarding, 0.95), 110, "vpp")


def _nginx(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    packets_per_request = {"cps": 42, "rps": 15}[case.suite.suffix]
    rate = forwarding.rate / packets_per_request
    result = {
        "type": "hoststack",
        "rate": quantity(rate, case.suite.suffix),
        "bandwidth": quantity(rate * (case.frame_bytes + 240) * 8, "bps"),
        "latency": quantity(200 / rate * 1000, "ms"),  # 200 clients at a time
        "completed_requests": quantity(1_000_000, "requests"),
        "failed_requests": quantity(0, "requests"),
    }
    return Outcome(result, 130, "ab")


def _device(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    return Outcome({"type": "unknown"}, 25, "scapy")


RESULTS: dict[str, Callable[[Case, Forwarding, Random], Outcome]] = {
    "mrr": _mrr,
    "gso": _gso,
    "ndrpdr": _ndrpdr,
    "soak": _soak,
    "reconf": _reconf,
    "iperf3": _iperf3,
    "vperf": _vperf,
    "nginx": _nginx,
    "scapy": _device,
}
