"""The parts of CSIT's current result model, for the agent and the simulated lab to write.

Rates are in packets per second. `wire_bits` is what one packet takes on the wire; without it there is no bandwidth.
"""

import math
from datetime import datetime
from typing import Any

Json = dict[str, Any]
MODEL_VERSION = "1.5.1"


def header(start: datetime, end: datetime) -> Json:
    """The fields that every file has."""
    return {
        "version": MODEL_VERSION,
        "start_time": f"{start:%Y-%m-%dT%H:%M:%S.%fZ}",
        "end_time": f"{end:%Y-%m-%dT%H:%M:%S.%fZ}",
        "duration": (end - start).total_seconds(),
    }


def suite_document(name: str, documentation: str, start: datetime, end: datetime, hosts: list[str] | str) -> Json:
    """The file of a suite. That of the top suite gives a run its start and duration."""
    return header(start, end) | {
        "suite_name": name,
        "suite_documentation": documentation,
        "hosts": hosts,
        "setup_telemetry": [],
        "teardown_telemetry": [],
    }


def quantity(value: float, unit: str) -> Json:
    return {"value": value, "unit": unit}


def sample(trials: list[float], factor: float, unit: str) -> Json:
    """The trials times `factor`, with their mean and population deviation."""
    values = [trial * factor for trial in trials]
    mean = math.fsum(values) / len(values)
    stdev = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / len(values))
    return {"values": values, "avg": mean, "stdev": stdev, "unit": unit}


def mrr(trials: list[float], wire_bits: float | None) -> Json:
    """The result of a test of the maximum receive rate."""
    bandwidth = {"bandwidth": sample(trials, wire_bits, "bps")} if wire_bits else {}
    return {"type": "mrr", "receive_rate": {"rate": sample(trials, 1, "pps"), **bandwidth}}


def ndrpdr(ndr: float, pdr: float, wire_bits: float | None) -> Json:
    """The result of a search for the rates with no drops and with partial drops."""
    return {"type": "ndrpdr", "ndr": {"lower": _bound(ndr, wire_bits)}, "pdr": {"lower": _bound(pdr, wire_bits)}}


def latency(least: float, mean: float, most: float, histogram: str) -> Json:
    """The latency at one load, in microseconds, with its encoded HdrHistogram."""
    return {"min": round(least), "avg": round(mean), "max": round(most), "hdrh": histogram, "unit": "us"}


def soak(lower: float, upper: float, wire_bits: float | None) -> Json:
    """The result of a soak test: the bounds of the critical rate."""
    return {"type": "soak", "critical_rate": {"lower": _bound(lower, wire_bits), "upper": _bound(upper, wire_bits)}}


def reconf(rate: float, lost: int, wire_bits: float | None) -> Json:
    """The result of a test that lost this many packets while it was reconfigured."""
    loss = {"packet": quantity(lost, "packets"), "time": quantity(lost / rate, "s")}
    return {"type": "reconf", "aggregate_rate": _bound(rate, wire_bits), "loss": loss}


def _bound(rate: float, wire_bits: float | None) -> Json:
    return {"rate": quantity(rate, "pps")} | ({"bandwidth": quantity(rate * wire_bits, "bps")} if wire_bits else {})
