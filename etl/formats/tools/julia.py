"""What `BenchmarkTools.save` writes in Julia."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import field

from benchlake.etl.formats import expansion
from benchlake.etl.formats.building import known_facts, measure, new_result
from benchlake.etl.formats.criterion_names import criterion_parts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.etl.formats.tools.samples import spread_evenly
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record, Result

Tagged = tuple[str, Any]
"""Each value is saved as the name of its type and its fields."""

_GROUP = "BenchmarkGroup"
_TRIAL = "Trial"
_UNNAMED = "benchmark"


class JuliaVersions(Shape, rename="pascal"):
    julia: str
    benchmark_tools: Any


class JuliaGroup(Shape):
    data: dict[str, Tagged]


class JuliaTrial(Shape):
    """A `Trial` has `times`, and a `TrialEstimate` such as its median has one `time`. Both are nanoseconds."""

    time: float | None = None
    times: list[float] = field(default_factory=list)
    memory: float | None = None
    allocs: float | None = None


def recognises(document: object) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and "Julia" in first and "BenchmarkTools" in first


def read(document: object, origin: Origin) -> list[Record]:
    versions, saved = convert_to(document, tuple[JuliaVersions, list[Tagged]])
    versions.benchmark_tools = None
    time = read_time(None, origin.time)
    found = [trial for value in saved for trial in _trials_in(value, "")]
    ids = distinct_ids([name for name, _ in found])
    return [_result(test_id, trial, versions, time) for test_id, (_, trial) in zip(ids, found, strict=True)]


def _trials_in(value: Tagged, path: str) -> Iterator[tuple[str, JuliaTrial]]:
    """Each trial within the value, under the keys that lead to it."""
    kind, fields = value
    expansion.count(len(path))
    if kind == _GROUP:
        for key, child in convert_to(fields, JuliaGroup).data.items():
            yield from _trials_in(child, f"{path}/{key}" if path else key)
    elif kind in (_TRIAL, "TrialEstimate"):
        yield path or _UNNAMED, convert_to(fields, JuliaTrial)
    else:
        raise UnreadableFileError(f"it holds a {kind[:40]!a}, not results; save what `run` returns, or its median")


def _result(test_id: str, trial: JuliaTrial, versions: JuliaVersions, time: datetime) -> Result:
    # The stored source keeps only some of the samples, and so needs the mean of them all.
    if trial.time is None and trial.times:
        trial.time = sum(trial.times) / len(trial.times)
    trial.times = spread_evenly(trial.times)
    source = source_of([versions, [(_GROUP, JuliaGroup({test_id: (_TRIAL, trial)}))]])
    result = new_result(test_id, time, source, parts=criterion_parts(test_id))
    result.environment = known_facts(julia=versions.julia)
    measure(result, "time", "ns", "lower", trial.time, trial.times)
    if trial.memory is not None and trial.allocs is not None:
        measure(result, "bytes_per_op", "B", "lower", trial.memory)
        measure(result, "allocs_per_op", "allocs", "lower", trial.allocs)
    return result
