"""BenchmarkDotNet's JSON exporters, full and brief."""

import math
import re
from datetime import datetime
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from benchlake.etl.formats.building import known_facts, measure, new_result
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.parameters import NAMESAKE_NUMBER
from benchlake.models.records import Origin, Record, Result

DotnetNumber = float | str | None
"""What is not finite is written as text."""
Count = Annotated[float, Meta(ge=0)]

# A value may have an `&` of its own.
_BETWEEN_PARAMETERS = re.compile(r"&(?=\w++=)")
# A job without a name gets one like `Job-NFPNDJ`, which can differ from run to run. Its settings follow.
_UNNAMED_JOB = re.compile(r"Job-[A-Z]{6}\((.*)\)")
# The tool's own tables count garbage collections for so many operations.
_OPERATIONS_PER_COUNT = 1000


class DotnetHost(Shape, rename="pascal"):
    processor_name: object = None
    """Text, but an object that holds the text in some versions of 2017."""
    logical_core_count: int | None = None
    os_version: str | None = None
    architecture: str | None = None
    runtime_version: str | None = None


class DotnetStatistics(Shape, rename="pascal"):
    """Nanoseconds for each operation."""

    mean: DotnetNumber
    standard_deviation: DotnetNumber = None
    original_values: list[float | None] = field(default_factory=list)


class DotnetMemory(Shape, rename="pascal"):
    bytes_allocated_per_operation: float | None = None
    total_operations: Count = 0
    gen0_collections: Count = 0
    gen1_collections: Count = 0
    gen2_collections: Count = 0


class DotnetBenchmark(Shape, rename="pascal"):
    method: str
    statistics: DotnetStatistics | None = None
    namespace: str | None = None
    type: str | None = None
    full_name: str | None = None
    method_title: str = ""
    display_info: str = ""
    """Such as `Sorts.Quick: ShortRun(IterationCount=3) [N=100]`. Only this names the job."""
    parameters: str = ""
    memory: DotnetMemory | None = None


class DotnetDocument(Shape, rename="pascal"):
    host_environment_info: DotnetHost
    benchmarks: list[DotnetBenchmark]


def recognises(document: object) -> bool:
    return isinstance(document, dict) and "Benchmarks" in document and "HostEnvironmentInfo" in document


def read(document: object, origin: Origin) -> list[Record]:
    file = convert_to(document, DotnetDocument)
    time = read_time(None, origin.time)
    names = [_name(each) for each in file.benchmarks]
    with_jobs = [f"{name}/{_job(each)}" for name, each in zip(names, file.benchmarks, strict=True)]
    ids = distinct_ids(names, with_jobs)
    return [_result(test_id, each, file, time) for test_id, each in zip(ids, file.benchmarks, strict=True)]


def _suite(benchmark: DotnetBenchmark) -> str:
    return ".".join(filter(None, (benchmark.namespace, benchmark.type)))


def _parameters(benchmark: DotnetBenchmark) -> dict[str, str]:
    """Those of `N=100&Codec=lz4`."""
    pairs = (pair.partition("=") for pair in _BETWEEN_PARAMETERS.split(benchmark.parameters))
    return {name: value for name, equals, value in pairs if name and equals}


def _name(benchmark: DotnetBenchmark) -> str:
    """The full name, which files before version 0.11 lack."""
    if benchmark.full_name:
        return benchmark.full_name
    arguments = ", ".join(f"{name}: {value}" for name, value in _parameters(benchmark).items())
    method = f"{_suite(benchmark)}.{benchmark.method}".lstrip(".")
    return f"{method}({arguments})" if arguments else method


def _job(benchmark: DotnetBenchmark) -> str:
    """The job's name, such as `.NET 8.0`, or its settings if it has none."""
    job = benchmark.display_info.partition(f"{benchmark.method_title}: ")[2].partition(" [")[0]
    unnamed = _UNNAMED_JOB.fullmatch(job)
    return unnamed[1] if unnamed else job.partition("(")[0]


def _result(test_id: str, benchmark: DotnetBenchmark, file: DotnetDocument, time: datetime) -> Result:
    parameters = _parameters(benchmark)
    if (job := _job(benchmark)) and NAMESAKE_NUMBER.sub("", test_id).endswith(f"/{job}"):
        parameters.setdefault("job", job)
    source = source_of(replace(file, benchmarks=[replace(benchmark, full_name=test_id)]))
    statistics = benchmark.statistics
    failure = None if statistics else "It has no statistics; BenchmarkDotNet's log has the cause"
    result = new_result(test_id, time, source, failure, NameParts(parameters, _suite(benchmark) or None))
    host = file.host_environment_info
    result.environment = known_facts(
        cpu=host.processor_name if isinstance(host.processor_name, str) else None,
        cores=host.logical_core_count,
        os=host.os_version,
        architecture=host.architecture,
        dotnet=host.runtime_version,
    )
    if statistics:
        mean = statistics.mean if isinstance(statistics.mean, float) else math.nan
        samples = statistics.original_values
        stdev = statistics.standard_deviation
        # The tool writes a deviation of 0 for a single value.
        if not isinstance(stdev, float) or len(samples) == 1:
            stdev = None
        measure(result, "time", "ns", "lower", mean, samples, stdev)
        if benchmark.memory:
            _measure_memory(result, benchmark.memory)
    return result


def _measure_memory(result: Result, memory: DotnetMemory) -> None:
    if memory.bytes_allocated_per_operation is not None:
        measure(result, "bytes_per_op", "B", "lower", memory.bytes_allocated_per_operation)
    if memory.total_operations:
        for generation, count in enumerate((memory.gen0_collections, memory.gen1_collections, memory.gen2_collections)):
            metric = f"{COUNTER_PREFIX}gen{generation}_per_{_OPERATIONS_PER_COUNT}_ops"
            measure(result, metric, "", "lower", count * _OPERATIONS_PER_COUNT / memory.total_operations)
