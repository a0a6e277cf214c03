"""The `result` object of each kind of test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from hdrh.histogram import HdrHistogram

from etl.simulator.forwarding import Forwarding
from etl.simulator.lab import Case

Json = dict[str, Any]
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


def _quantity(value: float, unit: str) -> Json:
    return {"value": value, "unit": unit}


def _bound(rate: float, case: Case) -> Json:
    return {"rate": _quantity(rate, "pps"), "bandwidth": _quantity(rate * case.wire_bits, "bps")}


def _trials(forwarding: Forwarding, random: Random) -> list[float]:
    rate = forwarding.rate
    return [round(min(rate * random.gauss(1, 0.003), forwarding.limit), 1) for _ in range(TRIALS)]


def _sample(trials: list[float], factor: float, unit: str) -> Json:
    values = [trial * factor for trial in trials]
    mean = math.fsum(values) / len(values)
    stdev = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / len(values))
    return {"values": values, "avg": mean, "stdev": stdev, "unit": unit}


def _mrr(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    trials = _trials(forwarding, random)
    received = {"rate": _sample(trials, 1, "pps"), "bandwidth": _sample(trials, case.wire_bits, "bps")}
    return Outcome({"type": "mrr", "receive_rate": received}, 170, loads={"mrr": forwarding.rate})


def _gso(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    received = {"rate": _sample(_trials(forwarding, random), case.frame_bytes * 8, "bps")}
    return Outcome({"type": "mrr", "receive_rate": received}, 120, "iperf", {"mrr": forwarding.rate})


def _ndrpdr(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    pdr = forwarding.rate * random.gauss(0.975, 0.002)
    ndr = pdr * min(random.gauss(0.965, 0.005), 0.995)
    result: Json = {"type": "ndrpdr", "ndr": {"lower": _bound(ndr, case)}, "pdr": {"lower": _bound(pdr, case)}}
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
    return {"min": min(probes)[0], "avg": round(mean), "max": max(probes)[0], "hdrh": blob, "unit": "us"}


def _soak(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    rate = forwarding.rate * random.gauss(0.92, 0.004)
    bounds = {"lower": _bound(rate * 0.997, case), "upper": _bound(rate * 1.003, case)}
    return Outcome({"type": "soak", "critical_rate": bounds}, 1900, loads={"plr": rate})


def _reconf(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    rate = forwarding.rate * 0.94
    lost = round(rate * random.gauss(0.012, 0.0008))
    loss = {"packet": _quantity(lost, "packets"), "time": _quantity(lost / rate, "s")}
    return Outcome({"type": "reconf", "aggregate_rate": _bound(rate, case), "loss": loss}, 330)


def _stream(case: Case, forwarding: Forwarding, efficiency: float) -> Json:
    bandwidth = forwarding.rate * case.frame_bytes * 8 * efficiency
    return {"type": "hoststack", "bandwidth": _quantity(bandwidth, "bps"), "duration": _quantity(20.0, "s")}


def _iperf3(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    retransmits = _quantity(random.randrange(40), "packets")
    return Outcome(_stream(case, forwarding, 0.82) | {"retransmits": retransmits}, 110, "iperf")


def _vperf(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    return Outcome(_stream(case, forwarding, 0.95), 110, "vpp")


def _nginx(case: Case, forwarding: Forwarding, random: Random) -> Outcome:
    packets_per_request = {"cps": 42, "rps": 15}[case.suite.suffix]
    rate = forwarding.rate / packets_per_request
    result = {
        "type": "hoststack",
        "rate": _quantity(rate, case.suite.suffix),
        "bandwidth": _quantity(rate * (case.frame_bytes + 240) * 8, "bps"),
        "latency": _quantity(200 / rate * 1000, "ms"),  # 200 clients at a time
        "completed_requests": _quantity(1_000_000, "requests"),
        "failed_requests": _quantity(0, "requests"),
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
