"""CSIT's result types: where each keeps its numbers, and which metrics they become."""

import math
from typing import Any, NamedTuple

from benchlake.etl.formats.fields import Document, as_float, clean, essential, mismatch
from benchlake.models.csit.metrics import DIRECTIONS, LOADS
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Better, Histogram, Measurement
from benchlake.models.units import to_base


class Quantity(NamedTuple):
    """An object in `result` that has a `unit`, and numbers in that unit."""

    path: tuple[str, ...]
    metrics: dict[str, str]
    """The metric for each key that holds a number."""
    better: Better = "higher"
    essential: bool = False
    """The test exists to measure this, so a file that claims to pass without it is rejected."""


def _rate(metric: str, *path: str, key: str = "value", essential: bool = False) -> list[Quantity]:
    """A rate, and the bandwidth beside it."""
    return [
        Quantity((*path, "rate"), {key: metric}, essential=essential),
        Quantity((*path, "bandwidth"), {key: f"{metric}_bandwidth"}),
    ]


def _bounds(metric: str, field: str) -> list[Quantity]:
    """The lower bound of a search as `metric`, and the upper one as `<metric>_upper`."""
    return _rate(metric, field, "lower", essential=True) + _rate(f"{metric}_upper", field, "upper")


def _hoststack(field: str, better: Better, essential: bool = False) -> Quantity:
    return Quantity((field,), {"value": f"hoststack_{field}"}, better, essential)


LATENCIES = {
    (f"latency_{direction}", f"pdr_{load}"): f"latency_{direction}_{load}" for direction in DIRECTIONS for load in LOADS
}

RESULT_TYPES: dict[str, list[Quantity]] = {
    "mrr": _rate("mrr", "receive_rate", key="avg", essential=True),
    "ndrpdr": [
        *_bounds("ndr", "ndr"),
        *_bounds("pdr", "pdr"),
        *(
            Quantity(path, {key: f"{name}_{key}" for key in ("min", "avg", "max")}, "lower")
            for path, name in LATENCIES.items()
        ),
    ],
    "soak": _bounds("soak", "critical_rate"),
    "reconf": [
        *_rate("reconf_rate", "aggregate_rate"),
        Quantity(("loss", "time"), {"value": "reconf_loss_time"}, "lower", essential=True),
        Quantity(("loss", "packet"), {"value": "reconf_loss_packets"}, "lower"),
    ],
    "hoststack": [
        _hoststack("rate", "higher"),
        _hoststack("bandwidth", "higher", essential=True),
        _hoststack("latency", "lower"),
        _hoststack("duration", "lower"),
        _hoststack("retransmits", "lower"),
        _hoststack("completed_requests", "higher"),
        _hoststack("failed_requests", "lower"),
    ],
    "unknown": [],
}


def measure(result: Document, damage: list[str], newer: bool) -> list[Measurement]:
    """The measurements of a passed test. A `newer` model may have moved fields, so none of them is essential."""
    kind = essential(result, "type", str)
    if kind not in RESULT_TYPES:
        damage.append(f"result type {kind[:40]!r} is not known")
    measurements: list[Measurement] = []
    for quantity in RESULT_TYPES.get(kind, ()):
        faults: list[str] = []
        if (node := _find(result, quantity, faults)) is not None:
            measurements += _read_quantity(node, quantity, faults, damage)
        if faults and quantity.essential and not newer:
            raise UnreadableFileError(faults[0])
        damage += (fault for fault in faults if fault not in damage)
    return measurements


def _name(*path: str) -> str:
    """A field's name for a message, such as `result.ndr.lower`."""
    return ".".join(("result", *path))


def _find(result: Document, quantity: Quantity, faults: list[str]) -> Document | None:
    """The object at the quantity's path, or None. A wrong type, or a missing essential one, adds to `faults`."""
    node: Any = result
    for depth, key in enumerate(quantity.path, start=1):
        node = node.get(key)
        if type(node) is not dict:
            if node is not None or quantity.essential:
                faults.append(mismatch(_name(*quantity.path[:depth]), node, "an object"))
            return None
    found: Document = node
    return found


def _read_quantity(node: Document, quantity: Quantity, faults: list[str], damage: list[str]) -> list[Measurement]:
    """The measurements in a quantity's object.

    Wrong types go to `faults`, for the caller to judge. Unusable numbers go straight to `damage`.
    """
    unit = node.get("unit")
    if type(unit) is not str:
        faults.append(mismatch(_name(*quantity.path, "unit"), unit, "a string"))
        return []
    unit = clean(unit)
    measurements = []
    for key, metric in quantity.metrics.items():
        number = as_float(node.get(key))
        if number is None:
            if node.get(key) is not None or quantity.essential:
                faults.append(mismatch(_name(*quantity.path, key), node.get(key), "a number"))
            continue
        value, base_unit = to_base(number, unit)
        if not math.isfinite(value):
            damage.append(f"{metric} is not finite")
        elif value < 0 and quantity.better == "lower":
            continue  # Times and counts are never negative: this is how TRex says "not measured".
        elif "values" in node or "stdev" in node:
            stdev = _magnitude(node.get("stdev"), unit)
            trials = _trials(node.get("values"), unit, metric, damage)
            measurements.append(Measurement(metric, value, base_unit, quantity.better, stdev, trials))
        else:
            measurements.append(Measurement(metric, value, base_unit, quantity.better))
    return measurements


def _magnitude(raw: object, unit: str) -> float | None:
    """The value in its base unit, if it is a finite number and not negative."""
    number = as_float(raw)
    if number is None:
        return None
    value = to_base(number, unit)[0]
    return value if 0 <= value < math.inf else None


def _trials(values: object, unit: str, metric: str, damage: list[str]) -> list[float] | None:
    """The usable trials in their base unit, or None if there are none."""
    if type(values) is not list:
        if values is not None:
            damage.append(mismatch(f"{metric}: the trials", values, "a list"))
        return None
    # Nearly all lists need no change, and checking that is quicker than converting each value.
    are_usable = set(map(type, values)) == {float} and min(values) >= 0 and math.isfinite(sum(values))
    if are_usable and to_base(1, unit)[0] == 1:
        return values
    trials = [trial for raw in values if (trial := _magnitude(raw, unit)) is not None]
    if len(trials) < len(values):
        damage.append(f"{metric}: {len(values) - len(trials)} of {len(values)} trials are negative or not finite")
    return trials or None


def take_histograms(result: Any, damage: list[str]) -> list[Histogram]:
    """Remove the encoded histograms from a result, and return them."""
    histograms: list[Histogram] = []
    if type(result) is not dict:
        return histograms
    for (direction, load), name in LATENCIES.items():
        loads = result.get(direction)
        if type(loads) is not dict or type(loads.get(load)) is not dict:
            continue
        encoded = loads[load].pop("hdrh", None)
        if type(encoded) is not str and encoded is not None:
            damage.append(mismatch(_name(direction, load, "hdrh"), encoded, "a string"))
        elif encoded:
            histograms.append(Histogram(name, clean(encoded)))
    return histograms
