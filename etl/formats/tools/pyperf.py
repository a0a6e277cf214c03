"""pyperf's JSON, which pyperformance writes too."""

from contextlib import suppress

from msgspec import field
from msgspec.structs import asdict

from benchlake.etl.formats.building import known_facts, measure, new_result
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record, Result

# With `--track-memory` or `--tracemalloc`, the values are peaks of memory.
_METRICS = {"second": ("time", "s"), "byte": ("peak_memory", "B")}


class PyperfMetadata(Shape):
    """The file has what all its benchmarks share, and a benchmark what all its runs share."""

    name: str | None = None
    unit: str | None = None
    date: str | None = None
    tags: list[str] | None = None
    cpu_model_name: str | None = None
    cpu_count: int | None = None
    platform: str | None = None
    python_implementation: str | None = None
    python_version: str | None = None
    commit_id: str | None = None
    commit_branch: str | None = None
    commit_date: str | None = None
    mem_max_rss: float | None = None
    command_max_rss: float | None = None


class PyperfRun(Shape):
    """One process. A run that only calibrated has no values."""

    values: list[float | None] = field(default_factory=list)
    samples: list[float | None] = field(default_factory=list)
    """The values, before version 0.9.6."""
    metadata: PyperfMetadata | None = None


class PyperfBenchmark(Shape):
    runs: list[PyperfRun]
    metadata: PyperfMetadata | None = None
    common_metadata: PyperfMetadata | None = None


class PyperfDocument(Shape):
    version: str | int
    benchmarks: list[PyperfBenchmark]
    metadata: PyperfMetadata | None = None


def recognises(document: object) -> bool:
    benchmarks = document.get("benchmarks") if isinstance(document, dict) and "version" in document else None
    first = benchmarks[0] if isinstance(benchmarks, list) and benchmarks else None
    return isinstance(first, dict) and "runs" in first


def read(document: object, origin: Origin) -> list[Record]:
    file = convert_to(document, PyperfDocument)
    described = [_metadata_of(benchmark, file) for benchmark in file.benchmarks]
    results: list[Record] = []
    ids = distinct_ids([metadata.name or "" for metadata in described])
    for test_id, metadata, benchmark in zip(ids, described, file.benchmarks, strict=True):
        metadata.name = test_id
        values = [value for run in benchmark.runs for value in run.values or run.samples]
        source = source_of(PyperfDocument(file.version, [PyperfBenchmark([PyperfRun(values)])], metadata))
        results.append(_result(test_id, metadata, values, source, origin))
    return results


def _metadata_of(benchmark: PyperfBenchmark, file: PyperfDocument) -> PyperfMetadata:
    """All that is said of the benchmark: the date is its first run's, and the memory the most that a run took."""
    runs = [run.metadata for run in benchmark.runs if run.metadata]
    layers = filter(None, [file.metadata, benchmark.common_metadata, benchmark.metadata, *runs[:1]])
    merged = PyperfMetadata(**{key: fact for layer in layers for key, fact in asdict(layer).items() if fact})
    # For `pyperf command`, the process that matters is the command's and not pyperf's own.
    of_command = [each.command_max_rss for each in (merged, *runs) if each.command_max_rss]
    merged.mem_max_rss = max(of_command or [each.mem_max_rss or 0 for each in (merged, *runs)]) or None
    merged.command_max_rss = None
    return merged


def _result(test_id: str, metadata: PyperfMetadata, values: list[float | None], source: str, origin: Origin) -> Result:
    result = new_result(test_id, read_time(metadata.date, origin.time), source)
    result.tags = list(metadata.tags or ())
    result.commit = metadata.commit_id
    result.branch = metadata.commit_branch
    if metadata.commit_id:
        with suppress(UnreadableFileError):  # The run is then placed by its own time.
            result.commit_time = read_time(metadata.commit_date, None)
    result.environment = known_facts(
        cpu=metadata.cpu_model_name,
        cores=metadata.cpu_count,
        os=metadata.platform,
        python=(metadata.python_version or "").partition(" ")[0],
        python_implementation=metadata.python_implementation,
    )
    metric, unit = _METRICS.get(metadata.unit or "second", ("value", ""))
    measure(result, metric, unit, "lower", samples=values)
    if metadata.mem_max_rss and metric == "time":
        measure(result, "peak_memory", "B", "lower", metadata.mem_max_rss)
    return result
