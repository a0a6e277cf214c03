"""The `result` object of each kind of test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchlake.etl.formats import csit_model
from benchlake.etl.formats.csit_model import Json, quantity
from benchlake.etl.testbed.simulator.forwarding import Forwarding
from benchlake.etl.testbed.simulator.lab import Case
from benchlake.etl.testbed.simulator.latencies import dense_latency, sparse_latency
from benchlake.etl.testbed.simulator.telemetry import FULL_VECTOR

TRIALS = 10  # as in CSIT's MRR tests
TRIAL_NOISE = 0.003
# How many full vectors a packet typically waits for, by the load as a percentage of PDR.
QUEUEING = {"pdr_0": 0.0, "pdr_10": 0.25, "pdr_50": 1.0, "pdr_90": 3.2}
IDLE_WAIT_MICROSECONDS = 2
HTTP_CLIENTS = 200
HTTP_HEADER_BYTES = 240


@dataclass(frozen=True)
class SimulatedResult:
    """What a test that passes reports, and how long it takes."""

    result: Json
    seconds: float
    generator: str = "trex"
    loads: dict[str, float] = field(default_factory=dict)  # the rates at which telemetry is captured


def _trials(forwarding: Forwarding, random: Random) -> list[float]:
    rate = forwarding.rate
    return [round(min(rate * random.gauss(1, TRIAL_NOISE), forwarding.limit), 1) for _ in range(TRIALS)]


def _mrr(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    return SimulatedResult(
        csit_model.mrr(_trials(forwarding, random), case.wire_bits), 170, loads={"mrr": forwarding.rate}
    )


def _gso(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    received = {"rate": csit_model.sample(_trials(forwarding, random), case.frame_bytes * 8, "bps")}
    return SimulatedResult({"type": "mrr", "receive_rate": received}, 120, "iperf", {"mrr": forwarding.rate})


def _ndrpdr(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    pdr = forwarding.rate * random.gauss(0.975, 0.002)
    ndr = pdr * min(random.gauss(0.965, 0.005), 0.995)
    result = csit_model.ndrpdr(ndr, pdr, case.wire_bits)
    return SimulatedResult(result, 420, loads={"pdr": pdr, "ndr": ndr})


def _latencies(forwarding: Forwarding, random: Random, *, dense: bool) -> Json:
    """Return the latency of both directions at each load."""
    measure = dense_latency if dense else sparse_latency
    vector_microseconds = FULL_VECTOR * forwarding.clocks / forwarding.hertz * 1e6
    waits = {load: IDLE_WAIT_MICROSECONDS + vector_microseconds * vectors for load, vectors in QUEUEING.items()}
    return {
        direction: {load: measure(wait, random) for load, wait in waits.items()}
        for direction in ("latency_forward", "latency_reverse")
    }


def _soak(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    rate = forwarding.rate * random.gauss(0.92, 0.004)
    return SimulatedResult(csit_model.soak(rate * 0.997, rate * 1.003, case.wire_bits), 1900, loads={"plr": rate})


def _reconf(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    rate = forwarding.rate * 0.94
    lost = round(rate * random.gauss(0.012, 0.0008))
    return SimulatedResult(csit_model.reconf(rate, lost, case.wire_bits), 330)


def _stream_result(case: Case, forwarding: Forwarding, efficiency: float) -> Json:
    """Return a host stack result in which `efficiency` of the forwarded bytes are payload."""
    bandwidth = forwarding.rate * case.frame_bytes * 8 * efficiency
    return {"type": "hoststack", "bandwidth": quantity(bandwidth, "bps"), "duration": quantity(20.0, "s")}


def _iperf3(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    retransmits = quantity(random.randrange(40), "packets")
    return SimulatedResult(_stream_result(case, forwarding, 0.82) | {"retransmits": retransmits}, 110, "iperf")


def _vperf(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    return SimulatedResult(_stream_result(case, forwarding, 0.95), 110, "vpp")


def _nginx(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    packets_per_request = {"cps": 42, "rps": 15}[case.suite.suffix]
    rate = forwarding.rate / packets_per_request
    result = {
        "type": "hoststack",
        "rate": quantity(rate, case.suite.suffix),
        "bandwidth": quantity(rate * (case.frame_bytes + HTTP_HEADER_BYTES) * 8, "bps"),
        "latency": quantity(HTTP_CLIENTS / rate * 1000, "ms"),
        "completed_requests": quantity(1_000_000, "requests"),
        "failed_requests": quantity(0, "requests"),
    }
    return SimulatedResult(result, 130, "ab")


def _device(case: Case, forwarding: Forwarding, random: Random) -> SimulatedResult:
    return SimulatedResult({"type": "unknown"}, 25, "scapy")


RESULTS: dict[str, Callable[[Case, Forwarding, Random], SimulatedResult]] = {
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


def simulate_result(case: Case, forwarding: Forwarding, random: Random, *, dense_histograms: bool) -> SimulatedResult:
    """Return what the test reports if it passes."""
    outcome = RESULTS[case.suite.result or case.suite.suffix](case, forwarding, random)
    # CSIT measures latency only in searches with one frame size.
    if case.test_type == "ndrpdr" and case.frame != "imix":
        outcome.result.update(_latencies(forwarding, random, dense=dense_histograms))
    return outcome
