"""The Bencher Metric Format: {"benchmark": {"measure": {"value": 88.0}}}."""

import re

from benchlake.etl.formats.building import measure, new_result
from benchlake.etl.formats.criterion_names import criterion_parts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.records import Better, Origin, Record

_KEYS = frozenset(("value", "lower_value", "upper_value"))
# The file has no units. These measures are built into Bencher, with theirs.
_BUILT_IN: dict[str, tuple[str, str, Better]] = {
    "latency": ("time", "ns", "lower"),
    "throughput": ("throughput", "ops/s", "higher"),
    "build_time": ("build_time", "s", "lower"),
    "file_size": ("file_size", "B", "lower"),
    "allocated": ("bytes_per_op", "B", "lower"),
    "instructions": ("instructions", "instructions", "lower"),
    "estimated_cycles": ("estimated_cycles", "cycles", "lower"),
}
# Bencher's counts of where a cache found its data. More of them is more work, though `hits` sounds good.
_CACHE_COUNT = re.compile(r"(?:l1|l2|ll|ram)_(?:hits|accesses)")
_BETWEEN_WORDS = re.compile(r"[\s-]+")


class BencherMetric(Shape):
    """The bounds beside the value mean what their writer chose, so they are not read."""

    value: float | None


def recognises(document: object) -> bool:
    """True if the first benchmark has measures, and they have a value and no key that the format lacks."""
    measures = next(iter(document.values()), None) if isinstance(document, dict) else None
    if not isinstance(measures, dict) or not measures:
        return False
    return all(isinstance(each, dict) and "value" in each and each.keys() <= _KEYS for each in measures.values())


def read(document: object, origin: Origin) -> list[Record]:
    time = read_time(None, origin.time)
    results: list[Record] = []
    for name, measures in convert_to(document, dict[str, dict[str, BencherMetric]]).items():
        if not measures:
            continue
        result = new_result(name, time, source_of({name: measures}), parts=criterion_parts(name))
        taken = set()
        for label in sorted(measures, key=_importance):
            metric, unit, better = _metric(label)
            # Two measures may come to one name, as `latency` and `time` do.
            metric = COUNTER_PREFIX + label if metric in taken else metric
            taken.add(metric)
            measure(result, metric, unit, better, measures[label].value)
        results.append(result)
    return results


def _importance(label: str) -> tuple[bool, bool, bool, str]:
    """A sort key that makes the same measure the main one, in whatever order the file has them."""
    metric, unit, _ = _metric(label)
    return metric.startswith(COUNTER_PREFIX), not unit, metric not in ("time", "throughput"), label.lower()


def _metric(label: str) -> tuple[str, str, Better]:
    """The metric, unit and direction for a measure's name or slug. It is a counter unless its name has a direction."""
    name = _BETWEEN_WORDS.sub("_", label.strip().lower())
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    better = None if _CACHE_COUNT.fullmatch(name) else usual_direction(name, "")
    return (name, "", better) if better else (COUNTER_PREFIX + name, "", "lower")
