"""pytest-benchmark's `--benchmark-json` and saved runs."""

from contextlib import suppress
from datetime import datetime

from msgspec import field
from msgspec.structs import replace

from benchlake.etl.formats.building import known_facts, measure, new_result
from benchlake.etl.formats.fields import clean
from benchlake.etl.formats.name_parts import UNNAMED_CASE, NameParts, parse_pytest_id
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.pytest_parameters import name_parameters
from benchlake.etl.formats.tools.samples import MAX_SAMPLES, spread_evenly
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record

# What the tool writes where it cannot tell the commit or the branch.
_PLACEHOLDERS = frozenset({"", "unversioned", "unknown", "(unknown)", "(detached head)", "HEAD"})


class PytestCpu(Shape):
    brand_raw: str | None = None
    brand: str | None = None
    count: int | None = None


class PytestMachine(Shape):
    cpu: PytestCpu = field(default_factory=PytestCpu)
    release: str | None = None
    python_version: str | None = None


class PytestCommit(Shape):
    id: str | None = None
    branch: str | None = None
    time: str | None = None


class PytestStats(Shape):
    mean: float | None = None
    stddev: float | None = None
    rounds: int | None = None
    data: list[float | str | None] | None = None


class PytestBenchmark(Shape):
    fullname: str
    stats: PytestStats
    group: str | None = None
    params: object = None
    """The values of `parametrize` by name, of any type. The stored source has their texts."""


class PytestDocument(Shape):
    benchmarks: list[PytestBenchmark]
    machine_info: PytestMachine
    commit_info: PytestCommit | None = None
    datetime: str | None = None


def recognises(document: object) -> bool:
    return isinstance(document, dict) and "benchmarks" in document and "machine_info" in document


def read(document: object, origin: Origin) -> list[Record]:
    file = convert_to(document, PytestDocument)
    time = read_time(file.datetime, origin.time)
    machine = file.machine_info
    code = file.commit_info or PytestCommit()
    commit = None if code.id in _PLACEHOLDERS else code.id
    branch = None if code.branch in _PLACEHOLDERS else code.branch
    commit_time = _commit_time(code) if commit else None
    model = machine.cpu.brand_raw or machine.cpu.brand
    environment = known_facts(cpu=model, cores=machine.cpu.count, kernel=machine.release, python=machine.python_version)
    results: list[Record] = []
    for benchmark in file.benchmarks:
        stats = benchmark.stats
        samples = _samples(benchmark.stats)
        # The stored source keeps only these samples.
        stats.data = list(samples) or None
        parts = _take_parts(benchmark)
        result = new_result(benchmark.fullname, time, source_of(replace(file, benchmarks=[benchmark])), parts=parts)
        result.commit = commit
        result.branch = branch
        result.environment = environment.copy()
        result.commit_time = commit_time
        if benchmark.group:
            result.tags.append(benchmark.group)
        # The tool writes a deviation of 0 for a single round.
        measure(result, "time", "s", "lower", stats.mean, samples, None if stats.rounds == 1 else stats.stddev)
        results.append(result)
    return results


def _take_parts(benchmark: PytestBenchmark) -> NameParts:
    """The benchmark's parameters and suite. Its `params`, which may be large, are replaced by their texts."""
    parts = parse_pytest_id(benchmark.fullname)
    params = benchmark.params
    benchmark.params = None
    if not (params and isinstance(params, dict) and UNNAMED_CASE in parts.parameters):
        return parts
    texts = name_parameters(params, parts.parameters[UNNAMED_CASE])
    named = {clean(name): clean(text) for name, text in texts.items()}
    benchmark.params = named
    return NameParts(named, parts.suite)


def _commit_time(code: PytestCommit) -> datetime | None:
    """The committer's date, or None if it cannot be the time of a commit. The run is then placed by its own time."""
    with suppress(UnreadableFileError):
        return read_time(code.time, None)
    return None


def _samples(stats: PytestStats) -> list[float]:
    """Up to MAX_SAMPLES times, spread evenly over the rounds; none if the file has fewer than it should."""
    samples = [each for each in stats.data or () if isinstance(each, float)]
    if len(samples) < min(stats.rounds or 0, MAX_SAMPLES):
        return []
    return spread_evenly(samples)
