"""JMH's `-rf json`."""

import math
from datetime import datetime

from msgspec import field

from benchlake.etl.formats.building import known_facts, measure, new_result, with_parameters
from benchlake.etl.formats.name_parts import jmh_parts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.models.metric_directions import unit_direction, usual_direction
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.records import Better, Origin, Record, Result

JmhNumber = float | str | None
"""JMH writes what is not finite as text, such as "NaN" or "+INF"."""
# Its profilers report some costs as rates, such as allocation in MB/sec and class loading in classes/sec.
_PROFILED_COSTS = ("gc.", "class.")
# JMH counts in a Java long.
_MAX_COUNT = 2**63 - 1


class JmhMetric(Shape, rename="camel"):
    score: JmhNumber
    score_unit: str
    raw_data: list[list[JmhNumber]] | None = None
    raw_data_histogram: list[list[list[tuple[JmhNumber, int]]]] | None = None
    """For each fork and iteration, the values with their counts."""


class JmhBenchmark(Shape, rename="camel"):
    benchmark: str
    mode: str
    primary_metric: JmhMetric
    threads: int = 1
    params: dict[str, str] = field(default_factory=dict)
    secondary_metrics: dict[str, JmhMetric] = field(default_factory=dict)
    vm_name: str | None = None
    vm_version: str | None = None


def recognises(document: object) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and "primaryMetric" in first


def read(document: object, origin: Origin) -> list[Record]:
    time = read_time(None, origin.time)
    return [_result(benchmark, time) for benchmark in convert_to(document, list[JmhBenchmark])]


def _result(run: JmhBenchmark, time: datetime) -> Result:
    threads = f"/threads:{run.threads}" if run.threads != 1 else ""
    test_id = f"{with_parameters(run.benchmark, run.params)}/{run.mode}{threads}"
    parts = jmh_parts(run.benchmark, run.params, run.mode, str(run.threads))
    result = new_result(test_id, time, source_of([run]), parts=parts)
    result.environment = known_facts(jvm=run.vm_name, jvm_version=run.vm_version)
    better = unit_direction(run.primary_metric.score_unit) or ("higher" if run.mode == "thrpt" else "lower")
    _measure(result, "throughput" if better == "higher" else "time", better, run.primary_metric)
    for label, metric in run.secondary_metrics.items():
        # Older versions put this dot before the names of profilers' metrics.
        name = label.lstrip("\N{MIDDLE DOT}")
        if name == "gc.alloc.rate.norm":
            _measure(result, "bytes_per_op", "lower", metric)
        else:
            _measure(result, COUNTER_PREFIX + name, _secondary_direction(name, metric.score_unit), metric)
    return result


def _secondary_direction(name: str, unit: str) -> Better:
    """Which way is better for a profiler's metric or an auxiliary counter."""
    if name.startswith(_PROFILED_COSTS):
        return "lower"
    return "higher" if unit == "insns/clk" else usual_direction(name, unit) or "lower"


def _measure(result: Result, name: str, better: Better, metric: JmhMetric) -> None:
    """Add the metric's score, with a sample for each iteration of each fork."""
    samples = [None if isinstance(each, str) else each for fork in metric.raw_data or () for each in fork]
    if metric.raw_data_histogram:
        samples = [_histogram_mean(iteration) for fork in metric.raw_data_histogram for iteration in fork]
    score = math.nan if isinstance(metric.score, str) else metric.score
    measure(result, name, metric.score_unit, better, score, samples)


def _histogram_mean(histogram: list[tuple[JmhNumber, int]]) -> float | None:
    counted = [(value, count) for value, count in histogram if isinstance(value, float) and 0 < count <= _MAX_COUNT]
    return sum(value * count for value, count in counted) / sum(count for _, count in counted) if counted else None
